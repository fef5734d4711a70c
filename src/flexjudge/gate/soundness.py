"""Whether judgments can support a decision at all."""

import math

import numpy as np

from flexjudge.gate.cases import Case
from flexjudge.params.policy import Health
from flexjudge.records.base import quoted
from flexjudge.records.decision import Check
from flexjudge.scoring.behavior import first_share, unreadable
from flexjudge.scoring.sheets import Sheet

MOST_IN_ONE_POSITION = 0.65
MOST_MISSING = 0.01


def unlike(ours: Sheet, theirs: Sheet, other: str) -> str | None:
    """Why two sheets cannot be compared item by item, if they cannot."""
    if not np.array_equal(ours.items, theirs.items):
        lacking, absent = "the candidate", set(theirs.items) - set(ours.items)
        if not absent:
            lacking, absent = other, set(ours.items) - set(theirs.items)
        return f"{lacking} lacks {len(absent):,} of the items, such as {quoted(min(absent))}."
    if ours.task != theirs.task:
        return f"the candidate's labels are for a {ours.task} task, and those of {other} for a {theirs.task} task."
    columns = {"label": (ours.labels, theirs.labels), "slice": (ours.slices, theirs.slices)}
    if any(ours.clusters) and any(theirs.clusters):
        columns["cluster"] = ours.clusters, theirs.clusters
    for name, (first, second) in columns.items():
        if (differ := first != second).any():
            return f"the {name} differs on {differ.sum():,} of the items, such as {quoted(ours.items[differ][0])}."
    if ours.protocol != theirs.protocol:
        return f"{other} was measured under another protocol. Measure both under the same one."
    return None


def shortfall(sheet: Sheet) -> str | None:
    """A harness that leaves failed replies out would otherwise be scored on its successes alone."""
    counts = np.bincount(sheet.item_of)
    usual = int(np.bincount(counts).argmax())
    if (missing := int((usual - counts).clip(0).sum())) <= MOST_MISSING * usual * len(counts):
        return None
    return (
        f"most items have {usual} judgments of the candidate, but {missing:,} are missing from others, such as "
        f"{quoted(sheet.items[counts.argmin()])}. Write a row with a null verdict for each failed reply."
    )


def unreadable_reference(case: Case, judge: str, sheet: Sheet, limits: Health) -> Check | None:
    """Any model beats a champion that new settings have silenced. Only the base is expected not to know the format."""
    # A bare reference may be any baseline, so it need only be readable more often than not.
    share, limit = unreadable(sheet), limits.max_unreadable if case.facts else 0.5
    if judge == "base" or round(share, 9) <= limit:
        return None
    reason = f"{share:.0%} of its replies are unreadable or cut off under these settings, so beating it shows nothing."
    return case.check("evidence", "inconclusive", f"replies of {judge}", reason, against=judge)


def position_check(case: Case, judge: str, sheet: Sheet) -> Check | None:
    """A failing check where the right answer was mostly shown in one position, so that bias would pass for skill."""
    if sheet.task == "ranking":
        shares = sheet.per_item(sheet.truth == sheet.as_shown)
    elif sheet.has_positions:
        shares = first_share(sheet, sheet.truth)
    else:
        return None
    decisive = ~np.isnan(shares)
    for name, mask in [(None, decisive), *sheet.by_slice().items()]:
        if not (count := int((mask & decisive).sum())):
            continue
        share = round(float(shares[mask & decisive].mean()), 9)
        # Orders drawn at random leave a small slice lopsided by chance, so it is allowed three standard errors.
        limit = MOST_IN_ONE_POSITION if name is None else max(MOST_IN_ONE_POSITION, 0.5 + 1.5 / math.sqrt(count))
        if (share if sheet.task == "ranking" else max(share, 1 - share)) > limit:
            reason = (
                f"the right answer was shown {'first' if share > 0.5 else 'second'} in {max(share, 1 - share):.0%} of "
                f"the judgments of {judge}, which cannot tell skill from position bias. Judge in both orders."
            )
            return case.check("position", "inconclusive", "position", reason, slice=name, against=judge)
    return None

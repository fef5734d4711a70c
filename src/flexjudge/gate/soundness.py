"""Whether judgments can support a decision at all."""

import math

import numpy as np

from flexjudge.gate.cases import Case
from flexjudge.records.base import quoted
from flexjudge.records.decision import Check
from flexjudge.scoring.behavior import first_share
from flexjudge.scoring.sheets import Indices, Sheet

VERSION = 3

MOST_IN_ONE_POSITION = 0.65
MOST_MISSING = 0.01


def flaw_in_evidence(case: Case) -> Check | None:
    """Judgments that are missing, or that were made on another exam."""
    flaw = _flaw(case)
    return case.check("evidence", "inconclusive", "evidence", flaw) if flaw else None


def flaw_in_positions(case: Case) -> Check | None:
    sheets = {"the candidate": case.candidate} | {reference.name: reference.sheet for reference in case.references}
    for judge, sheet in sheets.items():
        if check := position_check(case, judge, sheet):
            return check
    return None


def unlike(ours: Sheet, theirs: Sheet, other: str) -> str | None:
    """Why two sheets cannot be compared item by item, if they cannot."""
    if not len(theirs.items):
        return f"{other} has no judgments on this suite."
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
    return None


def position_check(case: Case, judge: str, sheet: Sheet) -> Check | None:
    """A failing check where the right answer was mostly shown in one position, so that bias would pass for skill."""
    if sheet.task == "ranking":
        shares = sheet.per_item(sheet.truth == sheet.as_shown)
    elif sheet.has_positions:
        shares = first_share(sheet, sheet.truth)
    else:
        return None
    decisive = ~np.isnan(shares)
    for name, members in [(None, decisive), *sheet.by_slice().items()]:
        if not (count := int((members & decisive).sum())):
            continue
        first = round(float(shares[members & decisive].mean()), 9)
        lopsided = first if sheet.task == "ranking" else max(first, 1 - first)
        # Orders drawn at random leave a small slice lopsided by chance, so it is allowed three standard errors.
        limit = MOST_IN_ONE_POSITION if name is None else max(MOST_IN_ONE_POSITION, 0.5 + 1.5 / math.sqrt(count))
        if lopsided > limit:
            reason = (
                f"the right answer was shown {'first' if first > 0.5 else 'second'} in {lopsided:.0%} of "
                f"the judgments of {judge}, which cannot tell skill from position bias. Judge in both orders."
            )
            return case.check("position", "inconclusive", "position", reason, slice=name, against=judge)
    return None


def _flaw(case: Case) -> str | None:
    ours = case.candidate
    if not len(ours.items):
        return "the candidate has no judgments on this suite."
    if case.facts and len(ours.items) != case.facts.data.rows:
        return f"the candidate judged {len(ours.items):,} of its {case.facts.data.rows:,} items."
    others = {reference.name: reference.sheet for reference in (*case.references, case.base) if reference}
    if case.withheld:
        others["the run without media"] = case.withheld
    for name, theirs in others.items():
        if flaw := unlike(ours, theirs, name) or _left_out(theirs, name, _fullest(theirs)):
            return flaw
    # In a pipeline all sides are asked about the same open suite, each with its own settings.
    if case.facts is None and (flaw := _another_exam(ours, case.reference.sheet)):
        return flaw
    due = _due(ours, case.reference.sheet) if case.references else _fullest(ours)
    return _left_out(ours, "the candidate", due)


def _another_exam(ours: Sheet, theirs: Sheet) -> str | None:
    """Judges may differ in their settings. Where a file does not name its exam apart from those, all must be equal."""
    if ours.exam and theirs.exam:
        differs = "on another exam: other wording, media or task" if ours.exam != theirs.exam else None
    else:
        differs = "under another protocol" if ours.protocol != theirs.protocol else None
    return differs and f"reference was measured {differs}. Measure both on the same one."


def _fullest(sheet: Sheet) -> Indices:
    return np.full(len(sheet.items), sheet.counts.max())


def _due(ours: Sheet, theirs: Sheet) -> Indices:
    """How many judgments each item should have. Fewer samples than the reference are fine only if drawn evenly."""
    first_items_samples = ours.samples[ours.item_of == 0]
    drawn_evenly = np.array_equal(ours.samples, np.tile(first_items_samples, len(ours.items)))
    if drawn_evenly and (ours.pointwise or (ours.orders_shown >= theirs.orders_shown).all()):
        return _fullest(ours)
    return np.maximum(_fullest(ours), theirs.counts)


def _left_out(sheet: Sheet, judge: str, due: Indices) -> str | None:
    """A harness that leaves failed replies out would otherwise be scored on its successes alone."""
    missing = due - sheet.counts
    if missing.sum() <= MOST_MISSING * due.sum():
        return None
    emptiest = int(missing.argmax())
    return (
        f"{missing.sum():,} judgments of {judge} are missing: {quoted(sheet.items[emptiest])} has "
        f"{sheet.counts[emptiest]} of {due[emptiest]}. Write a row with a null verdict for each failed reply."
    )

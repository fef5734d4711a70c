"""Which references a candidate can be compared with. Beating a judge that cannot do a suite shows nothing."""

import numpy as np

from flexjudge.gate.cases import Case, Reference
from flexjudge.scoring.intervals import cluster_codes
from flexjudge.scoring.sheets import Sheet


def is_fair(case: Case, reference: Reference) -> bool:
    """Whether enough items are left that show how good it is."""
    if reference.fair.all():
        return True
    clusters = cluster_codes(reference.sheet, case.candidate)[reference.fair]
    return len(np.unique(clusters)) >= case.policy.min_clusters


def writes_verdicts(sheet: Sheet) -> bool:
    return bool(sheet.readable.mean() > 0.5)


def can_do(case: Case, reference: Reference) -> bool:
    """Whether it gave an answer that the metric can use more often than not."""
    sheet = reference.sheet
    return is_fair(case, reference) and writes_verdicts(sheet) and case.metric.value(sheet) is not None


def comparable(case: Case, reference: Reference) -> bool:
    """An unreadable reply is simply wrong under most metrics, but a correlation has no value for it."""
    if case.facts and case.metric.correlate:
        return can_do(case, reference)
    return is_fair(case, reference)


def references_of(case: Case) -> list[Reference]:
    """The main reference and the anchors, and also the base where the champion cannot do the suite."""
    references = list(case.references)
    if case.base and not can_do(case, case.reference):
        references.append(case.base)
    return [reference for reference in references if comparable(case, reference)]


def stands_on_chance(case: Case) -> bool:
    """Whether only the check against chance is left to show that the candidate can do the suite."""
    if case.champion_lacks_media or not case.references:
        return True
    if case.reference.version is not None:
        return not can_do(case, case.reference)
    return not comparable(case, case.reference)

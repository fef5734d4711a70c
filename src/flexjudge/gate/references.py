"""Which references a candidate can be compared with. Beating a judge that cannot do a suite shows nothing."""

from flexjudge.gate.cases import Case, Reference


def can_do(case: Case, reference: Reference) -> bool:
    """Whether it gave an answer that the metric can use more often than not."""
    return reference.sheet.readable.mean() > 0.5 and case.metric.value(reference.sheet) is not None


def comparable(case: Case, reference: Reference) -> bool:
    """An unreadable reply is simply wrong under most metrics, but a correlation has no value for it."""
    return case.facts is None or not case.metric.correlate or can_do(case, reference)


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

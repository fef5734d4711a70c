"""Write a stored decision's page again, with every mistake. The suites' files are not needed."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from string import ascii_lowercase

from flexjudge.gate.mistakes import mistakes_of
from flexjudge.gate.reading import stored_exam
from flexjudge.gate.report import Report, write_page_with_mistakes
from flexjudge.gate.run import gate_evidence
from flexjudge.records.base import Record
from flexjudge.records.decision import Decision
from flexjudge.records.evidence import Exhibit
from flexjudge.records.files import check_output
from flexjudge.registry.versions import Registry
from flexjudge.release.recording import next_step_for


class FullReport(Record):
    name: str
    version: int
    report: Path
    mistakes: dict[str, int]
    """How many items the page shows, by suite."""
    decision: Decision


def write_full_report(registry: Registry, model: str, out: Path | None) -> FullReport:
    """By default the page lies in the home, where an erasure reaches it."""
    version = registry.find(model)
    out = out or registry.workspace.home / "reports" / f"{registry.name}-v{version.number}.html"
    check_output(out, suffix=".html")
    folder, decision = registry.evidence(version.decision).folder(), registry.decision(version.decision)
    # The decision is shown as it was made, whatever today's rules would say.
    report = replace(gate_evidence(folder), decision=decision)
    report = replace(report, exhibits=[*report.exhibits, *_from_the_exam(folder, report)])
    evidence = registry.evidence_index(version.decision)
    step = next_step_for(registry, decision, version.number, registry.lineage(version), evidence)
    write_page_with_mistakes(out, report, f"{registry.name} v{version.number}", step)
    mistakes = {case.suite: len(mistakes_of(case)) for case in report.cases if not (case.sample_of or case.is_pool)}
    return FullReport(name=registry.name, version=version.number, report=out, mistakes=mistakes, decision=decision)


def _from_the_exam(folder: Path, report: Report) -> Iterator[Exhibit]:
    """Older evidence has media only for the items that flipped. Its exam has the text of the others."""
    shown = {(exhibit.suite, exhibit.item) for exhibit in report.exhibits}
    for item in stored_exam(folder):
        if (item.suite, item.item) not in shown:
            text = item.fingerprint
            responses = dict(zip(ascii_lowercase, text.responses, strict=False))
            yield Exhibit(suite=item.suite, item=item.item, question=text.question, responses=responses, media=[])

"""What the gate looks at for each suite, from two bare files or from a pipeline's evidence."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from flexjudge.records import evidence as files
from flexjudge.records.decision import Check, CheckKind, Status
from flexjudge.records.evidence import Evidence, SuiteFacts
from flexjudge.scoring.read import read_judgments
from flexjudge.scoring.sheets import Sheet, sheets_of


@dataclass(frozen=True)
class Case:
    """A sheet is None where the suite is missing from that judge's file."""

    suite: str
    candidate: Sheet | None
    against: str
    reference: Sheet | None
    look: int = -1
    facts: SuiteFacts | None = None
    earlier: dict[str, Sheet | None] = field(default_factory=dict)
    withheld: Sheet | None = None
    base: Sheet | None = None
    """Only shown, where the reference is a release."""

    @property
    def modality(self) -> str | None:
        return "+".join(self.facts.modalities) if self.facts else None

    def check(self, kind: CheckKind, status: Status, topic: str, reason: str, **figures: Any) -> Check:
        place = f"{self.suite}/{figures['slice']}" if figures.get("slice") else self.suite
        name = f"{place} {topic}"
        return Check(
            kind=kind, status=status, name=name, reason=reason, suite=self.suite, modality=self.modality, **figures
        )


def cases_of_files(candidate: Path, reference: Path) -> list[Case]:
    ours, theirs = sheets_of(read_judgments(candidate)), sheets_of(read_judgments(reference))
    return [Case(suite, ours.get(suite), "reference", theirs.get(suite)) for suite in sorted(ours | theirs)]


def cases_of_evidence(folder: Path, evidence: Evidence) -> list[Case]:
    """Verdicts are read from the stored replies, so the decision rests on nothing that can drift from them."""
    judging = not all(facts.probe for facts in evidence.suites)
    names = [files.CANDIDATE_FILE, files.BASE_FILE, *(rival.file for rival in evidence.rivals if judging)]
    names += [files.WITHHELD_FILE] * any(facts.needs_media for facts in evidence.suites)
    sheets = {name: sheets_of(read_judgments(folder / name, reparse=True)) for name in names}
    return [
        case_of(facts, evidence.rivals, {name: found.get(facts.name) for name, found in sheets.items()})
        for facts in evidence.suites
    ]


def case_of(facts: SuiteFacts, rivals: list[files.Rival], sheets: dict[str, Sheet | None]) -> Case:
    """Probes are held against the base. Suites are held against the champion, or the base where there is none."""
    candidate, base = sheets.get(files.CANDIDATE_FILE), sheets.get(files.BASE_FILE)
    withheld = sheets.get(files.WITHHELD_FILE)
    if facts.probe or not rivals:
        return Case(facts.name, candidate, "base", base, facts.look, facts, withheld=withheld)
    latest, *others = rivals
    against = f"{'champion' if latest.role == 'champion' else 'release'} v{latest.version}"
    earlier = {f"release v{rival.version}": sheets.get(rival.file) for rival in others}
    return Case(facts.name, candidate, against, sheets.get(latest.file), facts.look, facts, earlier, withheld, base)


def reference_file(evidence: Evidence, against: str) -> str:
    """The file behind a check's `against`."""
    return next((rival.file for rival in evidence.rivals if against.endswith(f" v{rival.version}")), files.BASE_FILE)

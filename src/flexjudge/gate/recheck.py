"""Whether a stored decision follows from its stored replies, as far as today's rules can tell."""

import math
from collections.abc import Iterator
from pathlib import Path

from flexjudge.gate.decide import decide, rule_versions
from flexjudge.gate.reading import cases_of_evidence, policy_of
from flexjudge.judge import parsing
from flexjudge.records.decision import Check, Decision, worst
from flexjudge.records.evidence import EVIDENCE_FILE, Evidence


def older_rules(decision: Decision) -> list[str]:
    """The rules that have changed or are new since the decision. What they say of it is not recomputed."""
    changed = [name for name, version in rule_versions().items() if decision.rules.get(name) != version]
    return changed if decision.parser == parsing.VERSION else [*changed, "parser"]


def follows_from(decision: Decision, folder: Path) -> bool:
    evidence = Evidence.load(folder / EVIDENCE_FILE)
    # Replies are read again only by the parser that read them first.
    cases = cases_of_evidence(folder, evidence, reparse=decision.parser == parsing.VERSION)
    again = decide(cases, policy_of(evidence), evidence)
    return all(_agreements(decision, again))


def _agreements(stored: Decision, again: Decision) -> Iterator[bool]:
    yield stored.decision == worst(stored.checks)
    yield (stored.weights, stored.protocol) == (again.weights, again.protocol)
    yield (stored.champion, stored.attempt) == (again.champion, again.attempt)
    yield _same_scores(stored, again)
    statuses = {_key(check): check.status for check in stored.checks}
    changed = older_rules(stored)
    for check in again.checks:
        if check.rule in changed:
            continue
        if _key(check) in statuses:
            yield statuses[_key(check)] == check.status
        else:
            yield check.status == "pass" or stored.decision != "pass"


def _same_scores(stored: Decision, again: Decision) -> bool:
    ours, theirs = (
        {name: value for name, value in decision.metrics.items() if "/candidate/" in name}
        for decision in (stored, again)
    )
    return ours.keys() == theirs.keys() and all(math.isclose(ours[name], theirs[name], abs_tol=1e-9) for name in ours)


def _key(check: Check) -> object:
    return check.kind, check.suite, check.slice, check.name

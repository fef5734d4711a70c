"""Whether a stored decision follows from its stored replies, as far as today's rules can tell."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from flexjudge.gate.decide import decide, rule_versions
from flexjudge.gate.reading import cases_of_evidence, policy_of
from flexjudge.judge import parsing
from flexjudge.records.decision import Check, Decision, worst
from flexjudge.records.evidence import EVIDENCE_FILE, Evidence

# The version of the rule `suites` from which every figure has been worked out as it is today.
_SAME_FIGURES_SINCE = 2


def older_rules(decision: Decision) -> list[str]:
    """The rules that have changed or are new since the decision. What they say of it is not recomputed."""
    versions = rule_versions(with_pools="pools" in decision.rules)
    changed = [name for name, version in versions.items() if decision.rules.get(name) != version]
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
    recorded, changed = _by_fields(stored.checks), older_rules(stored)
    if "pools" not in changed:
        yield stored.pools == again.pools
    for key, check in _by_fields(again.checks).items():
        if check.rule in changed:
            continue
        if key in recorded:
            yield recorded[key].status == check.status
        else:
            yield check.status == "pass" or stored.decision != "pass"


def _same_scores(stored: Decision, again: Decision) -> bool:
    ours, theirs = (
        {name: value for name, value in decision.metrics.items() if "/candidate/" in name}
        for decision in (stored, again)
    )
    if stored.rules.get("suites", 0) < _SAME_FIGURES_SINCE:
        # The share of single replies is the one figure that every release has worked out alike.
        ours, theirs = ({name: of[name] for name in of if name.endswith("/accuracy")} for of in (ours, theirs))
    return ours.keys() == theirs.keys() and all(math.isclose(ours[name], theirs[name], abs_tol=1e-9) for name in ours)


def _by_fields(checks: Iterable[Check]) -> dict[object, Check]:
    """Checks that agree in these fields are told apart by their order."""
    seen: Counter[object] = Counter()
    keyed: dict[object, Check] = {}
    for check in checks:
        fields = check.kind, check.suite, check.slice, check.modality, check.against, check.trick, check.metric
        keyed[fields, seen[fields]] = check
        seen[fields] += 1
    return keyed

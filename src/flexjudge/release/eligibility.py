"""Whether a version may become the champion with no override."""

from collections.abc import Iterator
from pathlib import Path

from flexjudge.errors import RefusedError
from flexjudge.gate.decide import decide
from flexjudge.gate.reading import cases_of_evidence, policy_of
from flexjudge.gate.recheck import follows_from
from flexjudge.records.releases import Version
from flexjudge.registry.models import verify_checkpoints
from flexjudge.registry.releases import ReleaseLog
from flexjudge.registry.versions import Registry, require_weights
from flexjudge.release.bar import Bar, listed, probe_shortfalls, revived, second_chances, shortfalls
from flexjudge.release.standard import attempt_of, bar_of, blocks_of, standard_for


def verify(registry: Registry, version: Version) -> None:
    """No override gets past this."""
    require_weights(version)
    registry.training(version).verify()
    evidence, decision = registry.evidence(version.decision).folder(), registry.decision(version.decision)
    verify_checkpoints(registry, version)
    if not version.weights == decision.weights == registry.lineage(version).weights:
        raise RefusedError(f"The decision or the lineage of v{version.number} is about other weights.")
    if not follows_from(decision, evidence):
        raise RefusedError(f"The decision on v{version.number} does not follow from its judgments. Gate it again.")


def objection(registry: Registry, log: ReleaseLog, version: Version) -> str | None:
    """Why it takes an override, if it does."""
    name, decision = f"v{version.number}", registry.decision(version.decision)
    if decision.decision != "pass":
        return f"{name} did not pass the gate. {decision.summary}"
    then, now = decision.champion, log.champion
    if (then and then.weights) != (now and now.weights):
        against = f"against v{then.version}" if then else "when there was no champion"
        champion = f"v{now.version}" if now else "none"
        return f"{name} was gated {against}, but the champion is now {champion}. Run `flexjudge gate {name}` again."
    registry.identified()
    version = registry.find(name)
    if lower := lower_bars(registry, log, version):
        return lower
    if stale := _stale(registry, log, version):
        return f"{name} {stale} Run `flexjudge gate {name}` again."
    return None


def lower_bars(registry: Registry, log: ReleaseLog, version: Version) -> str | None:
    """Which bars its latest decision does not meet, if any, and what to do."""
    if not (lower := " ".join(_lower_bars(registry, log, version))):
        return None
    return (
        f"{lower} Run `flexjudge gate v{version.number}` with that policy and those suites, "
        "or promote it with --override REASON, which moves the bar. "
        "If you mended labels or removed items, run `flexjudge amend --reason TEXT` instead."
    )


def shortfalls_by_bar(
    registry: Registry, log: ReleaseLog, weights: str, tensors: str | None, evidence: Path
) -> dict[str, list[str]]:
    """Each way in which the evidence was drawn under less than a bar, by how to speak of that bar."""
    ours = Bar.of(evidence)
    found = shortfalls_of_releases(registry, log, ours)
    for decision, title in blocks_of(registry, log, weights, tensors).items():
        block = Bar.of(registry.evidence(decision).folder()).with_smaller_pools(registry.erasures)
        found.setdefault(title, []).extend([*shortfalls(ours, block), *second_chances(ours, block)])
    return {title: texts for title, texts in found.items() if texts}


def shortfalls_of_releases(registry: Registry, log: ReleaseLog, ours: Bar) -> dict[str, list[str]]:
    """The same for the bars that hold for every candidate."""
    if log.champion is None:
        return {}
    bar, corrections = bar_of(registry, log, log.champion), [made for old in log.entries for made in old.corrections]
    found = {
        f"the bar under which v{log.version} was released": [*shortfalls(ours, bar), *revived(ours, bar, corrections)]
    }
    # A hosted champion answers no probes, so those of the last model that did still stand.
    if bar.base is None and (probed := registry.with_weights(log.standing)):
        title = f"the probes on which v{probed[-1].version} was released"
        found[title] = list(probe_shortfalls(ours, bar_of(registry, log, probed[-1])))
    return {title: texts for title, texts in found.items() if texts}


def _lower_bars(registry: Registry, log: ReleaseLog, version: Version) -> Iterator[str]:
    evidence, said = registry.evidence(version.decision).folder(), set[str]()
    did = "passed" if version.outcome == "pass" else "was gated"
    for title, texts in shortfalls_by_bar(registry, log, version.weights, version.tensors, evidence).items():
        if new := [text for text in dict.fromkeys(texts) if text not in said]:
            said.update(new)
            yield f"v{version.number} {did} under less than {title}: {listed(new)}."


def _stale(registry: Registry, log: ReleaseLog, version: Version) -> str | None:
    """The stored replies are weighed again, under today's rules and the registry's own anchors and count."""
    folder, evidence = registry.evidence(version.decision).folder(), registry.evidence_index(version.decision)
    if evidence.schema_version == 1:
        compared = {rival.weights for rival in evidence.rivals}
        rivals = [release for release in log.standing if release.weights in compared]
        if any(registry.settings(rival) != registry.settings(version) for rival in rivals):
            return "was compared with releases that were measured under its settings, and not under their own."
    attempt = attempt_of(registry, log, version.weights, version.tensors)
    items = {case.suite: set(case.candidate.items) for case in cases_of_evidence(folder, evidence)}
    standard = standard_for(registry, log, version.weights, version.tensors, attempt, items)
    evidence = evidence.model_copy(update={"standard": standard})
    today = decide(cases_of_evidence(folder, evidence), policy_of(evidence), evidence)
    return None if today.decision == "pass" else f"does not pass under today's rules and anchors. {today.summary}"

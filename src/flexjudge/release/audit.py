"""Audit: hash a version's files again, recompute its decision, and hold the alias and serving against the log."""

from collections.abc import Iterator

from flexjudge.errors import RefusedError
from flexjudge.params.profile import Params, RegistryParams
from flexjudge.records.audit import Audit
from flexjudge.records.decision import Decision
from flexjudge.records.evidence import EVIDENCE_FILE, Evidence
from flexjudge.records.lineage import ROWS_FILE, Lineage
from flexjudge.records.releases import Version
from flexjudge.registry.releases import ReleaseLog
from flexjudge.registry.runs import copy_problems
from flexjudge.registry.versions import ALIAS, Registry
from flexjudge.serving.kserve import checkpoint_uri
from flexjudge.stages.gate import follows_from


def audit(model: str, params: Params) -> Audit:
    registry = Registry(params.registry.name)
    version = registry.find(model)
    checkpoint, training = registry.checkpoint(version), registry.training(version)
    evidence = registry.evidence(version) if version.decision else None
    damage = {bundle: bundle.problems() for bundle in (checkpoint, training, evidence) if bundle}
    problems = [problem for found in damage.values() for problem in found]
    lineage = None if damage[training] else registry.lineage(version)
    decision = None if evidence is None or damage[evidence] else registry.decision(version)
    problems += _mismatches(registry, version, lineage, decision)
    judge = None
    if lineage and (taught := lineage.preferences):
        judge = audit(taught.judge.name, params.model_copy(update={"registry": RegistryParams(name=taught.registry)}))
        problems += judge.problems
        if judge.version.weights != taught.judge.weights:
            problems.append(
                f"{taught.registry} {taught.judge.name} no longer has the weights that judged the preferences."
            )
    elif lineage and evidence is None:
        problems.append(f"v{version.number} is a judge, but MLflow names no decision for it.")
    try:
        log = registry.log()
    except RefusedError as error:
        log, served = ReleaseLog(registry.store, registry.name), None
        problems.append(str(error))
    else:
        problems += _release_problems(registry, version, log)
        served, astray = (None, []) if judge else _serving(registry, log, params)
        problems += astray
    champion = log.version
    return Audit(
        name=registry.name,
        version=version,
        ok=not problems,
        problems=problems,
        champion=champion,
        serving=served if champion == version.number else None,
        releases=list(log.entries),
        files={} if damage[checkpoint] else checkpoint.manifest().files,
        lineage=lineage,
        evidence=Evidence.decode(evidence.read(EVIDENCE_FILE), evidence.uri()) if evidence and decision else None,
        decision=decision,
        judge=judge,
    )


def _mismatches(
    registry: Registry, version: Version, lineage: Lineage | None, decision: Decision | None
) -> Iterator[str]:
    name, training = f"v{version.number}", registry.training(version)
    if not version.source.endswith(registry.checkpoint(version).key):
        yield f"MLflow loads {name} from {version.source}, which is not its checkpoint."
    if lineage:
        yield from copy_problems(registry, version.run_id, training)
        if (lineage.train.weights, lineage.train.rows.sha256) != (
            version.weights,
            training.manifest().files[ROWS_FILE],
        ):
            yield f"{training.uri()} is the lineage of other weights or rows than those of {name}."
    if decision:
        evidence = registry.evidence(version)
        yield from copy_problems(registry, version.run_id, evidence)
        if decision.weights != version.weights:
            yield f"{evidence.uri()} is a decision on other weights than those of {name}."
        if not follows_from(decision, evidence.folder()):
            yield f"The decision in {evidence.uri()} does not follow from its stored replies."
        if decision.decision != version.outcome:
            yield f"MLflow marks {name} as {version.outcome}, but the decision is {decision.decision}."


def _release_problems(registry: Registry, version: Version, log: ReleaseLog) -> Iterator[str]:
    alias, champion = registry.pointers()[0], log.version
    if alias != champion:
        cause = "It was moved outside the gate" if log.is_settled() else "The last release was interrupted"
        mend = f" Run `flexjudge promote v{champion}` to restore it." if champion else ""
        yield f"The alias {ALIAS} points to {_name(alias)}, but the release log says {_name(champion)}. {cause}.{mend}"
    for released in {
        entry.champion for entry in log.entries if entry.champion and entry.champion.version == version.number
    }:
        if (released.weights, released.lineage) != (version.weights, version.lineage):
            yield f"v{version.number} was released with other weights or lineage than MLflow now names for it."
        if released.decision != version.decision:
            yield from registry.evidence(released).problems()


def _serving(registry: Registry, log: ReleaseLog, params: Params) -> tuple[str | None, list[str]]:
    if not params.serving.namespace:
        return None, []
    from flexjudge.serving.rollout import Service

    service = Service(params.serving)
    live, expected = (
        service.serves(),
        log.champion and checkpoint_uri(params.serving, registry.checkpoint(log.champion)),
    )
    if live == expected:
        return service.name, []
    return None, [
        f"The InferenceService {service.name} serves {live or 'nothing'}, but the champion is {expected or 'none'}."
    ]


def _name(version: int | None) -> str:
    return f"v{version}" if version else "no version"

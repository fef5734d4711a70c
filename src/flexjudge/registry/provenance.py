"""An audit as others read it: a chain from serving back to the prompts, and an in-toto statement."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from flexjudge.records.audit import Audit
from flexjudge.records.base import quoted
from flexjudge.records.decision import Decision, figure
from flexjudge.records.evidence import Evidence
from flexjudge.records.lineage import DataSet, Environment, Lineage, ModelOrigin
from flexjudge.records.releases import NOT_GATED, Change, Correction, Decided, ShownRelease
from flexjudge.registry.erasures import erasure_line


@dataclass(frozen=True)
class Link:
    text: str
    parts: list["Link"] = field(default_factory=list)


def chain(audit: Audit) -> list[Link]:
    version = audit.version
    role = "the champion" if audit.champion == version.number else "not the champion"
    signatures = [Link(f"signed by {name}: {uri}") for name, uris in audit.signatures.items() for uri in uris]
    links = [
        Link(f"in the release log: {role}"),
        Link(f"signatures: {audit.signing}"),
        Link(f"serving: {_serving(audit)}"),
        Link("releases" if audit.releases else "releases: none", [_release(entry) for entry in audit.releases]),
        Link(
            f"checkpoint: {version.weights}",
            [Link(version.source), *signatures, Link(f"MLflow run {version.run_id or 'none'}")],
        ),
    ]
    if audit.promises:
        links.append(Link("thresholds", [Link(promise) for promise in audit.promises]))
    if audit.erasures:
        links.append(Link("erasures", [Link(erasure_line(entry)) for entry in audit.erasures]))
    if version.decisions:
        links.append(Link("decisions", [_decision(decided, audit.releases) for decided in version.decisions]))
    if audit.same_tensors:
        others = [
            f"{other.name} v{other.version}: {', '.join(other.outcomes) or NOT_GATED}" for other in audit.same_tensors
        ]
        links.append(Link("the same tensors", [Link(other) for other in others]))
    if audit.decision and audit.evidence:
        links.append(_gate(audit.decision, audit.evidence))
    links += _training(audit.lineage) if audit.lineage else []
    return links + (
        [Link(f"judge: {audit.judge.name} v{audit.judge.version.number}", chain(audit.judge))] if audit.judge else []
    )


def _release(entry: ShownRelease) -> Link:
    return Link(release_line(entry), [Link(line) for line in correction_lines(entry.corrections)])


def _decision(decided: Decided, releases: Sequence[ShownRelease]) -> Link:
    """A version may be gated again after its release, so the latest decision need not be the one that it rests on."""
    first = next((entry for entry in releases if entry.champion and entry.champion.decision == decided.decision), None)
    return Link(decision_line(decided) + (f", used by release {first.number}" if first else ""))


def correction_lines(corrections: Sequence[Correction], most: int = 20) -> list[str]:
    lines = [
        f"{made.suite}, {quoted(made.item)}: "
        + ("removed" if made.label is None else f"label {made.old_label} is now {made.label}")
        for made in corrections[:most]
    ]
    more = len(corrections) - most
    return [*lines, f"and {more:,} more, which --json lists"] if more > 0 else lines


def _serving(audit: Audit) -> str:
    found = [f"the InferenceService {audit.serving} is set to serve it"] if audit.serving else []
    if server := audit.server:
        what = "it" if server.weights == audit.version.weights else f"other weights ({server.version or 'a folder'})"
        found.append(f"{server.url} says that it serves {what}, on {server.engine}")
    return "; ".join(found) or "not checked"


def decision_line(decided: Decided) -> str:
    when = f"{decided.time:%Y-%m-%d %H:%M} UTC, " if decided.time else ""
    occasion = f"attempt {decided.attempt} against v{decided.champion.version}" if decided.champion else "no champion"
    if decided.attempt > 1 and not decided.champion:
        occasion = f"attempt {decided.attempt} with no champion"
    outcome = "waits for labels" if decided.waits else decided.outcome
    if decided.below_the_bar:
        outcome += ", below the bar"
    return f"{outcome}: {when}{occasion}, decision {decided.decision[:12]}"


def action_of(change: Change) -> str:
    target = f"v{change.champion.version}" if change.champion else "no version"
    match change.action:
        case "sign":
            return f"sign the log, with {target} as the champion"
        case "amend":
            removed = sum(correction.label is None for correction in change.corrections)
            return f"amend the exam of {target} (mended {len(change.corrections) - removed:,}, removed {removed:,})"
        case _:
            return f"{change.action} to {target}"


def release_line(entry: ShownRelease) -> str:
    actor = entry.actor + (" (signed)" if entry.signed_by else " (unverified)" if entry.unverified else "")
    line = f"{entry.number}. {entry.time:%Y-%m-%d %H:%M} UTC, {actor}: {action_of(entry)}"
    line += f", as a {entry.canary}% canary" if entry.canary else ""
    if set(entry.approved_by) - {entry.signed_by}:
        line += f", approved by {' and '.join(entry.approved_by)}"
    if entry.overrides:
        return f"{line}. OVERRIDE, because: {entry.reason}. The gate said: {entry.overrides}"
    return f"{line}. {entry.reason}" if entry.reason else line


def statement(audit: Audit, lineage: Lineage) -> dict[str, Any]:
    """An unsigned in-toto v1 statement with a SLSA provenance predicate."""
    where, version = (lineage.train or lineage).environment, audit.version
    roles = {"base": lineage.train and lineage.train.base, "teacher": lineage.teacher, "imported": lineage.imported}
    models = {role: model for role, model in roles.items() if model}
    dependencies = [
        *({"name": data.name, "digest": {"sha256": data.sha256 or data.content}} for data in lineage.data_sets),
        *(_descriptor(role, model) for role, model in models.items()),
        *([{"name": "workspace", "digest": {"gitCommit": where.git_commit}}] if where.git_commit else []),
    ]
    history = [entry.model_dump(mode="json") for entry in audit.releases]
    return {
        "_type": "https://in-toto.io/Statement/v1",
        "subject": [{"name": name, "digest": {"sha256": digest}} for name, digest in audit.files.items()],
        "predicateType": "https://slsa.dev/provenance/v1",
        "predicate": {
            "buildDefinition": {
                "buildType": "urn:flexjudge:retrain:v1",
                "externalParameters": lineage.params,
                "internalParameters": where.model_dump(),
                "resolvedDependencies": dependencies,
            },
            "runDetails": {
                "builder": {"id": "urn:flexjudge", "version": where.packages},
                "metadata": {"invocationId": lineage.kfp_run or version.run_id},
                "byproducts": [
                    {
                        "name": "decision",
                        "digest": {"flexjudgeBundle": version.decision},
                        "annotations": {"decision": version.outcome, "releases": history},
                    }
                ],
            },
        },
    }


def _descriptor(role: str, model: ModelOrigin) -> dict[str, Any]:
    identity = {"digest": {"flexjudgeBundle": model.weights}} if model.weights else {"uri": f"urn:flexjudge:{role}"}
    return {"name": role, **identity, "annotations": {"model": model.name, "revision": model.revision}}


def _gate(decision: Decision, evidence: Evidence) -> Link:
    champion = f"v{decision.champion.version}" if decision.champion else "none"
    scores = [
        Link(
            f"{line.suite}, {line.measured_by}: "
            + ", ".join(f"{who} {figure(v, line.metric)}" for who, v in line.values.items())
        )
        for line in decision.scores
    ]
    facts = Link(f"policy {decision.policy[:12]}, protocol {evidence.protocol[:12]}, champion then: {champion}")
    suites = Link("suites", [_data(suite.data) for suite in (*evidence.suites, *evidence.pools)])
    return Link(
        f"gate: {decision.summary}",
        [facts, *scores, *(Link(c.sentence) for c in decision.failures), *map(Link, decision.notes), suites],
    )


def _training(lineage: Lineage) -> list[Link]:
    train, curate, distill, preferences = lineage.train, lineage.curate, lineage.distill, lineage.preferences
    links = []
    if lineage.imported:
        made = f"it has the tensors of {lineage.origin}" if lineage.origin else "it was made elsewhere"
        links.append(Link(f"imported: {made}", [_model("model", lineage.imported), *_environment(lineage.environment)]))
    if train is None:
        return links
    known = {
        "KFP run": lineage.kfp_run,
        "data commit": lineage.data_commit,
        "registered from commit": lineage.environment.git_commit,
    }
    run = [Link(f"{name} {value}") for name, value in known.items() if value]
    links += [
        Link(f"train: {len(train.losses)} steps", [_model("base", train.base), *_environment(train.environment), *run])
    ]
    if curate:
        source = (
            [_model("teacher", distill.teacher), _data(distill.prompts)] if distill else [Link("the user's own traces")]
        )
        links += [
            Link("curate", [_data(curate.rows), *_dropped(curate.dropped)]),
            Link("distill", [_data(curate.traces), *source]),
        ]
    if preferences:
        models = [_model("policy", preferences.policy), _model("judge", preferences.judge)]
        links.append(
            Link(
                "preferences",
                [_data(preferences.rows), *_dropped(preferences.dropped), *models, _data(preferences.prompts)],
            )
        )
    return links


def _dropped(counts: dict[str, int]) -> list[Link]:
    return [Link(f"dropped {count:,}: {reason}") for reason, count in counts.items()]


def _data(data: DataSet) -> Link:
    digests = {"SHA-256": data.sha256, "DVC md5": data.dvc_md5, "content": data.content, "revision": data.revision}
    return Link(f"{data.name}: {data.rows:,} from {data.source}", [Link(f"{k} {d}") for k, d in digests.items() if d])


def _model(role: str, model: ModelOrigin) -> Link:
    facts = {"revision": model.revision, "weights": model.weights}
    return Link(f"{role}: {model.name}", [Link(f"{name} {value}") for name, value in facts.items() if value])


def _environment(where: Environment) -> list[Link]:
    commit = f"git commit {where.git_commit}{', with uncommitted changes' if where.git_dirty else ''}"
    packages = ", ".join(f"{name} {version}" for name, version in {"python": where.python, **where.packages}.items())
    return [
        Link(commit if where.git_commit else "no git commit"),
        Link(f"image {where.image or 'none'}"),
        Link(packages),
    ]

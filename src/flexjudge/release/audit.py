"""Audit: hash a version's files again, recompute its decisions, and hold MLflow and serving against the store."""

from flexjudge.errors import RefusedError
from flexjudge.gate.recheck import follows_from, older_rules
from flexjudge.params.profile import RegistryParams
from flexjudge.params.serving import ServingParams
from flexjudge.params.stages import ReleaseStage
from flexjudge.records.audit import Audit
from flexjudge.records.lineage import ROWS_FILE, Lineage
from flexjudge.records.releases import Decided, Version
from flexjudge.registry.listing import ALIAS
from flexjudge.registry.mirror import REBUILD
from flexjudge.registry.releases import ReleaseLog
from flexjudge.registry.runs import copy_problems
from flexjudge.registry.versions import Registry
from flexjudge.release.followers.kserve.resources import checkpoint_uri
from flexjudge.store.bundles import Bundle
from flexjudge.store.workspace import Workspace


def audit(workspace: Workspace, model: str, params: ReleaseStage) -> Audit:
    registry = Registry(workspace, params.registry.name)
    version = registry.find(model)
    found = _Findings(registry, version)
    files = found.check_checkpoint()
    lineage = found.check_lineage()
    sound = [decided.decision for decided in version.decisions if found.check_decision(decided)]
    found.check_listing()
    judge = found.check_judge(lineage, params) if lineage else None
    log = found.check_releases()
    serving = found.check_serving(log, params.serving) if log and not judge else None
    champion = log.version if log else None
    return Audit(
        name=registry.name,
        version=version,
        ok=not found.problems,
        problems=list(dict.fromkeys(found.problems)),
        notes=found.notes,
        champion=champion,
        serving=serving if champion == version.number else None,
        releases=list(log.entries) if log else [],
        files=files,
        lineage=lineage,
        evidence=registry.evidence_index(version.decision) if version.decision in sound else None,
        decision=registry.decision(version.decision) if version.decision in sound else None,
        judge=judge,
    )


class _Findings:
    """Each check adds what it finds, and returns the part that it checked where that can be read."""

    def __init__(self, registry: Registry, version: Version) -> None:
        self._workspace = registry.workspace
        self.problems: list[str] = []
        self.notes: list[str] = []
        self._registry, self._version, self._name = registry, version, f"v{version.number}"

    def check_checkpoint(self) -> dict[str, str]:
        if self._version.freed:
            self.notes.append(f"The checkpoint of {self._name} was freed, so its files were not checked.")
            return {}
        checkpoint = self._registry.checkpoint(self._version)
        return checkpoint.manifest().files if self._is_intact(checkpoint) else {}

    def check_lineage(self) -> Lineage | None:
        training = self._registry.training(self._version)
        if not self._is_intact(training):
            return None
        self._check_copies(training)
        lineage = self._registry.lineage(self._version)
        rows = lineage.train.rows.sha256 if lineage.train else None
        if lineage.weights != self._version.weights or rows != training.manifest().files.get(ROWS_FILE):
            self.problems.append(
                f"{training.uri()} is the lineage of other weights or rows than those of {self._name}."
            )
        if not lineage.preferences and not self._version.decisions:
            self.problems.append(f"{self._name} is a judge, but has no decision.")
        return lineage

    def check_decision(self, decided: Decided) -> bool:
        evidence = self._registry.evidence(decided.decision)
        if not self._is_intact(evidence):
            return False
        if decided.decision == self._version.decision:
            self._check_copies(evidence)
        decision = self._registry.decision(decided.decision)
        if decision.weights != self._version.weights:
            self.problems.append(f"{evidence.uri()} is a decision on other weights than those of {self._name}.")
        if decision.decision != decided.outcome:
            self.problems.append(f"The ledger has {evidence.uri()} as {decided.outcome}, not {decision.decision}.")
        if not follows_from(decision, evidence.folder()):
            self.problems.append(f"The decision in {evidence.uri()} does not follow from its stored replies.")
        if older := older_rules(decision):
            self.notes.append(
                f"The decision {decided.decision[:12]} was made under older rules. "
                f"These have changed since, and were not applied to it again: {', '.join(older)}."
            )
        return True

    def check_listing(self) -> None:
        """A lost MLflow is no damage to the version. One that says something else would mislead its users."""
        version, listed = self._version, self._registry.listed().get(self._version.number)
        if listed is None:
            self.notes.append(f"MLflow lacks {self._name}. {REBUILD}")
        elif not listed.source.endswith(self._registry.checkpoint(version).key):
            self.problems.append(f"MLflow loads {self._name} from {listed.source}, which is not its checkpoint.")
        elif (listed.weights, listed.lineage) != (version.weights, version.lineage):
            self.problems.append(f"MLflow names other weights or lineage for {self._name} than the store. {REBUILD}")
        elif (listed.decision, listed.outcome) != (version.decision, version.outcome):
            marked = listed.outcome or "unfinished"
            self.problems.append(f"MLflow marks {self._name} as {marked}, not with its latest decision. {REBUILD}")

    def check_judge(self, lineage: Lineage, params: ReleaseStage) -> Audit | None:
        """For a tuned policy, audit the judge whose preferences it learned."""
        if not (taught := lineage.preferences):
            return None
        judge = audit(
            self._workspace,
            taught.judge.name,
            params.model_copy(update={"registry": RegistryParams(name=taught.registry)}),
        )
        self.problems += judge.problems
        if judge.version.weights != taught.judge.weights:
            self.problems.append(
                f"{taught.registry} {taught.judge.name} no longer has the weights that judged the preferences."
            )
        return judge

    def check_releases(self) -> ReleaseLog | None:
        try:
            log = self._registry.log()
        except RefusedError as error:
            self.problems.append(str(error))
            return None
        self._check_alias(log)
        version = self._version
        for released in log.ever_released:
            if released.version != version.number:
                continue
            if (released.weights, released.lineage) != (version.weights, version.lineage):
                self.problems.append(f"{self._name} was released with other weights or lineage than it has now.")
            if released.decision not in {decided.decision for decided in version.decisions}:
                self.problems.append(f"{self._name} was released on a decision that the ledger lacks.")
        return log

    def check_serving(self, log: ReleaseLog, params: ServingParams) -> str | None:
        """Returns the InferenceService, where it serves the champion."""
        if not params.namespace:
            return None
        from flexjudge.release.followers.kserve.rollout import Service

        service, expected = Service(params), None
        if log.champion and not self._registry.hosted(log.champion):
            expected = checkpoint_uri(params, self._registry.checkpoint(log.champion))
        if (live := service.serves()) == expected:
            return service.name if live else None
        self.problems.append(
            f"The InferenceService {service.name} serves {live or 'nothing'}, but the champion is {expected or 'none'}."
        )
        return None

    def _check_alias(self, log: ReleaseLog) -> None:
        alias = self._registry.pointers().alias
        is_lost = alias is None and log.version not in self._registry.listed()
        if alias == log.version or is_lost:
            return
        cause = "It was moved outside the gate" if log.is_settled() else "The last release was interrupted"
        mend = f" Run `flexjudge promote v{log.version}` to restore it." if log.version else ""
        self.problems.append(
            f"The alias {ALIAS} points to {_name(alias)}, but the release log says {_name(log.version)}. {cause}.{mend}"
        )

    def _is_intact(self, bundle: Bundle) -> bool:
        damage = bundle.problems()
        self.problems += damage
        return not damage

    def _check_copies(self, bundle: Bundle) -> None:
        if self._version.run_id:
            self.problems += copy_problems(self._registry, self._version.run_id, bundle)


def _name(version: int | None) -> str:
    return f"v{version}" if version else "no version"

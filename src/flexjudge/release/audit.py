"""Audit: hash a version's files again, recompute its decisions, and hold MLflow and serving against the store."""

from contextlib import suppress

from flexjudge.errors import InputError, RefusedError
from flexjudge.gate.recheck import follows_from, older_rules
from flexjudge.judge.remote import VerdictClient
from flexjudge.params import references
from flexjudge.params.calibration import Calibration
from flexjudge.params.judge import Cascade
from flexjudge.params.profile import ModelParams, RegistryParams
from flexjudge.params.serving import ServingParams
from flexjudge.params.stages import ReleaseStage
from flexjudge.records.audit import Audit, ServerAnswer, Sibling
from flexjudge.records.erasures import ErasureEntry
from flexjudge.records.lineage import ROWS_FILE, Lineage
from flexjudge.records.releases import CHAMPION, Decided, Trusted, Version
from flexjudge.registry.releases import ReleaseLog
from flexjudge.registry.versions import Registry, registry_names
from flexjudge.release.followers.kserve.resources import checkpoint_uri
from flexjudge.release.followers.mlflow.listing import MlflowVersion, Pointers
from flexjudge.release.followers.mlflow.mirror import CATCHES_UP, REBUILD, Mirror, has_missed_releases, news_since
from flexjudge.release.followers.mlflow.runs import copy_problems
from flexjudge.release.followers.mlflow.tracking import MlflowError
from flexjudge.release.opening import open_registry
from flexjudge.signing.checkpoints import checkpoint_signatures
from flexjudge.signing.keys import TrustedKeys
from flexjudge.signing.proofs import Servable, check_proof
from flexjudge.store.bundles import Bundle
from flexjudge.store.workspace import TRUSTED_KEYS, Workspace

_SERVER_SECONDS = 10


def audit(workspace: Workspace, model: str, params: ReleaseStage, server: str | None = None) -> Audit:
    """`server` is the URL of a verdict server that should be serving the champion."""
    registry = open_registry(workspace, params.registry.name)
    try:
        version = registry.find(model)
    except InputError:
        # A log that has lost its end may be why.
        with suppress(MlflowError):
            Mirror(registry).check_witness()
        raise
    found = _Findings(registry, version)
    files = found.check_checkpoint()
    rules = found.check_rules() if files else {}
    lineage = found.check_lineage()
    sound = [decided.decision for decided in version.decisions if found.check_decision(decided)]
    found.check_ledger()
    erasures = found.check_erasures()
    judge = found.check_judge(lineage, params) if lineage else None
    log = found.check_releases()
    run_id = found.check_mlflow(log)
    serving = found.check_serving(log, params.serving) if log and not judge else None
    answer = found.check_server(log, server) if server else None
    signatures = found.check_signatures(log, has_files=bool(files)) if log else {}
    champion = log.version if log else None
    return Audit(
        name=registry.name,
        version=version.model_copy(update={"run_id": run_id}),
        ok=not found.problems,
        problems=list(dict.fromkeys(found.problems)),
        notes=found.notes,
        unchecked=found.unchecked,
        same_tensors=_siblings(registry, version),
        champion=champion,
        serving=serving if champion == version.number else None,
        server=answer,
        releases=log.shown() if log else [],
        signing=_signing(log),
        signatures=signatures,
        erasures=erasures,
        files=files,
        **{name: rule.model_dump(mode="json") for name, rule in rules.items()},
        promises=[rule.sentence for rule in rules.values()],
        lineage=lineage,
        evidence=registry.evidence_index(version.decision) if version.decision in sound else None,
        decision=registry.decision(version.decision) if version.decision in sound else None,
        judge=judge,
    )


def _signing(log: ReleaseLog | None) -> str:
    if log is None:
        return "not checked, since the release log cannot be read"
    if not any(entry.signature for entry in log.entries):
        return "nothing is signed, so the names in the release log are only claims"
    if (trusted := log.keys.trusted) is None:
        return f"not checked, since {TRUSTED_KEYS} is not set"
    return f"{'refused by' if log.objection() else 'checked against'} the keys of {', '.join(trusted.names)}"


def _siblings(registry: Registry, version: Version) -> list[Sibling]:
    found = []
    for name in registry_names(registry.workspace):
        # Another model's broken ledger fails its own audits.
        with suppress(RefusedError):
            ledger = (registry if name == registry.name else Registry(registry.workspace, name)).ledger()
            for other in ledger.same_tensors(version.tensors):
                outcomes = [decided.outcome for decided in ledger.decisions_on(other.version)]
                if (name, other.version) != (registry.name, version.number):
                    found.append(Sibling(name=name, version=other.version, outcomes=outcomes))
    return found


class _Findings:
    """Each check adds what it finds, and returns the part that it checked where that can be read."""

    def __init__(self, registry: Registry, version: Version) -> None:
        self._workspace = registry.workspace
        self.problems: list[str] = []
        self.notes: list[str] = []
        self.unchecked: list[str] = []
        self._intact: list[Bundle] = []
        """Those of which MLflow should have copies."""
        self._registry, self._version, self._name = registry, version, f"v{version.number}"

    def check_checkpoint(self) -> dict[str, str]:
        if self._version.freed:
            self.notes.append(f"The checkpoint of {self._name} was freed, so its files were not checked.")
            return {}
        checkpoint = self._registry.checkpoint(self._version)
        return checkpoint.manifest().files if self._is_intact(checkpoint) else {}

    def check_rules(self) -> dict[str, Calibration | Cascade]:
        """Returns its cascade and its calibration, by name. A fallback with weights is part of what is served."""
        settings = self._registry.settings(self._version)
        if weights := settings.fallback_checkpoint:
            self._is_intact(Bundle(self._workspace, "checkpoints", weights))
        rules = {"cascade": settings.cascade, "calibration": settings.calibration}
        return {name: rule for name, rule in rules.items() if rule}

    def check_lineage(self) -> Lineage | None:
        training = self._registry.training(self._version)
        if not self._is_intact(training):
            return None
        self._intact.append(training)
        lineage = self._registry.lineage(self._version)
        rows = lineage.train.rows.sha256 if lineage.train else None
        # An import copies the rows as they are, which may be after an erasure.
        copies = self._registry.erasures.history(rows) if rows else [None]
        if lineage.weights != self._version.weights or training.manifest().files.get(ROWS_FILE) not in copies:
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
            self._intact.append(evidence)
        decision = self._registry.decision(decided.decision)
        if decision.weights != self._version.weights:
            self.problems.append(f"{evidence.uri()} is a decision on other weights than those of {self._name}.")
        if decision.decision != decided.outcome:
            self.problems.append(f"The ledger has {evidence.uri()} as {decided.outcome}, not {decision.decision}.")
        if decided.waits and not decision.waits:
            self.problems.append(f"The ledger has {evidence.uri()} as waiting for labels, which it does not.")
        if not follows_from(decision, evidence.folder()):
            self.problems.append(f"The decision in {evidence.uri()} does not follow from its stored replies.")
        if older := older_rules(decision):
            self.notes.append(
                f"The decision {decided.decision[:12]} was made under older rules. "
                f"These have changed since, and were not applied to it again: {', '.join(older)}."
            )
        return True

    def check_ledger(self) -> None:
        ledger = self._registry.ledger()
        self.problems += ledger.chain.problems()
        for entry in ledger.chain.entries:
            for event in entry.events:
                if isinstance(event, Trusted):
                    self.notes.append(
                        f"On {entry.time:%Y-%m-%d}, {entry.actor} rebuilt MLflow against what it had seen, "
                        f"because: {event.reason}. {event.despite}"
                    )

    def check_erasures(self) -> list[ErasureEntry]:
        try:
            log = self._registry.erasures
        except RefusedError as error:
            self.problems.append(str(error))
            return []
        self.problems += [*log.damage([self._registry.ledger()]), *log.untrusted]
        return log.entries

    def check_mlflow(self, log: ReleaseLog | None) -> str:
        """Returns the version's run. An MLflow that is down or lost is no damage, but it vouches for nothing."""
        try:
            mirror = Mirror(self._registry)
            seen = mirror.pointers()
            if log:
                self._check_witness(mirror)
            listed = mirror.listed(self._version.number)
            if self._check_listing(listed, seen) and listed:
                for bundle in self._intact:
                    self.problems += copy_problems(mirror.tracking, listed.run_id, bundle)
        except MlflowError as error:
            self.unchecked.append(f"the ends of the logs, the alias {CHAMPION} and MLflow's copies. {error}")
            return ""
        return listed.run_id if listed and listed.weights == self._version.weights else ""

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
        self.problems += log.chain.problems()
        for entry in log.false_rollbacks:
            self.problems.append(f"Release {entry.number} is a rollback, but not to the release before.")
        version = self._version
        for released in log.ever_released:
            if released.version != version.number:
                continue
            if (released.weights, released.lineage) != (version.weights, version.lineage):
                self.problems.append(f"{self._name} was released with other weights or lineage than it has now.")
            if released.decision not in {decided.decision for decided in version.decisions}:
                self.problems.append(f"{self._name} was released on a decision that the ledger lacks.")
        return log

    def check_signatures(self, log: ReleaseLog, has_files: bool) -> dict[str, list[str]]:
        """Returns those of the checkpoint."""
        trusted = log.keys.trusted
        if not (trusted and log.entries):
            return {}
        if objection := log.objection():
            self.problems.append(objection)
            return {}
        self.problems += log.forgeries(trusted)
        self._check_signed_ledger(log, trusted)
        if unverified := [entry.number for entry in log.shown() if entry.unverified]:
            self.notes.append(
                f"No key that is trusted now signed {len(unverified):,} of the releases, the last being "
                f"release {unverified[-1]}. A later signer answers for them."
            )
        return self._check_signed_checkpoint(log, trusted) if has_files else {}

    def check_serving(self, log: ReleaseLog, params: ServingParams) -> str | None:
        """Returns the InferenceService, where it serves the champion."""
        if not params.namespace:
            return None
        from flexjudge.release.followers.kserve.rollout import Service

        service = Service(params)
        expected: tuple[str | None, str | None] = None, None
        if log.champion and not self._registry.hosted(log.champion):
            expected = checkpoint_uri(params, self._registry.checkpoint(log.champion)), log.champion.weights
        if (live := service.serves()) == expected:
            return service.name if live[0] else None
        self.problems.append(
            f"The InferenceService {service.name} serves {_served(*live)}, but the champion is {_served(*expected)}."
        )
        return None

    def check_server(self, log: ReleaseLog | None, url: str) -> ServerAnswer:
        """`/health` needs no token, so no key goes to that address."""
        if not isinstance(ModelParams.named(url).reference, references.Endpoint):
            raise InputError("--server takes a verdict server's URL, as in http://127.0.0.1:8000.")
        health = VerdictClient(url, timeout=_SERVER_SECONDS, retries=1).health()
        answer = ServerAnswer(url=url, version=health.version, weights=health.weights, engine=health.engine)
        if log is None:
            self.unchecked.append(f"whether {url} serves the champion, since the release log cannot be read.")
            return answer
        serves = f"{url} serves {health.version or 'a folder'} with the digest {health.weights}"
        if log.canary is not None and log.predecessor and health.weights == log.predecessor.weights:
            self.unchecked.append(f"the canary v{log.version}. The release before it answered: {serves}.")
        elif not log.champion or health.weights != log.champion.weights:
            champion = f"v{log.version} with {log.champion.weights}" if log.champion else "no version"
            self.problems.append(f"{serves}, but the champion is {champion}. {health.problem or ''}".strip())
        elif health.engine != (gated := self._gated_engine(log)) and gated:
            self.notes.append(f"{url} runs the champion on {health.engine}, and it was gated on {gated}.")
        return answer

    def _gated_engine(self, log: ReleaseLog) -> str | None:
        """None where the champion's checkpoint is damaged, which its own audit reports."""
        with suppress(RefusedError):
            return self._registry.settings(log.champion).judge.engine if log.champion else None
        return None

    def _check_signed_ledger(self, log: ReleaseLog, trusted: TrustedKeys) -> None:
        """The ledger has no signatures of its own. The latest release that names its head answers for it so far."""
        chain = self._registry.ledger().chain
        for entry in reversed(log.entries):
            with suppress(RefusedError):
                signer, signed = log.signature_of(entry, trusted)
                if head := signed.ledger:
                    if head.number > len(chain.entries) or head.digest != chain.digest_at(head.number):
                        self.problems.append(
                            f"The ledger is not the one on which {signer} made release {entry.number}. "
                            "Restore it from a backup."
                        )
                    return

    def _check_signed_checkpoint(self, log: ReleaseLog, trusted: TrustedKeys) -> dict[str, list[str]]:
        version = self._version
        try:
            found = checkpoint_signatures(self._registry.checkpoint(version), trusted)
            if log.version == version.number:
                check_proof(
                    log.proof, Servable(registry=log.name, version=version.number, weights=version.weights), trusted
                )
                if not found:
                    raise RefusedError(f"The checkpoint of {self._name} has no signature by a trusted key.")
        except RefusedError as error:
            self.problems.append(f"{error} `flexjudge sign` signs the champion anew.")
            return {}
        return found

    def _check_witness(self, mirror: Mirror) -> None:
        try:
            seen = mirror.check_witness()
        except RefusedError as error:
            self.problems.append(str(error))
            return
        log, ledger = self._registry.log(), self._registry.ledger()
        for chain, head in ((log.chain, seen.release), (ledger.chain, seen.ledger)):
            if (vouched := head.number if head.digest else 0) < len(chain.entries):
                self.unchecked.append(
                    f"the {chain.title} from entry {vouched + 1} on, for which MLflow has no digest. {CATCHES_UP}"
                )
        if not has_missed_releases(log, seen):
            self._check_alias(mirror, log, seen)
        elif seen.alias and seen.alias != log.version:
            self.notes.append(f"MLflow missed a rollback, so its alias {CHAMPION} still points to v{seen.alias}.")

    def _check_alias(self, mirror: Mirror, log: ReleaseLog, seen: Pointers) -> None:
        mend = f" Run `flexjudge promote v{log.version}` if that is the right champion." if log.version else ""
        is_lost = seen.alias is None and log.version and mirror.listed(log.version) is None
        if seen.release.number < len(log.entries):
            self.problems.append(
                f"MLflow has not seen release {len(log.entries)}. It was interrupted, or made outside the gate.{mend}"
            )
        elif seen.alias != log.version and not is_lost:
            self.problems.append(
                f"The alias {CHAMPION} points to {_name(seen.alias)}, but the release log says {_name(log.version)}. "
                f"It was moved outside the gate.{mend}"
            )

    def _check_listing(self, listed: MlflowVersion | None, seen: Pointers) -> bool:
        """Whether MLflow shows the version as the store has it. Anything else would mislead its users."""
        version = self._version
        if listed is None:
            self.notes.append(f"MLflow lacks {self._name}. {REBUILD}")
        elif not listed.source.endswith(self._registry.checkpoint(version).key):
            self.problems.append(f"MLflow loads {self._name} from {listed.source}, which is not its checkpoint.")
        elif (listed.weights, listed.lineage) != (version.weights, version.lineage):
            self.problems.append(f"MLflow names other weights or lineage for {self._name} than the store. {REBUILD}")
        elif (listed.decision, listed.outcome) == (version.decision, version.outcome):
            return True
        elif version.number in news_since(self._registry.ledger(), seen):
            self.notes.append(f"MLflow lacks the latest decision on {self._name}. {CATCHES_UP}")
        else:
            marked = listed.outcome or "unfinished"
            self.problems.append(f"MLflow marks {self._name} as {marked}, not with its latest decision. {REBUILD}")
        return False

    def _is_intact(self, bundle: Bundle) -> bool:
        damage = bundle.problems()
        self.problems += damage
        return not damage


def _served(uri: str | None, weights: str | None) -> str:
    return f"{weights or 'any weights'} from {uri}" if uri else "nothing"


def _name(version: int | None) -> str:
    return f"v{version}" if version else "no version"

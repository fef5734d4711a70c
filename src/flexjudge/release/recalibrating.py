"""A threshold belongs to its weights, so a retrained judge gets its own, in the way that the champion got its."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from flexjudge import progress
from flexjudge.errors import InputError
from flexjudge.evaluation.calibration import samples_of
from flexjudge.evaluation.exam import exam_of, refuse_overlap
from flexjudge.evaluation.suites import Suite
from flexjudge.gate.reading import stored_exam
from flexjudge.models.backend import Model
from flexjudge.params.calibration import CalibrationParams, CascadeParams
from flexjudge.params.judge import JUDGE_FILE, Fallback, JudgeSettings
from flexjudge.params.profile import EvaluateParams
from flexjudge.params.sources import Source
from flexjudge.records.evidence import EXAM_FILE
from flexjudge.records.files import write_rows
from flexjudge.registry.models import registered
from flexjudge.registry.versions import Registry
from flexjudge.release.calibrating import calibrated, cascaded, fallback_of
from flexjudge.release.disputes import refuse_disputes_as_suites
from flexjudge.training.export import resealed

# Hidden, so that it goes from task to task with the evidence, and is not stored with it.
_FOR_REGISTERING = ".calibration"


@dataclass(frozen=True)
class _HandOver:
    fallback: Fallback
    pool: Source
    max_loss: float


@dataclass(frozen=True)
class Recalibration:
    registry: Registry
    params: EvaluateParams
    calibration: CalibrationParams | None
    hand_over: _HandOver | None

    @classmethod
    def of(cls, registry: Registry, params: EvaluateParams) -> "Recalibration | None":
        """What the profile asks for, or else what the champion has. None where there is nothing to do."""
        champion = registry.log().champion
        theirs = registry.settings(champion) if champion else None
        calibration, hand_over = params.calibration or None, None
        if params.calibration is None and theirs and theirs.calibration:
            calibration = theirs.calibration.asked
        if params.cascade:
            large = registered(registry, registry.released(params.cascade.fallback))
            pool = Source(**{name: getattr(params.cascade, name) for name in Source.model_fields})
            hand_over = _HandOver(fallback_of(large), pool, params.cascade.max_loss)
        elif params.cascade is None and theirs and theirs.cascade:
            hand_over = _HandOver(theirs.cascade.fallback, theirs.cascade.pool, theirs.cascade.max_loss)
        return cls(registry, params, calibration, hand_over) if calibration or hand_over else None

    def samples(self) -> tuple[Suite | None, Suite | None]:
        """The pool of the cascade, and the labelled items."""
        workspace = self.registry.workspace
        try:
            pool, labelled = samples_of(workspace, self.hand_over.pool if self.hand_over else None, self.calibration)
        except InputError as error:
            raise InputError(
                f"The candidate cannot be calibrated: {error} Name the items in evaluate.calibration or "
                "evaluate.cascade, or set that to false. Where it is not set, the champion's are used."
            ) from None
        refuse_disputes_as_suites(self.registry, [suite for suite in (pool, labelled) if suite])
        return pool, labelled

    def applied(self, candidate: Model) -> Model:
        workspace, (pool, labelled) = self.registry.workspace, self.samples()
        if pool and (wanted := self.hand_over):
            candidate, found = cascaded(
                workspace, candidate, wanted.fallback, pool, wanted.pool, wanted.max_loss, self.params
            )
            progress.note(f"it keeps {found.kept:.1%} of the pool, and hands the rest to {wanted.fallback.name}")
        if labelled and self.calibration:
            candidate, found = calibrated(workspace, candidate, labelled, self.calibration, self.params)
            progress.note(f"calibrated on {found.items:,} items, of which it keeps {found.kept:.1%}")
        return candidate

    def leave_in(self, evidence: Path, candidate: Model) -> None:
        """What `as_evaluated` needs."""
        assert candidate.settings
        write_rows(evidence / _FOR_REGISTERING / EXAM_FILE, exam_of([suite for suite in self.samples() if suite]))
        candidate.settings.save(evidence / _FOR_REGISTERING / JUDGE_FILE)


def as_evaluated(checkpoint: Path, training: Path, evidence: Path) -> Path | None:
    """A trained checkpoint under the thresholds that it was evaluated with, if it had any."""
    folder = evidence / _FOR_REGISTERING
    if not (folder / JUDGE_FILE).exists():
        return None
    refuse_overlap(stored_exam(folder), training, "The candidate")
    trained = JudgeSettings.load(checkpoint / JUDGE_FILE)
    return resealed(checkpoint, trained.with_rules_of(JudgeSettings.load(folder / JUDGE_FILE)))


def require_samples(registry: Registry, params: EvaluateParams) -> None:
    """Before any training."""
    if recalibration := Recalibration.of(registry, params):
        recalibration.samples()


def with_champions_samples(registry: Registry, params: EvaluateParams) -> EvaluateParams:
    """Named outright, so that a run fetches them, and keeps them out of its training rows."""
    if not (found := Recalibration.of(registry, params)):
        return params
    named: dict[str, Source] = {"calibration": found.calibration} if found.calibration else {}
    wanted = found.hand_over
    if wanted and _is_a_version(registry, wanted.fallback):
        named["cascade"] = CascadeParams(**dict(wanted.pool), fallback=wanted.fallback.name, max_loss=wanted.max_loss)
    return params.model_copy(update=named)


def _is_a_version(registry: Registry, fallback: Fallback) -> bool:
    """Its name may also be a URL, or a number from the registry that the champion was imported from."""
    with suppress(InputError):
        return fallback_of(registered(registry, registry.released(fallback.name))) == fallback
    return False

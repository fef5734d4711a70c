"""Make MLflow list exactly what the store has."""

from collections.abc import Iterator
from contextlib import contextmanager

from flexjudge import progress
from flexjudge.errors import InputError
from flexjudge.records.releases import CHAMPION, Trusted
from flexjudge.registry.chain import now
from flexjudge.release.followers.mlflow.mirror import TRUST_STORE, Mirror, WitnessError
from flexjudge.release.followers.mlflow.tracking import TAG


def rebuild(mirror: Mirror, trust_store: str | None = None) -> list[int]:
    """Returns the versions that MLflow lacked. `trust_store` is the reason to go on where the two contradict."""
    if trust_store is not None and not trust_store.strip():
        raise InputError("--trust-store needs a reason.")
    lacking = _lacking(mirror)
    try:
        _restore(mirror)
    except WitnessError as error:
        if trust_store is None:
            raise
        _set_aside(mirror, Trusted(reason=trust_store, despite=str(error).partition(". ")[0] + "."))
        _restore(mirror)
    return lacking


def _restore(mirror: Mirror) -> None:
    registry = mirror.registry
    mirror.prepare()
    mirror.carry_over()
    mirror.follow()
    if _lacking(mirror):
        # MLflow only counts upward, so a number that it has used is free again only in a new registered model.
        _refuse_to_remove_others(mirror)
        with _keeping_annotations(mirror), mirror.tracking.client() as client:
            client.delete_registered_model(registry.name)
            mirror.follow()
    for version in registry.versions():
        mirror.show(version, version.decisions)
    if (log := registry.log()).entries:
        mirror.point_to(log)


def _lacking(mirror: Mirror) -> list[int]:
    listed = {number: found.weights for number, found in mirror.all_listed().items()}
    return [version.number for version in mirror.registry.versions() if listed.get(version.number) != version.weights]


def _refuse_to_remove_others(mirror: Mirror) -> None:
    ledger = mirror.registry.ledger()
    for listed in mirror.all_listed().values():
        unfinished = listed.weights and not listed.outcome
        if ledger.number_of(listed.weights) is None and not unfinished:
            raise WitnessError(
                f"MLflow's {mirror.registry.name} v{listed.number} is not in this store, so a rebuild would remove it. "
                f"Set MLFLOW_TRACKING_URI to another MLflow, or keep that model under another name with {TRUST_STORE}."
            )


def _set_aside(mirror: Mirror, trusted: Trusted) -> None:
    """What MLflow saw is evidence, so it is kept, and the ledger says that it was overruled."""
    registry = mirror.registry
    registry.record(lambda ledger: [] if ledger.events[-1:] == [trusted] else [trusted])
    kept = f"{registry.name}-until-{now():%Y%m%d-%H%M%S}"
    with _keeping_annotations(mirror), mirror.tracking.client() as client:
        client.rename_registered_model(registry.name, kept)
        client.create_registered_model(registry.name)
        mirror.follow()
    progress.note(f"What MLflow had is now its model {kept}.")


@contextmanager
def _keeping_annotations(mirror: Mirror) -> Iterator[None]:
    """Put back the tags, aliases and description that people added by hand. Each follows its version's weights."""
    name, before = mirror.registry.name, mirror.all_listed()
    with mirror.tracking.client() as client:
        model = client.get_registered_model(name)
        tags = {number: client.get_model_version(name, str(number)).tags for number in before}
    yield
    numbers = {listed.weights: str(number) for number, listed in mirror.all_listed().items()}
    moved = {number: numbers[listed.weights] for number, listed in before.items() if listed.weights in numbers}
    with mirror.tracking.client() as client:
        if model.description:
            client.update_registered_model(name, model.description)
        for key, value in _by_hand(model.tags).items():
            client.set_registered_model_tag(name, key, value)
        for old, new in moved.items():
            for key, value in _by_hand(tags[old]).items():
                client.set_model_version_tag(name, new, key, value)
        for alias, old in model.aliases.items():
            if alias != CHAMPION and int(old) in moved:
                client.set_registered_model_alias(name, alias, moved[int(old)])


def _by_hand(tags: dict[str, str]) -> dict[str, str]:
    return {key: value for key, value in tags.items() if not key.startswith(TAG)}

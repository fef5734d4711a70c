"""What people have added to a registered model in MLflow by hand: tags, aliases and its description."""

from collections.abc import Iterator
from contextlib import contextmanager

from flexjudge.registry.listing import ALIAS
from flexjudge.registry.tracking import TAG
from flexjudge.registry.versions import Registry


@contextmanager
def keeping_annotations(registry: Registry) -> Iterator[None]:
    """Put them back once the model has been made anew. Each follows its version's weights."""
    name, before = registry.name, registry.listed()
    with registry.tracking.client() as client:
        model = client.get_registered_model(name)
        tags = {number: client.get_model_version(name, str(number)).tags for number in before}
    yield
    numbers = {listed.weights: str(number) for number, listed in registry.listed().items()}
    moved = {number: numbers[listed.weights] for number, listed in before.items() if listed.weights in numbers}
    with registry.tracking.client() as client:
        if model.description:
            client.update_registered_model(name, model.description)
        for key, value in _by_hand(model.tags).items():
            client.set_registered_model_tag(name, key, value)
        for old, new in moved.items():
            for key, value in _by_hand(tags[old]).items():
                client.set_model_version_tag(name, new, key, value)
        for alias, old in model.aliases.items():
            if alias != ALIAS and int(old) in moved:
                client.set_registered_model_alias(name, alias, moved[int(old)])


def _by_hand(tags: dict[str, str]) -> dict[str, str]:
    return {key: value for key, value in tags.items() if not key.startswith(TAG)}

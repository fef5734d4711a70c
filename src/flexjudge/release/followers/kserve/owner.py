"""Whose an InferenceService is. Profiles that differ only in their registry name the same service."""

import json
import shlex
from contextlib import suppress
from dataclasses import dataclass

from flexjudge.errors import RefusedError
from flexjudge.release.followers.kserve import resources


@dataclass(frozen=True)
class Owner:
    """A registered model in a store."""

    registry: str
    store: str
    """Its root, as the cluster reads it."""
    released: frozenset[str]
    """The digest of each version that it has released."""
    services: frozenset[str]
    """Those that its releases went to, as NAMESPACE/NAME."""

    def require_own(self, service: resources.Resource) -> None:
        namespace, name = service["metadata"]["namespace"], service["metadata"]["name"]
        registry, store = _registry_of(service), _store_of(service)
        # Stores on two S3 servers may have one address, so the log must know the service too.
        is_known = resources.weights_of(service) in self.released or (
            registry is not None and f"{namespace}/{name}" in self.services
        )
        if registry in (self.registry, None) and store == self.store and is_known:
            return
        kubectl = f"kubectl -n {namespace}"
        way_out = f"Set another serving.name, or remove it with `{kubectl} delete inferenceservice {name}`."
        if is_known and registry in (self.registry, None):
            mark = shlex.quote(f"{resources.STORE}={self.store}")
            way_out += f" If the store has moved, run `{kubectl} annotate --overwrite inferenceservice {name} {mark}`."
        theirs = f"{registry} in {store}" if registry else "something else"
        if (registry, store) == (self.registry, self.store):
            theirs = "a registry of the same name with other releases"
        raise RefusedError(
            f"The InferenceService {namespace}/{name} belongs to {theirs}, not to {self.registry} in {self.store}. "
            + way_out
        )


def _registry_of(service: resources.Resource) -> str | None:
    """A service from 0.2.0 has no annotations, but names it in an argument. One from 0.1.0 has neither."""
    if marked := service["metadata"].get("annotations", {}).get(resources.REGISTRY):
        return str(marked)
    for word in resources.arguments(service):
        if word.startswith(resources.REGISTRY_ARGUMENT):
            with suppress(ValueError):
                return str(json.loads(word.removeprefix(resources.REGISTRY_ARGUMENT)))
    return None


def _store_of(service: resources.Resource) -> str:
    marked = service["metadata"].get("annotations", {}).get(resources.STORE)
    return str(marked or resources.store_of(resources.storage_uri(service) or ""))

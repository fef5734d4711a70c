"""KFP's local cache takes any output whose path exists. With this, a stage whose output has changed runs again."""

from pathlib import Path
from typing import Any

from kfp.dsl import Artifact
from kfp.local.cache import LocalCache

from flexjudge.errors import InputError
from flexjudge.records.base import digest_of
from flexjudge.records.files import file_digest

_CONTENT = "flexjudge-content"


class VerifiedCache(LocalCache):  # type: ignore[misc]
    def put(self, key: str, outputs: dict[str, Any]) -> None:
        super().put(key, outputs | {_CONTENT: _content_of(outputs)})

    def get(self, key: str) -> dict[str, Any] | None:
        outputs: dict[str, Any] | None = super().get(key)
        try:
            return outputs if outputs and outputs.pop(_CONTENT, None) == _content_of(outputs) else None
        except InputError:
            return None


def _content_of(outputs: dict[str, Any]) -> str:
    roots = [Path(value.path) for value in outputs.values() if isinstance(value, Artifact)]
    files = (path for root in roots for path in (root, *root.rglob("*")) if path.is_file())
    return digest_of({str(path): file_digest(path) for path in files})

"""The MLflow flavor that a checkpoint's `MLmodel` file names."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas

from flexjudge.api import Judge
from flexjudge.judge.asks import fields_of
from flexjudge.judge.local import LocalJudge
from flexjudge.models.engines import runnable
from flexjudge.models.finding import local_model
from flexjudge.records.items import Pair
from flexjudge.registry.models import with_fallback
from flexjudge.sources.files import items_of
from flexjudge.store.bundles import MANIFEST_FILE, Manifest
from flexjudge.store.sharing import whole_checkpoint
from flexjudge.store.workspace import Workspace

_BATCH_SIZE = 32


class PairJudge:
    def __init__(self, folder: Path) -> None:
        # MLflow downloads a missing checkpoint as an empty folder, with no error.
        Manifest.load(folder / MANIFEST_FILE)
        workspace = Workspace.from_environment()
        model = with_fallback(workspace, local_model(whole_checkpoint(workspace, folder)))
        assert model.settings
        self._judge = Judge(LocalJudge.loading_on_demand(model, runnable(model, model.settings), _BATCH_SIZE).judge)

    def predict(self, pairs: Any, params: dict[str, Any] | None = None) -> Any:
        """A row with the fields of `Comparison` for each row with `question`, `response_a`, `response_b` and media."""
        table = pandas.DataFrame([pairs] if isinstance(pairs, dict) else pairs).astype(object)
        rows = table.where(table.notna(), None).to_dict("records")
        return pandas.DataFrame([result.model_dump() for result in self._judge.batch(_arguments(rows))])


def _arguments(rows: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """A table may have further columns, such as a label, and its cells are read as those of a file are."""
    placed = [(f"row {number}", row) for number, row in enumerate(rows, 1)]
    for row, pair in zip(rows, items_of(placed, Pair, Path()), strict=True):
        arguments = pair.model_dump(include=fields_of("compare"), exclude_unset=True)
        # An id that was made up from a file's name would give other seeds than `Judge` gives the same pair.
        yield arguments if row.get("id") is not None else arguments | {"id": None}


def _load_pyfunc(path: str) -> PairJudge:
    return PairJudge(Path(path))

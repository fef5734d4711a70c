"""The MLflow flavor that a checkpoint's `MLmodel` file names."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

import pandas

from flexjudge.judge.asking import open_session
from flexjudge.judge.judging import compare
from flexjudge.models.finding import local_model
from flexjudge.records.items import Pair
from flexjudge.sources.files import items_of
from flexjudge.store.bundles import MANIFEST_FILE, Manifest


class PairJudge:
    def __init__(self, folder: Path) -> None:
        # MLflow downloads a missing checkpoint as an empty folder, with no error.
        Manifest.load(folder / MANIFEST_FILE)
        model = local_model(folder)
        assert model.settings
        self._judge = open_session(model, model.settings.changed(None if find_spec("vllm") else "transformers"))

    def predict(self, pairs: Any, params: dict[str, Any] | None = None) -> Any:
        """A row with the fields of `Comparison` for each row with `question`, `response_a`, `response_b` and media."""
        table = pandas.DataFrame([pairs] if isinstance(pairs, dict) else pairs).astype(object)
        rows = table.where(table.notna(), None).to_dict("records")
        items = items_of(((f"row {number}", row) for number, row in enumerate(rows, 1)), Pair, Path())
        return pandas.DataFrame([result.model_dump() for result in compare(self._judge, items)])


def _load_pyfunc(path: str) -> PairJudge:
    return PairJudge(Path(path))

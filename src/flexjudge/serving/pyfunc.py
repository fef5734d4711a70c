"""The MLflow flavor that a checkpoint's `MLmodel` file names."""

from pathlib import Path
from typing import Any

import pandas

from flexjudge.judge.backends import Request
from flexjudge.judge.backends.local import LocalBackend
from flexjudge.judge.prompts import pair_prompt
from flexjudge.judge.verdicts import parse_pair
from flexjudge.params.judge import JUDGE_FILE, JudgeSettings
from flexjudge.records.base import validated
from flexjudge.records.items import ORDERS, Item
from flexjudge.store.bundles import MANIFEST_FILE, Manifest, sealed_digest


class PairJudge:
    def __init__(self, folder: Path) -> None:
        Manifest.load(folder / MANIFEST_FILE)
        sealed_digest(folder)
        self._settings = JudgeSettings.load(folder / JUDGE_FILE)
        self._backend = LocalBackend(folder, self._settings)

    def predict(self, pairs: Any, params: dict[str, Any] | None = None) -> Any:
        """Judge each row in both orders. The verdict is `tie` where they disagree, and None where one is unreadable."""
        table = pandas.DataFrame([pairs] if isinstance(pairs, dict) else pairs).astype(object)
        rows = table.where(table.notna(), None).to_dict("records")
        items = [validated(Item, {**row, "label": "tie"}, f"row {number}") for number, row in enumerate(rows, 1)]
        return pandas.DataFrame([self._judge(item) for item in items])

    def _judge(self, item: Item) -> dict[str, Any]:
        requests = [Request(item, order, 0, pair_prompt(item.shown(order), self._settings.prompt)) for order in ORDERS]
        replies = [reply for reply in self._backend.generate(requests) if reply]
        verdicts = [None if reply.cut_off else parse_pair(reply.text) for reply in replies]
        first, second = (verdict and verdict.of_item(order) for verdict, order in zip(verdicts, ORDERS, strict=True))
        return {"verdict": first and second and (first if first == second else "tie"), "reply": replies[0].text}


def _load_pyfunc(path: str) -> PairJudge:
    return PairJudge(Path(path))

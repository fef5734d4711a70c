"""Judgments files, made up or converted from third-party outputs."""

import json
import re

from tests.support.commands import cli, write_lines

VL_GROUPS = {
    "hallucination": "hallucination",
    "RLAIF": "hallucination",
    "RLHF": "hallucination",
    "mathverse": "reasoning",
    "mmmu": "reasoning",
}


def judged(count=400, wrong=(), suite="s", orders=("ab", "ba"), **fields):
    """A judge that is right on every item but those in `wrong`. A field may be a function of the item's number."""
    return [
        {"suite": suite, "item": f"i{n}", "label": "ab"[n % 2], "order": order, "verdict": "ab"[(n + (n in wrong)) % 2]}
        | {name: value(n) if callable(value) else value for name, value in fields.items()}
        for n in range(count)
        for order in orders
    ]


def gate(candidate, reference, *words, code=None, policy=None):
    if policy:
        words += ("--policy", write_lines("policy.yaml", [policy]))
    files = (
        "--candidate",
        write_lines("candidate.jsonl", candidate),
        "--reference",
        write_lines("reference.jsonl", reference),
    )
    result = cli("gate", *files, "--json", *words, code=code)
    assert result.code == {"pass": 0, "regressed": 3, "inconclusive": 4}.get(result.json.get("decision"), 2)
    return result.json


def failures(decision):
    return {check["name"]: check for check in decision["checks"] if check["status"] != "pass"}


def on_both_figures(name):
    """The names of a comparison's checks as served and on single replies."""
    return [name.replace(" against ", " as served against "), name]


def score(rows):
    return cli("score", write_lines("scored.jsonl", rows), "--json").json["suites"]


def vl_rewardbench(shared_data, name):
    """Ids repeat in this benchmark, so an item is named by its position too."""
    data = json.loads(next((shared_data / "vl_rewardbench_outputs").glob(f"{name}*.json")).read_text())
    return [
        {
            "suite": "vl-rewardbench",
            "item": f"{n}-{row['id']}",
            "slice": VL_GROUPS.get(re.split("[-_]", row["id"])[0], "general"),
            "label": "ab"[row["label"]],
            "verdict": "ab"[row.get("prediction", row.get("pred"))],
        }
        for n, row in enumerate(data["results"])
    ]

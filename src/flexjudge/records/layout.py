"""Where stages put their outputs. The command line, `dvc.yaml` and the KFP components share these names."""

from pathlib import Path

STAGES = ("distill", "curate", "train", "evaluate", "gate", "register")

TRACES = "traces.jsonl"
ROWS = "rows.jsonl"
CHECKPOINT = "checkpoint"
VERSION = "version.json"


def summary_of(output: Path) -> Path:
    """The record that a stage leaves beside its output."""
    return _beside(output, "summary.json")


def dropped_of(rows: Path) -> Path:
    return _beside(rows, "dropped.jsonl")


def fingerprints_of(rows: Path) -> Path:
    return _beside(rows, "fingerprints.jsonl")


def losses_of(checkpoint: Path) -> Path:
    return _beside(checkpoint, "loss.csv")


def _beside(output: Path, ending: str) -> Path:
    return output.absolute().with_name(f"{output.absolute().name.removesuffix('.jsonl')}.{ending}")

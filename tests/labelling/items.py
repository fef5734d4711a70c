from pathlib import Path

from tests.support.commands import write_lines


def write_pairs(count, path="pairs.jsonl", **more):
    """Response a is always the good one."""
    rows = [{"id": n, "question": f"Question {n}?", "response_a": "good", "response_b": "bad"} for n in range(count)]
    return write_lines(Path(path), [row | more for row in rows])

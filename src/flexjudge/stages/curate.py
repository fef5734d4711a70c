"""Curate: traces in, training rows out."""

from collections import Counter
from pathlib import Path

from flexjudge import progress
from flexjudge.curation.selection import select
from flexjudge.errors import InputError
from flexjudge.judge.models import model_folder
from flexjudge.params.profile import Params
from flexjudge.records.environment import data_file, environment
from flexjudge.records.files import write_rows
from flexjudge.records.items import Trace, read_items
from flexjudge.records.layout import dropped_of, summary_of
from flexjudge.records.lineage import CurateSummary


def curate(traces: Path, out: Path, params: Params) -> CurateSummary:
    """Select the training rows and record why each other trace was dropped."""
    from tokenizers import Tokenizer

    if out.resolve() == traces.resolve():
        raise InputError(f"{out} is also the input, which would be overwritten. Name another file.")
    folder, _ = model_folder(params.student.model, params.student.revision, weights=False)
    if not (folder / "tokenizer.json").is_file():
        raise InputError(f"{params.student.model} has no tokenizer.json, which is needed to count tokens.")
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.no_truncation()
    tokenizer.no_padding()
    rows, dropped = select(
        read_items(traces, Trace),
        params.prompt,
        params.curate,
        lambda text: len(tokenizer.encode(text, add_special_tokens=False)),
    )
    write_rows(dropped_of(out), dropped)
    summary = CurateSummary(
        traces=data_file("traces", traces, len(rows) + len(dropped)),
        rows=data_file("rows", out, write_rows(out, rows)),
        dropped=dict(Counter(entry.reason for entry in dropped).most_common()),
        environment=environment(),
    )
    summary.save(summary_of(out))
    progress.note(f"kept {len(rows):,} of {summary.traces.rows:,} traces")
    return summary

"""The command with which people label items."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from flexjudge.cli.item_options import (
    AllowOutside,
    Ignored,
    LabelMeanings,
    ReferenceOption,
    Renamed,
    Rubric,
    file_options,
)
from flexjudge.cli.options import AllowUrls, Json, Profile, SetsOption, params_of, repeated_flags, workspace_here
from flexjudge.cli.output import Output, command, table
from flexjudge.errors import InputError

if TYPE_CHECKING:
    from flexjudge.params.sources import FileOptions
    from flexjudge.uses.labels.agreement import LabelReport
    from flexjudge.uses.labels.batch import LabelBatch

_MOST_LISTED = 20


def label(
    source: Annotated[
        str,
        Argument(
            metavar="FILE_OR_VERSION",
            help="Pairs or single responses, which need no labels. Or a version such as v3 that waits for labels.",
        ),
    ],
    out: Annotated[
        Path | None, Option(metavar="LABELS", help="The file that answers are added to, as .csv or .jsonl.")
    ] = None,
    annotator: Annotated[str | None, Option("--as", metavar="NAME", help="Who is labelling.")] = None,
    port: Annotated[
        int | None, Option(metavar="PORT", min=1, max=65535, show_default="a free one", help="The port to listen on.")
    ] = None,
    limit: Annotated[int | None, Option(min=1, show_default="all", help="How many items to label.")] = None,
    scale: Annotated[
        tuple[float, float] | None, Option(metavar="LOW HIGH", show_default="1 10", help="For single responses.")
    ] = None,
    pass_fail: Annotated[bool, Option("--pass-fail", help="Single responses pass or fail, with no score.")] = False,
    report: Annotated[
        bool, Option("--report", help="Open no page. Show progress, agreement, and where people differ.")
    ] = False,
    to_label_studio: Annotated[Path | None, Option(help="Open no page. Write the items as its JSON tasks.")] = None,
    from_label_studio: Annotated[Path | None, Option(help="Open no page. Add the answers of its export.")] = None,
    rubric: Rubric = None,
    reference: ReferenceOption = None,
    renamed: Renamed = None,
    ignored: Ignored = None,
    meanings: LabelMeanings = None,
    allow_outside: AllowOutside = False,
    allow_urls: AllowUrls = False,
    profile: Profile = None,
    sets: SetsOption = None,
    as_json: Json = False,
) -> None:
    """Label a random sample of a file, or a version's disputes, in your browser. Run it again to go on."""
    with command(as_json) as output:
        if [annotator is not None, report, to_label_studio is not None, from_label_studio is not None].count(True) != 1:
            raise InputError(
                "Give --as NAME to open the page, or else one of --report, --to-label-studio and --from-label-studio."
            )
        if meanings and not from_label_studio:
            raise InputError("--label says what the choices in an export mean, so it needs --from-label-studio.")
        from flexjudge.params import references

        if isinstance(references.parse(source), references.RegisteredVersion):
            if any((out, scale, pass_fail, rubric, reference, renamed, ignored, allow_outside, allow_urls)):
                raise InputError(
                    f"The pool of {source} says how its items are read and where labels go. "
                    "Leave out --out and the options for a file."
                )
            batch = _batch_of_version(output, source, limit, profile, sets or [])
        else:
            if profile or sets:
                raise InputError(f"--profile and --set are for a version such as v3, and {source} is read as a file.")
            options = file_options(renamed, ignored, allow_outside, allow_urls)
            batch = _batch_of_file(Path(source), out, options, limit, scale, pass_fail, rubric, reference)
        from flexjudge.uses.labels import label_studio
        from flexjudge.uses.labels.agreement import label_report

        if to_label_studio:
            written = label_studio.write_tasks(batch, to_label_studio)
            said = f"Wrote {written.items:,} tasks to {written.tasks}, and their interface to {written.interface}"
            output.result(written, lambda: output.line(said))
        if from_label_studio:
            added = label_studio.read_export(
                batch, from_label_studio, file_options(None, meanings=meanings).as_columns()
            )
            output.note(f"Added {added:,} answers to {batch.labels}")
        if annotator is not None:
            from flexjudge.labelling.run import serve_page

            say = output.note if as_json else output.line
            serve_page(batch, annotator, port, lambda address: say(f"Open {address} to label. Ctrl-C stops."))
        found = label_report(batch)
        output.result(found, lambda: _show(output, found))


def _batch_of_version(
    output: Output, model: str, limit: int | None, profile: str | None, sets: list[str]
) -> "LabelBatch":
    from flexjudge.cli.views import next_command
    from flexjudge.records.advice import NextStep
    from flexjudge.release.disputes import disputes_to_label
    from flexjudge.release.opening import open_registry
    from flexjudge.uses.labels.batch import LabelBatch

    registry = open_registry(workspace_here(), params_of(profile, sets).registry.name)
    version = registry.find(model)
    found = disputes_to_label(registry, version)
    output.note(f"The pool {found.pool} has {len(found.items):,} disputes to label. Answers go to {found.labels}.")
    again = NextStep(words=["gate", f"v{version.number}"])
    return LabelBatch(found.items[:limit], found.labels, next_command(again, repeated_flags(profile, sets), sets))


def _batch_of_file(
    path: Path,
    out: Path | None,
    options: "FileOptions",
    limit: int | None,
    scale: tuple[float, float] | None,
    pass_fail: bool,
    rubric: str | None,
    reference: str | None,
) -> "LabelBatch":
    from flexjudge.judge.prompts import TEN
    from flexjudge.uses.labels.batch import LabelBatch
    from flexjudge.uses.labels.files import items_file, review_command, sample_of
    from flexjudge.uses.labels.purpose import waiting_command

    if out is None:
        raise InputError("Name the file of labels, as in --out labels.csv.")
    if out.resolve() in (path.resolve(), items_file(path).resolve()):
        raise InputError(f"{out} holds the items. Labels go in a file of their own, as in --out labels.csv.")
    if scale and pass_fail:
        raise InputError("Give --scale or --pass-fail, and not both.")
    path = items_file(path)
    items = [item.guided(rubric, reference) for item in sample_of(workspace_here(), path, options, limit)]
    then = waiting_command(path, out) or review_command(out, path, options, rubric, reference)
    batch = LabelBatch(items, out, then, scale or TEN, pass_fail)
    if batch.has_pairs and (scale or pass_fail):
        raise InputError(f"{path} has pairs. --scale and --pass-fail are for a file with one column named response.")
    return batch


def _show(output: Output, found: "LabelReport") -> None:
    output.line(f"{found.counts}.")
    for two in found.agreement:
        output.line(f"  {two}")
    if found.disagreements:
        rows = [(each.id, each.votes, each.outcome) for each in found.disagreements[:_MOST_LISTED]]
        output.out.print(table(["People differ on", "Answers", "Label"], rows))
    if len(found.disagreements) > _MOST_LISTED:
        output.line(f"--report --json lists all {len(found.disagreements):,}.")
    output.line(f"Next: {found.next}")

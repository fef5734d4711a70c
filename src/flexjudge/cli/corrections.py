"""Commands that look back at a decision, and take an item out of the records."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from flexjudge.cli.options import Json, Profile, SetsOption, VersionArgument, params_of, workspace_here
from flexjudge.cli.output import Output, command
from flexjudge.cli.release import DryRun

if TYPE_CHECKING:
    from flexjudge.release.erasing import ErasureResult

_IDS_SHOWN = 8


def report(
    model: VersionArgument,
    out: Annotated[
        Path | None, Option(help="The page to write.", show_default="NAME-vN.html in the home's reports/")
    ] = None,
    profile: Profile = None,
    sets: SetsOption = None,
    as_json: Json = False,
) -> None:
    """Write the page of a version's latest decision, with every mistake and its media. It needs only the store."""
    with command(as_json) as output:
        params = params_of(profile, sets)
        from flexjudge.cli.views import show_decision
        from flexjudge.release.opening import open_registry
        from flexjudge.release.reporting import write_full_report

        workspace = workspace_here()
        with workspace.lock():
            made = write_full_report(open_registry(workspace, params.registry.name), model, out)

        def show() -> None:
            show_decision(output, made.decision)
            output.line(f"\nWrote {made.report}, with {sum(made.mistakes.values()):,} mistakes.")

        output.result(made, show)


def erase(
    item: Annotated[
        str, Argument(metavar="ID", help="The item's id, in a suite, the training prompts or recorded traffic.")
    ],
    reason: Annotated[str, Option(metavar="TEXT", help="Why. It is recorded for good, with who did it.")],
    dry_run: DryRun = False,
    profile: Profile = None,
    sets: SetsOption = None,
    as_json: Json = False,
) -> None:
    """Remove an item's text, media and replies from the store, the caches, the reports and MLflow, on the record."""
    with command(as_json) as output:
        # An erasure is of the whole store, so the profile is only checked.
        params_of(profile, sets)
        from flexjudge.release import erasing

        made = erasing.erase(workspace_here(), item, reason, dry_run)
        output.result(made, lambda: _show_erasure(output, made))


def _show_erasure(output: Output, made: "ErasureResult") -> None:
    places = [*(f"the suite {suite}" for suite in made.suites), *(["the training prompts"] * made.was_prompt)]
    places += ["the recorded traffic"] * bool(made.recorded_as)
    verb = "Dry run: nothing was changed. It would erase" if made.dry_run else "Erased"
    output.line(f"{verb} {made.item}{' of ' * bool(places)}{' and '.join(places)}.", "bold")
    output.line(f"  files of evidence and lineage: {made.files:,}")
    output.line(f"  cached replies: {made.replies:,}")
    if made.recorded_as:
        output.line(
            f"  recorded requests: {made.requests:,}, which files of traffic have as {_listed(made.recorded_as)}"
        )
    if made.unattributed_replies:
        output.line(f"  cached replies that name no item, and may have been about it: {made.unattributed_replies:,}")
    for use in made.trained_on:
        output.line(f"Trained on it: {use.name} v{use.version}{' (champion)' * use.champion}: {use.how}", "yellow")
    if not made.trained_on:
        output.line("No version was trained on it.")
    if made.same_media:
        output.line(f"These show its media too, and lose their thumbnails: {_listed(made.same_media)}.", "yellow")
    if made.same_content:
        output.line(f"These are copies of it under other ids. Erase them too: {_listed(made.same_content)}.", "yellow")
    output.line("Not reached:")
    for place in made.not_reached:
        output.line(f"  {place}")


def _listed(ids: list[str]) -> str:
    more = len(ids) - _IDS_SHOWN
    return ", ".join(ids[:_IDS_SHOWN]) + (f" and {more:,} more, which --json lists" if more > 0 else "")

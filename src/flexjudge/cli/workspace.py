"""Commands that make and tidy a workspace."""

import shlex
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from flexjudge.cli.options import Json, Profile, SetsOption, params_of, workspace_here
from flexjudge.cli.output import command, table


def init(folder: Annotated[Path, Argument(help="Where to write it.")], as_json: Json = False) -> None:
    """Write a workspace: params/, dvc.yaml and folders for data. Existing files are kept."""
    with command(as_json) as output:
        from flexjudge.workspace import create

        written = create.init(folder)
        text = f"Wrote {len(written)} files. Next: cd {shlex.quote(str(folder))} && flexjudge run"
        output.result({"workspace": str(folder), "written": written}, lambda: output.line(text))


def disk(
    clean: Annotated[
        bool, Option("--clean", help="Remove what can be made again, and unreferenced checkpoints.")
    ] = False,
    free: Annotated[
        list[str] | None,
        Option(metavar="VERSION", help="Remove the checkpoint of a version that was never released. Its records stay."),
    ] = None,
    profile: Profile = None,
    sets: SetsOption = None,
    as_json: Json = False,
) -> None:
    """Show what takes disk space. A released checkpoint is never removed, and a registered one only by --free."""
    with command(as_json) as output:
        params = params_of(profile, sets)
        from rich.filesize import decimal

        from flexjudge.release.followers.mlflow.mirror import following
        from flexjudge.release.opening import open_registry
        from flexjudge.workspace import disk as stage

        registry = open_registry(workspace_here(), params.registry.name)
        with following(registry) if free else nullcontext():
            found = stage.disk(registry, clean, free or ())
        rows = [
            [use.what, "removed" if use.removed else "removable" if use.removable else "kept", decimal(use.bytes)]
            for use in found
        ]
        output.result({"usage": found}, lambda: output.out.print(table(["what", "", "size"], rows, numbers_from=2)))

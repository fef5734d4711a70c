"""The command that serves a judge."""

import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from flexjudge.cli.options import Profile, Sets, params_of
from flexjudge.cli.output import command
from flexjudge.errors import InputError, RefusedError


def serve(
    model: Annotated[str, Argument(help="A version, @champion, or a checkpoint's folder.")] = "@champion",
    host: Annotated[str, Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option(min=1, max=65535)] = 8000,
    weights: Annotated[str | None, Option(metavar="DIGEST", help="Refuse a checkpoint with any other digest.")] = None,
    profile: Profile = None,
    sets: Sets = None,
) -> None:
    """Serve a verified checkpoint behind an OpenAI-compatible API."""
    with command(False) as output:
        params = params_of(profile, sets)
        from flexjudge.judge import names
        from flexjudge.params.judge import JUDGE_FILE, JudgeSettings
        from flexjudge.serving.server import server_command
        from flexjudge.store.bundles import sealed_digest

        if isinstance(names.parse(model), names.Registered):
            from flexjudge.registry.versions import Registry

            registry = Registry(params.registry.name)
            checkpoint = registry.checkpoint(registry.find(model))
            folder, digest = checkpoint.folder(), checkpoint.digest
        elif Path(model, JUDGE_FILE).exists():
            folder, digest = Path(model).absolute(), sealed_digest(Path(model))
        else:
            raise InputError(f"{model} is neither a version nor a folder that `flexjudge train` wrote.")
        if weights and weights != digest:
            raise RefusedError(f"{folder} has the digest {digest}, not {weights}.")
        words = server_command(folder, digest, JudgeSettings.load(folder / JUDGE_FILE), host, port)
        output.note(f"Starting {model} at http://{host}:{port}/v1")
        os.execv(words[0], words)

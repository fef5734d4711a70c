"""The command that serves a judge."""

from collections.abc import Sequence
from functools import partial
from typing import Annotated

from typer import Argument, Option

from flexjudge.cli.options import Profile, SetsOption, params_of, workspace_here
from flexjudge.cli.output import command
from flexjudge.errors import InputError
from flexjudge.judge.limits import QUEUE_PAIRS


def serve(
    model: Annotated[
        str, Argument(help="A version, a checkpoint's folder, or @champion, which it follows.")
    ] = "@champion",
    host: Annotated[str, Option(metavar="ADDRESS", help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option(metavar="PORT", min=1, max=65535, help="The port to listen on.")] = 8000,
    behind_gateway: Annotated[
        bool, Option("--behind-gateway", help="Something in front checks callers, so no token is needed off loopback.")
    ] = False,
    queue: Annotated[
        int,
        Option(
            metavar="PAIRS", min=1, max=4096, help="The work that may be waiting or under way, at two replies a pair."
        ),
    ] = QUEUE_PAIRS,
    record: Annotated[
        float | None,
        Option(
            metavar="SHARE", help="Keep this share of the requests in the store.", show_default="serving.record, or 0"
        ),
    ] = None,
    weights: Annotated[str | None, Option(metavar="DIGEST", help="Refuse a checkpoint with any other digest.")] = None,
    version: Annotated[
        int | None,
        Option(metavar="N", min=1, help="A folder's version number, for replies and metrics."),
    ] = None,
    settings: Annotated[
        str | None, Option(metavar="PACKED", help="As `promote` passes them, for a version with another's weights.")
    ] = None,
    proof: Annotated[
        str | None, Option(metavar="SIGNED", help="As `promote` passes it, to show that a folder was released.")
    ] = None,
    profile: Profile = None,
    sets: SetsOption = None,
) -> None:
    """Serve verdicts over HTTP, with the version's own settings. FLEXJUDGE_SERVE_TOKEN sets a bearer token."""
    with command(False):
        _refuse_own_settings(sets or ())
        if record is not None and not 0 <= record <= 1:
            raise InputError(f"--record {record:g}: give a share from 0 to 1, such as 0.05 for one request in 20.")
        params = params_of(profile, [*(sets or ()), *([] if record is None else [f"serving.record={record}"])])
        from flexjudge.records.releases import CHAMPION
        from flexjudge.registry.versions import Registry
        from flexjudge.server import address, run
        from flexjudge.server.served import find_served

        workspace, access = workspace_here(), address.Access(host, address.token(), behind_gateway)
        with address.bound(access, port) as listener:
            find = partial(find_served, workspace, model, params.registry.name, weights, version, settings, proof)
            followed = Registry(workspace, params.registry.name) if model.lower() == f"@{CHAMPION}" else None
            with run.recording(workspace, params.registry.name, params.serving) as recorder:
                run.serve(find, followed, listener, access, queue, params.evaluate.batch_size, recorder)


def _refuse_own_settings(sets: Sequence[str]) -> None:
    for override in sets:
        key = override.partition("=")[0].strip()
        if key.partition(".")[0].lower() in ("prompt", "judge"):
            raise InputError(
                f"--set {key}: a version is served with the settings that it was gated with. To serve others, make "
                f"a version that has them: `flexjudge import MODEL --set {key}=...`."
            )

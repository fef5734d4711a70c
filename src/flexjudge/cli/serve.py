"""The command that serves a judge."""

from typing import Annotated

from typer import Argument, Option

from flexjudge.cli.options import Profile, SetsOption, params_of, workspace_here
from flexjudge.cli.output import command
from flexjudge.judge.limits import QUEUE_ITEMS


def serve(
    model: Annotated[str, Argument(help="A version, @champion, or a checkpoint's folder.")] = "@champion",
    host: Annotated[str, Option(metavar="ADDRESS", help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option(metavar="PORT", min=1, max=65535, help="The port to listen on.")] = 8000,
    behind_gateway: Annotated[
        bool, Option("--behind-gateway", help="Something in front checks callers, so no token is needed off loopback.")
    ] = False,
    queue: Annotated[
        int, Option(metavar="ITEMS", min=1, max=4096, help="How many may be waiting or under way. More get a 429.")
    ] = QUEUE_ITEMS,
    weights: Annotated[str | None, Option(metavar="DIGEST", help="Refuse a checkpoint with any other digest.")] = None,
    version: Annotated[
        int | None,
        Option(metavar="N", min=1, help="A folder's version number, for replies and metrics."),
    ] = None,
    profile: Profile = None,
    sets: SetsOption = None,
) -> None:
    """Serve verdicts over HTTP, with the version's own settings. FLEXJUDGE_SERVE_TOKEN sets a bearer token."""
    with command(False):
        params = params_of(profile, sets)
        from flexjudge.server import address
        from flexjudge.server.served import find_served

        token = address.token()
        with address.bound(host, port, callers_are_checked=behind_gateway or token is not None) as listener:
            served = find_served(workspace_here(), model, params.registry.name, weights, version)
            from flexjudge.server import run

            run.serve(served, listener, token, queue, params.evaluate.batch_size)

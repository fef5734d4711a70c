"""Options that many commands share."""

import shlex
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

if TYPE_CHECKING:
    from flexjudge.params.profile import Params
    from flexjudge.store.workspace import Workspace


Profile = Annotated[
    str | None,
    Option(metavar="NAME_OR_FILE", show_default="FLEXJUDGE_PROFILE, or laptop", help="A profile in params/."),
]
SetsOption = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Override a dotted key of the profile.")
]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]
VersionArgument = Annotated[str, Argument(help="A version such as v3, or @champion.")]
ModelArgument = Annotated[str, Argument(help="A hub id, a folder, an endpoint URL, v3 or @champion.")]
Votes = Annotated[int, Option("--votes", "--samples", min=1, help="Judgments of each item in each order.")]
AllowUrls = Annotated[bool, Option("--allow-urls", help="Fetch media that the items name by URL.")]
Resume = Annotated[
    bool,
    Option("--resume", help="Reuse an endpoint's replies from an interrupted run, if its model is the same."),
]
Promote = Annotated[bool, Option("--promote", help="Promote the candidate if it passes.")]
Reason = Annotated[str | None, Option(metavar="TEXT", help="Why. It is recorded in the release log, with who did it.")]
Forecasting = Annotated[
    bool, Option("--dry-run", help="Show what is cached, what each model would be asked, and what each suite can show.")
]
DataRev = Annotated[str | None, Option(metavar="REV", help="Start from the DVC data of this git revision.")]
Sweeping = Annotated[
    str | None,
    Option(
        metavar="KEY=A,B,...",
        show_default="0.5, 1, 2 and 4 times curate.rows",
        help="The parameter to sweep, and its values.",
    ),
]


def params_of(profile: str | None, sets: list[str] | None) -> "Params":
    from flexjudge.params.load import load_params

    return load_params(profile, sets or ())


def workspace_here() -> "Workspace":
    from flexjudge.store.workspace import Workspace

    return Workspace.from_environment()


def repeated_flags(profile: str | None, sets: list[str] | None) -> str:
    """The options that a next command needs to reach the same model."""
    words = ["--profile", profile] if profile else []
    words += [word for value in sets or () if value.startswith(("registry.", "serving.")) for word in ("--set", value)]
    return f" {shlex.join(words)}".rstrip()

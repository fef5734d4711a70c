"""Options that many commands share."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

if TYPE_CHECKING:
    from flexjudge.params.profile import Params

DEFAULT_PROFILE = "laptop"

Profile = Annotated[
    str | None,
    Option(
        metavar="NAME_OR_FILE", envvar="FLEXJUDGE_PROFILE", show_default=DEFAULT_PROFILE, help="A profile in params/."
    ),
]
Sets = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="Override a dotted key of the profile.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]
Version = Annotated[str, Argument(help="A version such as v3, or @champion.")]


def params_of(profile: str | None, sets: list[str] | None) -> "Params":
    from flexjudge.params.load import load_params

    return load_params(profile or DEFAULT_PROFILE, sets or ())

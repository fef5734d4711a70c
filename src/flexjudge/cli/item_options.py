"""Options of the commands that read items."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from flexjudge.errors import InputError

if TYPE_CHECKING:
    from flexjudge.params.sources import FileOptions

Rubric = Annotated[str | None, Option(metavar="TEXT", help="What to judge by, where an item does not say.")]
ReferenceOption = Annotated[str | None, Option(metavar="TEXT", help="A known good answer, where an item has none.")]
Renamed = Annotated[
    list[str] | None, Option("--column", metavar="OURS=THEIRS", help="Read one of the file's columns as one of ours.")
]
Ignored = Annotated[list[str] | None, Option("--ignore-column", metavar="NAME", help="Leave a column of the file out.")]
AllowOutside = Annotated[
    bool, Option("--allow-outside-media", help="Use media that lies outside the file's folder and the workspace.")
]


def renamed_columns(words: list[str] | None) -> dict[str, str]:
    renamed: dict[str, str] = {}
    for word in words or ():
        ours, _, theirs = word.partition("=")
        if not (ours.strip() and theirs.strip()):
            raise InputError(f"--column {word}: expected OURS=THEIRS, as in question=prompt_text.")
        if renamed.setdefault(ours, theirs) != theirs:
            raise InputError(f"--column names both {renamed[ours]} and {theirs} as {ours}.")
    return renamed


def file_options(
    renamed: list[str] | None, ignored: list[str] | None, allow_outside: bool, allow_urls: bool = False
) -> "FileOptions":
    from flexjudge.params.sources import FileOptions

    return FileOptions(
        columns=renamed_columns(renamed),
        ignore_columns=tuple(ignored or ()),
        allow_outside_media=allow_outside,
        allow_urls=allow_urls,
    )

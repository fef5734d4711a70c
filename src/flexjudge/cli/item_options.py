"""Options of the commands that read items."""

from typing import TYPE_CHECKING, Annotated, NoReturn

from typer import Option

from flexjudge.errors import InputError

if TYPE_CHECKING:
    from flexjudge.cli.output import Output
    from flexjudge.judge.sending import SentPrompt
    from flexjudge.params.sources import FileOptions

Rubric = Annotated[str | None, Option(metavar="TEXT", help="What to judge by, where an item does not say.")]
ReferenceOption = Annotated[str | None, Option(metavar="TEXT", help="A reference answer, where an item has none.")]
Renamed = Annotated[
    list[str] | None,
    Option(
        "--column",
        metavar="OURS=THEIRS",
        help="Read one of the file's columns as one of ours. Dots reach inside one, and context may be given several.",
    ),
]
LabelMeanings = Annotated[
    list[str] | None, Option("--label", metavar="THEIRS=OURS", help="What one of the file's labels means, as in 1=a.")
]
Ignored = Annotated[list[str] | None, Option("--ignore-column", metavar="NAME", help="Leave a column of the file out.")]
Show = Annotated[
    int | None,
    Option("--show", min=1, metavar="N", help="Print what the judge would be sent for N items, and call nothing."),
]
AllowOutside = Annotated[
    bool, Option("--allow-outside-media", help="Use media that lies outside the file's folder and the workspace.")
]


def file_options(
    renamed: list[str] | None,
    ignored: list[str] | None = None,
    allow_outside: bool = False,
    allow_urls: bool = False,
    meanings: list[str] | None = None,
) -> "FileOptions":
    from flexjudge.params.sources import FileOptions

    return FileOptions(
        columns=_renamed_columns(renamed or []),
        labels=_label_meanings(meanings or []),
        ignore_columns=tuple(ignored or ()),
        allow_outside_media=allow_outside,
        allow_urls=allow_urls,
    )


def end_with_prompts(output: "Output", prompts: "list[SentPrompt]") -> NoReturn:
    def show() -> None:
        for prompt in prompts:
            place = f"{prompt.suite}, item {prompt.item}" if prompt.suite else f"item {prompt.item}"
            for message in prompt.messages:
                output.line(f"--- {place}, order {prompt.order}: {message.role}", "bold")
                output.line(message.content)

    output.result({"prompts": prompts}, show)


def _renamed_columns(words: list[str]) -> dict[str, str | tuple[str, ...]]:
    named: dict[str, dict[str, None]] = {}
    for word in words:
        ours, _, theirs = (part.strip() for part in word.partition("="))
        if not (ours and theirs):
            raise InputError(f"--column {word}: expected OURS=THEIRS, as in question=prompt_text.")
        names = named.setdefault(ours.lower(), {})
        names[theirs] = None
        if len(names) > 1 and ours.lower() != "context":
            raise InputError(f"--column names both {' and '.join(names)} as {ours}. Only context takes several.")
    return {ours: tuple(names) if len(names) > 1 else next(iter(names)) for ours, names in named.items()}


def _label_meanings(words: list[str]) -> dict[str, str]:
    meanings: dict[str, str] = {}
    for word in words:
        # The file's own label may hold the sign, as A=B does.
        theirs, _, ours = (part.strip() for part in word.rpartition("="))
        if not (ours and theirs):
            raise InputError(f"--label {word}: expected THEIRS=OURS, as in 1=a.")
        if meanings.setdefault(theirs, ours) != ours:
            raise InputError(f"--label says that {theirs} means both {meanings[theirs]} and {ours}.")
    return meanings

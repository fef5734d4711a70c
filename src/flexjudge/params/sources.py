"""Where a profile's items come from."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveInt, model_validator

from flexjudge.params.section import Section
from flexjudge.records.cells import as_name
from flexjudge.records.columns import Columns, plain_names

TaskName = Literal["pair", "pointwise", "four-way", "score", "ranking"]

GENERATED = "generated:"
IMAGE_FOLDER = "imagefolder:"


def _as_words(meanings: Any) -> Any:
    """YAML reads `1: a` as a number and `true: pass` as a truth value."""
    if not isinstance(meanings, dict):
        return meanings
    return {as_name(theirs): as_name(ours) for theirs, ours in meanings.items()}


class FileOptions(Section):
    """How a file of items is read."""

    columns: dict[str, str | tuple[str, ...]] = {}
    """The file's own name for each of our columns that it calls something else, with dots for a field inside a column.
    `context` takes a list of names."""
    # Left out at its default, so that profiles from before it existed keep their digests.
    labels: Annotated[dict[str, str], BeforeValidator(_as_words)] = Field(
        default={}, exclude_if=lambda given: not given
    )
    """Our label for each of the file's own, as in `{1: a, 2: b, 0: tie}`."""
    ignore_columns: tuple[str, ...] = ()
    """Columns to leave out, whatever they look like."""
    allow_urls: bool = False
    """Whether media that an item names by URL is fetched."""
    allow_outside_media: bool = False
    """Whether an item may name media outside the file's folder and the workspace."""

    @model_validator(mode="after")
    def _only_context_joins_columns(self) -> Self:
        for ours, theirs in self.columns.items():
            if not isinstance(theirs, str) and (not theirs or plain_names((ours,)) != ("context",)):
                raise ValueError(f"columns.{ours} must name one column. Only context takes several.")
        return self

    def as_columns(self) -> Columns:
        return Columns.of(self.columns, self.ignore_columns, self.labels)


class Source(FileOptions):
    """Where items come from."""

    source: str = Field(min_length=1)
    """A file, a name from `flexjudge suites`, `imagefolder:PATH`, or `generated:` with `everyday`, `descriptions`,
    `scenes`, `images`, `described-images`, `videos`, `described-videos` or `sounds`."""
    folder: str | None = None
    """Where a public data set's own files are. Without it they come from the hub."""
    revision: str | None = None
    """A public data set's branch, tag or commit on the hub."""
    limit: PositiveInt | None = None
    """How many items to generate, or to take from the top."""
    seed: NonNegativeInt = 0
    """For generated items, and for the draws from a folder of images."""
    licence: str | None = None
    """Shown on the model card."""
    rubric: str | None = None
    """What to judge by, for the items that have no rubric of their own."""
    reference: str | None = None
    """A reference answer, one that is known to be good, likewise."""

    @property
    def location(self) -> str:
        """The file or folder that is read, where the source has one."""
        if self.source.startswith(IMAGE_FOLDER):
            return str(Path(self.source.removeprefix(IMAGE_FOLDER)).expanduser())
        return self.folder or self.source


class PoolParams(Source):
    labels: str  # type: ignore[assignment]
    """The file of the labels given so far, which ends in `.csv` or `.jsonl`. It need not exist yet."""

    def as_columns(self) -> Columns:
        """Any labels that a pool's own rows have are not read."""
        return Columns.of(self.columns, self.ignore_columns)

    @model_validator(mode="after")
    def _labels_have_their_own_file(self) -> Self:
        if Path(self.labels).suffix.lower() not in (".csv", ".jsonl"):
            raise ValueError("labels must name a file that ends in .csv or .jsonl.")
        if Path(self.labels) == Path(self.source):
            raise ValueError("labels must be another file than source.")
        return self


class SuiteParams(Source):
    task: TaskName | None = None
    """By default, the one that the items' labels call for."""
    scale: tuple[float, float] | None = None
    """The lowest and the highest score."""
    needs_media: bool = False
    """The right answer cannot be told without the media, so the judge must do worse when it is withheld."""
    adversarial: bool = False
    """The items were picked because judges get them wrong, so an honest judge may score below chance."""

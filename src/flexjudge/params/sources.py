"""Where a profile's items come from."""

from typing import Literal

from pydantic import Field, NonNegativeInt, PositiveInt

from flexjudge.params.section import Section

TaskName = Literal["pair", "pointwise", "four-way", "score", "ranking"]


class Source(Section):
    """Where items come from."""

    source: str = Field(min_length=1)
    """A file, a name from `flexjudge suites`, or `generated:` with `scenes`, `images`, `videos` or `sounds`."""
    folder: str | None = None
    """Where a public data set's own files are. Without it they come from the hub."""
    revision: str | None = None
    limit: PositiveInt | None = None
    """How many items to generate, or to take from the top."""
    seed: NonNegativeInt = 0
    licence: str | None = None
    """Shown on the model card."""
    allow_urls: bool = False
    """Whether media that an item names by URL is fetched."""


class SuiteParams(Source):
    task: TaskName | None = None
    """By default, the one that the items' labels call for."""
    scale: tuple[float, float] | None = None
    """The lowest and the highest score."""
    needs_media: bool = False
    """The right answer cannot be told without the media, so the judge must do worse when it is withheld."""
    adversarial: bool = False
    """The items were picked because judges get them wrong, so an honest judge may score below chance."""

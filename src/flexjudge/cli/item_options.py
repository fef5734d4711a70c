"""Options of the commands that read items."""

from typing import Annotated

from typer import Option

Rubric = Annotated[str | None, Option(metavar="TEXT", help="What to judge by, where an item does not say.")]
Reference = Annotated[str | None, Option(metavar="TEXT", help="A known good answer, where an item has none.")]

"""Another judge's own prompt."""

import re
from typing import Self

from pydantic import Field, model_validator

from flexjudge.params.section import Section, suggest

PLACES = ("question", "response_a", "response_b", "response", "context", "rubric", "reference")
OPTIONAL_PLACES = {"context", "rubric", "reference"}
PLACE = re.compile(r"\{\{\s*([A-Za-z_]\w*)\s*\}\}|\{([A-Za-z_]\w*)\}")
"""`{question}` or `{{ question }}`. Any other brace is text, so a template may show JSON."""


class SystemMessage(Section):
    """A profile names a file, as for a template. Its text is sent as it is."""

    text: str = Field(min_length=1)


class Template(Section):
    """A profile names a file. Settings hold its text, so that a version does not change when the file does."""

    text: str

    @property
    def places(self) -> set[str]:
        return {found[1] or found[2] for found in PLACE.finditer(self.text)}

    @property
    def responses(self) -> int:
        """How many it shows."""
        return 1 if "response" in self.places else 2

    @model_validator(mode="after")
    def _shows_the_item(self) -> Self:
        if unknown := self.places - set(PLACES):
            raise ValueError(f"nothing fills {{{min(unknown)}}}. {suggest(min(unknown), list(PLACES))}")
        shown = self.places - OPTIONAL_PLACES
        if shown not in ({"question", "response_a", "response_b"}, {"question", "response"}):
            raise ValueError("a template needs {question}, and either {response_a} and {response_b} or {response}.")
        return self


def require_template(system: SystemMessage | None, template: Template | None) -> None:
    if system and not template:
        raise ValueError("`system` needs a `template`, since our own prompt has its own system message.")

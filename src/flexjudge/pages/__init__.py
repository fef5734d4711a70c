"""HTML and Markdown pages. Whatever a template is given stays text."""

import re
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from flexjudge.records.decision import change, figure, points
from flexjudge.records.files import writing
from flexjudge.records.text import printable


def render(template: str, *, package: str = __name__, **values: Any) -> str:
    """`package` is the one whose folder `templates` holds it."""
    environment = _environment(package, html=template.endswith((".html", ".xml")))
    return printable(environment.get_template(template).render(values))


def write_page(path: Path, template: str, **values: Any) -> None:
    with writing(path) as file:
        file.write(render(template, **values).encode())


def _markdown_text(value: object) -> str:
    """One line with no markup, link or mention in it."""
    text = re.sub(r"[\\`*_\[\]<>|#~&$!]", r"\\\g<0>", " ".join(str(value).split()))
    return re.sub(r"@|:(?=//)|(?<=www)\.", "\\g<0>\u200b", text)


@cache
def _environment(package: str, html: bool) -> Environment:
    environment = Environment(
        loader=PackageLoader(package),
        autoescape=html,
        finalize=None if html else _markdown_text,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"figure": figure, "change": change, "points": points}
    return environment

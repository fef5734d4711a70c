"""Write the reference of commands, params and policy keys from the code: `python docs/generate.py`."""

import ast
import inspect
import json
import re
import types
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import JsonValue
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python
from typer.main import get_command

from flexjudge.cli import app
from flexjudge.cli.help import EXAMPLES, word_for
from flexjudge.params.policy import Policy
from flexjudge.params.profile import Params
from flexjudge.params.section import Section
from flexjudge.params.template import SystemMessage, Template

NOTICE = "<!-- Written by docs/generate.py from the code. Change the code, and run `python docs/generate.py`. -->"

COMMANDS = f"""{NOTICE}
# Commands

`flexjudge COMMAND --help` prints the same. [Environment and exit codes](environment.md) apply to all commands.
"""

PARAMS = f"""{NOTICE}
# Params

A *profile* is a YAML file with every setting of one retraining. To change a value for one command, give its dotted key:

```sh
flexjudge run --profile laptop --set train.learning_rate=1e-4 --set evaluate.suites.text=null
```

`--profile` takes a name in `params/` or a file. `null` removes a suite. An unknown key is an error with a suggestion.
The defaults below apply where a profile is silent, and the resolved values are stored with each version.
The gate's limits are in a [policy](policy.md).
"""

POLICY = f"""{NOTICE}
# Policy

A *policy* is the YAML file with the gate's limits, which a profile names under `gate.policy`. [The gate](gate.md)
explains how they are used. Margins are in the metric's own unit, so 0.03 is 3 points of accuracy.
"""

_WORDS = {bool: "true or false", int: "whole number", float: "number", str: "text", Any: "any", JsonValue: "any"}
_FILES = (Template, SystemMessage)
_BOUNDS = {"gt": "over", "ge": "at least", "lt": "under", "le": "at most"}


def pages() -> dict[str, str]:
    """By file name."""
    profile = _Tables()
    sections = [text for name, field in Params.model_fields.items() for text in profile.of(field.annotation, name)]
    return {
        "commands.md": COMMANDS + "".join(_commands()),
        "params.md": PARAMS + "".join(sections),
        "policy.md": POLICY + "".join(_Tables().of(Policy, "")),
    }


def _commands() -> Iterator[str]:
    commands: dict[str, Any] = vars(get_command(app))["commands"]
    yield _table(["Job", "Command", "What it does"], [_summary(name, command) for name, command in commands.items()])
    for name, command in commands.items():
        yield f"\n## {name}\n\n{_one_line(command.help)}\n\n```sh\nflexjudge {EXAMPLES[name]}\n```\n"
        yield _table(["Argument", "Default", "Meaning"], [_argument(param) for param in command.params])


def _summary(name: str, command: Any) -> list[str]:
    return [command.rich_help_panel, f"[`{name}`](#{name})", _one_line(command.help).partition(". ")[0].rstrip(".")]


def _argument(param: Any) -> list[str]:
    if param.param_type_name == "argument":
        usage = param.name.upper()
    else:
        value = "" if param.is_flag else param.metavar or word_for(str(param.display_type_rich(None)))
        usage = f"{', '.join(param.opts)} {value}".strip()
    return [f"`{usage}`", _default_of_argument(param), param.help or ""]


def _default_of_argument(param: Any) -> str:
    if param.required:
        return "required"
    if isinstance(param.show_default, str):
        return param.show_default
    return "" if param.default is None or param.default is False else f"`{param.default}`"


class _Tables:
    """One for each section. A kind of section that comes again points to its first table."""

    def __init__(self) -> None:
        self._first_at: dict[type[Section], str] = {}

    def of(self, annotation: Any, key: str) -> Iterator[str]:
        for kind, path in _sections_in(annotation, key):
            heading = f"\n## {path}\n" if path else ""
            if kind in self._first_at:
                yield f"{heading}\nAs [`{self._first_at[kind]}`](#{self._first_at[kind].replace('.', '').lower()}).\n"
                continue
            self._first_at[kind] = path
            rows = [_row(kind, name, field) for name, field in kind.model_fields.items()]
            yield heading + _table(["Key", "Value", "Default", "Meaning"], rows)
            for name, field in kind.model_fields.items():
                yield from self.of(field.annotation, f"{path}.{name}".lstrip("."))


def _sections_in(annotation: Any, key: str) -> Iterator[tuple[type[Section], str]]:
    if _is_section(annotation):
        yield annotation, key
    for part in get_args(annotation):
        yield from _sections_in(part, f"{key}.NAME" if get_origin(annotation) is dict else key)


def _is_section(annotation: Any) -> bool:
    return inspect.isclass(annotation) and issubclass(annotation, Section) and annotation not in _FILES


def _row(kind: type[Section], name: str, field: FieldInfo) -> list[str]:
    limits = [
        f"{word} {getattr(limit, bound):g}"
        for limit in field.metadata
        for bound, word in _BOUNDS.items()
        if hasattr(limit, bound)
    ]
    meaning = next((_docstrings(base)[name] for base in kind.__mro__ if name in _docstrings(base)), "")
    return [f"`{name}`", ", ".join([_in_words(field.annotation), *limits]), _default_of_key(field), meaning]


def _in_words(annotation: Any) -> str:
    origin, parts = get_origin(annotation), [part for part in get_args(annotation) if part is not types.NoneType]
    if origin is Annotated:
        return _in_words(parts[0])
    if origin in (Union, types.UnionType):
        return " or ".join(map(_in_words, parts))
    if origin is Literal:
        return ", ".join(f"`{part}`" for part in parts)
    if origin is dict:
        return f"by name: {_in_words(parts[1])}"
    if origin in (tuple, list):
        return f"list: {_in_words(parts[0])}"
    if annotation in _FILES:
        return "file"
    return "section" if _is_section(annotation) else _WORDS[annotation]


def _default_of_key(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    default = field.get_default(call_default_factory=True)
    if default is None or isinstance(default, Section):
        return ""
    value = to_jsonable_python(default)
    return f"`{value if value and isinstance(value, str) else json.dumps(value)}`"


@cache
def _docstrings(kind: type) -> dict[str, str]:
    """The text that follows each field in the class's own body."""
    if not issubclass(kind, Section):
        return {}
    (definition,) = ast.parse(inspect.getsource(kind)).body
    assert isinstance(definition, ast.ClassDef)
    found = {}
    for neighbours in pairwise(definition.body):
        match neighbours:
            case ast.AnnAssign(target=ast.Name(name)), ast.Expr(value=ast.Constant(str(text))):
                found[name] = _one_line(text)
    return found


def _table(header: list[str], rows: list[list[str]]) -> str:
    lines = [header, ["---"] * len(header), *([cell.replace("|", r"\|") for cell in row] for row in rows)]
    return "\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)


def _one_line(text: str) -> str:
    return re.sub(r"\s+", " ", text).strip()


if __name__ == "__main__":
    for file_name, page in pages().items():
        Path(__file__).with_name(file_name).write_text(page)

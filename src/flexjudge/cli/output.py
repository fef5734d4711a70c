"""Results go to standard output; progress, errors and whatever libraries print go to standard error."""

import json
import logging
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any, NoReturn

import typer
from rich.console import Console
from rich.table import Table
from rich.text import Text

from flexjudge import progress
from flexjudge.errors import FAILURES, explained, masked
from flexjudge.records.text import printable

# Piped output is not wrapped, so that a message stays on one line.
_PIPED_WIDTH = 240


def plain(text: object, style: str = "") -> Text:
    """Users' and models' text, with no markup and no terminal control codes."""
    return Text(printable(str(text)), style)


def table(columns: list[str], rows: Iterable[Iterable[object]], numbers_from: int = 99) -> Table:
    made = Table(box=None, pad_edge=False, header_style="bold")
    for index, column in enumerate(columns):
        made.add_column(plain(column), justify="right" if index >= numbers_from else "left", overflow="fold")
    for row in rows:
        made.add_row(*(cell if isinstance(cell, Text) else plain(cell) for cell in row))
    return made


class Output(logging.Handler):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json
        self.out, self.err = (
            Console(file=file, width=None if file.isatty() else _PIPED_WIDTH) for file in (sys.stdout, sys.stderr)
        )
        self.status = self.err.status("")

    def emit(self, record: logging.LogRecord) -> None:
        (self.tick if record.levelno <= logging.DEBUG else self.note)(record.getMessage())

    def tick(self, text: str) -> None:
        if self.err.is_terminal:
            self.status.update(plain(text))
            self.status.start()

    def note(self, text: str, style: str = "") -> None:
        self.err.print(plain(masked(text), style), soft_wrap=True)

    def line(self, text: object = "", style: str = "") -> None:
        self.out.print(plain(text, style), soft_wrap=True)

    def result(self, value: Any, show: Callable[[], object], exit_code: int = 0) -> NoReturn:
        """End the command: print `value` as JSON or call `show`."""
        from pydantic_core import to_jsonable_python

        self.status.stop()
        if self._as_json:
            print(json.dumps(to_jsonable_python(value), indent=2, allow_nan=False), file=self.out.file)
        else:
            show()
        raise typer.Exit(exit_code)


@contextmanager
def command(as_json: bool) -> Iterator[Output]:
    """Turn a failure that the user can act on into one message and its exit code."""
    output = Output(as_json)
    progress.listen(output)
    try:
        with redirect_stdout(sys.stderr):
            yield output
    except BrokenPipeError:
        raise
    except FAILURES as raised:
        error = explained(raised)
        output.status.stop()
        output.note(f"error: {error}", "red")
        output.result({"error": str(error), "exit_code": error.exit_code}, lambda: None, error.exit_code)
    finally:
        output.status.stop()
        progress.log.removeHandler(output)

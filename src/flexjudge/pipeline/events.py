"""Tasks report through lines on their standard output, which is the one channel that every KFP runner passes on."""

import json
import logging
import time
from typing import Literal

from flexjudge.records.base import Record

_MARK = "flexjudge-event "


class TaskEvent(Record):
    stage: str
    kind: Literal["start", "tick", "note", "result", "error", "done"]
    text: str = ""
    exit_code: int = 0

    def emit(self) -> None:
        # One write with its line break, or another thread's log line could come between the two.
        print(f"{_MARK}{json.dumps(self.model_dump(exclude_defaults=True))}\n", end="", flush=True)

    @classmethod
    def of_line(cls, line: str) -> "TaskEvent | None":
        line = line.strip()
        return cls.model_validate_json(line.removeprefix(_MARK)) if line.startswith(_MARK) else None


class EventHandler(logging.Handler):
    """Turns progress into events, with at most one tick a second."""

    def __init__(self, stage: str) -> None:
        super().__init__()
        self._stage, self._last_tick = stage, 0.0

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno > logging.DEBUG:
            TaskEvent(stage=self._stage, kind="note", text=record.getMessage()).emit()
        elif time.monotonic() - self._last_tick >= 1:
            self._last_tick = time.monotonic()
            TaskEvent(stage=self._stage, kind="tick", text=record.getMessage()).emit()

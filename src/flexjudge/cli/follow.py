"""Show a pipeline's progress, a line for each stage."""

import time
from collections.abc import Iterable, Sequence

from flexjudge.cli.output import Output
from flexjudge.kubeflow.events import Event

# In a log file, a tick now and then shows that a long stage is alive.
_SECONDS_BETWEEN_TICKS = 30


def follow(output: Output, events: Iterable[Event], stages: Sequence[str]) -> dict[str, str]:
    """Returns what each stage reported as its result."""
    results, waiting = {}, list(stages)
    started = ticked = time.monotonic()
    note = ""
    for event in events:
        label = f"{event.stage:<9}"
        match event.kind:
            case "start":
                # A task that KFP takes from its cache never starts.
                while event.stage in waiting:
                    if (stage := waiting.pop(0)) != event.stage:
                        output.note(f"{stage:<9}unchanged, so its earlier result is reused", "dim")
                started = ticked = time.monotonic()
                note = ""
                output.tick(label)
            case "tick" if not output.err.is_terminal and time.monotonic() - ticked > _SECONDS_BETWEEN_TICKS:
                ticked = time.monotonic()
                output.note(label + event.text)
            case "tick":
                output.tick(label + event.text)
            case "note":
                if note:
                    output.note(label + note)
                note = event.text
            case "result":
                results[event.stage] = event.text
            case "done":
                output.note(f"{label}{note or 'done'} ({time.monotonic() - started:.0f} s)")
    return results

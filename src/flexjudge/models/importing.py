"""Import torch and transformers with less work, where the process is our own and not a library user's."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

# Imported wherever they are installed: by transformers to train object detectors, and by accelerate for SageMaker.
_NEVER_USED = ("scipy", "boto3")

_is_own_process = False


def claim_process() -> None:
    global _is_own_process
    _is_own_process = True


@contextmanager
def lean_imports() -> Iterator[None]:
    """Afterwards every package can be imported again. Only transformers and accelerate go on thinking them absent."""
    if not _is_own_process or "transformers" in sys.modules:
        yield
        return
    hidden = [name for name in _NEVER_USED if name not in sys.modules]
    # None is how Python marks a module as one that cannot be found.
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    gc.disable()
    try:
        yield
    finally:
        # What the imports made lasts as long as the process, so no later collection need walk it.
        gc.freeze()
        gc.enable()
        for name in hidden:
            del sys.modules[name]

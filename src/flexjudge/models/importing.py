"""Import torch and transformers with less work, where the process is our own and not a library user's."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_is_own_process = False


def claim_process() -> None:
    global _is_own_process
    _is_own_process = True


@contextmanager
def lean_imports() -> Iterator[None]:
    if not _is_own_process or "transformers" in sys.modules:
        yield
        return
    gc.disable()
    try:
        if "scipy" not in sys.modules:
            _keep_scipy_from_transformers()
        yield
    finally:
        # What the imports made lasts as long as the process, so no later collection need walk it.
        gc.freeze()
        gc.enable()


def _keep_scipy_from_transformers() -> None:
    """It would import scipy's optimizers to train object detectors. It looks once, and others can still import them."""
    # None is how Python marks a module as one that cannot be found.
    sys.modules["scipy"] = None  # type: ignore[assignment]
    try:
        from transformers.utils import is_scipy_available

        is_scipy_available()
    finally:
        del sys.modules["scipy"]

"""Python's garbage collector, set for a process that imports torch or MLflow."""

import atexit
import gc


def tune_gc() -> None:
    """By default it walks those packages' objects over and over, which adds half to the time to start and to exit."""
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)

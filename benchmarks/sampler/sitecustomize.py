"""Loaded into each process of `benchmarks.first_run`, to add up the time in which its main thread runs a model."""

import atexit
import os
import sys
import threading
import time
from pathlib import Path

COMPUTING = {"LocalBackend.generate", "LocalBackend.log_probabilities", "Trainer._inner_training_loop"}
seconds = 0.0


def sample():
    global seconds
    while True:
        start = time.perf_counter()
        time.sleep(0.1)
        frame = sys._current_frames()[threading.main_thread().ident]
        while frame and frame.f_code.co_qualname not in COMPUTING:
            frame = frame.f_back
        seconds += time.perf_counter() - start if frame else 0


threading.Thread(target=sample, daemon=True).start()
atexit.register(lambda: Path(os.environ["MODEL_SECONDS"], str(os.getpid())).write_text(str(seconds)))

"""Compile every pipeline: `python -m pipelines [FOLDER]`."""

import sys
from pathlib import Path

from kfp import compiler

from pipelines.retrain import retrain

folder = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent / "compiled"
for name, pipeline in {"retrain": retrain}.items():
    compiler.Compiler().compile(pipeline, str(folder / f"{name}.yaml"))

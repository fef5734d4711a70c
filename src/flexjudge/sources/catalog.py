"""Every public data set that flexjudge can read. A module in `benchmarks/` adds its own."""

import importlib
import pkgutil
from functools import cache

from flexjudge.sources import benchmarks
from flexjudge.sources.benchmark import Benchmark


@cache
def catalog() -> dict[str, Benchmark]:
    modules = (
        importlib.import_module(f"{benchmarks.__name__}.{found.name}")
        for found in pkgutil.iter_modules(benchmarks.__path__)
    )
    return {benchmark.name: benchmark for module in modules for benchmark in module.BENCHMARKS}

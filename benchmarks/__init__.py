"""Each module measures figures that the docs quote: `python -m benchmarks.NAME`."""

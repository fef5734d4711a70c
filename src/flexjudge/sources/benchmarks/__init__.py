"""One module for each public data set: a reader of its own layout, and its declaration in `BENCHMARKS`."""

"""Measure a judge on suites and probes."""

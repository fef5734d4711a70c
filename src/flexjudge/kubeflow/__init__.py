"""Run a compiled pipeline, and what its tasks have in common."""

"""Plan a run, forecast it, and what its tasks have in common."""

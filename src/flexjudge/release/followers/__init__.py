"""MLflow and KServe follow the release log, by steps that are safe to repeat."""

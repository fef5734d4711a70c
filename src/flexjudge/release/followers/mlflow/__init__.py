"""MLflow shows the store to people, and witnesses the heads of its logs."""

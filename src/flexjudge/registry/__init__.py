"""Versions in MLflow, their files in the store, and the release log that says which one is the champion."""

"""Keep an InferenceService in line with the release log."""

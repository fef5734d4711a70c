"""Stored checkpoints name `flexjudge.serving.pyfunc`, so that module stays here."""

"""Serve a checkpoint: on KServe, on this machine, or as an MLflow model."""


def served_name(weights: str) -> str:
    """A model name that only these weights answer to, so a reply proves which revision gave it."""
    return f"flexjudge-{weights[:12]}"

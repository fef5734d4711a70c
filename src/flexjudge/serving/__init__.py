"""Put a checkpoint to work: on KServe, in a caller's process, through a verdict server, or as an MLflow model."""

OWNER = "flexjudge"
"""What a verdict server calls itself, and a model name that it always answers to."""


def served_name(weights: str) -> str:
    """A model name that only these weights answer to, so a reply proves which revision gave it."""
    return f"flexjudge-{weights[:12]}"

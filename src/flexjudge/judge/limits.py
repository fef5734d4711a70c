"""What a verdict server takes. Its client knows these too, and splits its work to fit."""

BODY_BYTES = 32 * 2**20
BATCH_ITEMS = 64
TEXT_CHARACTERS = 200_000
MEDIA_PER_ITEM = 16
IMAGE_PIXELS = 50_000_000
VOTES = 16
REPLIES_PER_ITEM = 1000
"""Only a ranking by pairs can come near it."""

QUEUE_PAIRS = 128
"""By default the queue holds the replies of this many pairs."""
QUEUE_BYTES = 8 * BODY_BYTES
UPLOAD_SECONDS = 60


OWNER = "flexjudge"
"""What a verdict server calls itself, and a model name that it always answers to."""

PROXIED_AUTHORIZATION = "X-Flexjudge-Authorization"
"""Stands for `Authorization` through the Kubernetes API server's proxy, which takes that header for itself."""


def served_name(weights: str) -> str:
    """A model name that only these weights answer to, so a reply proves which revision gave it."""
    return f"flexjudge-{weights[:12]}"

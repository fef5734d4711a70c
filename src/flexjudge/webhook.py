"""Tell FLEXJUDGE_WEBHOOK of something, in a post that a chat service can show as it is."""

import json
import os
from http.client import HTTPException
from urllib.request import Request, urlopen

from flexjudge import progress


def post(text: str, details: dict[str, object]) -> bool:
    """Whether it was delivered. Give only our own words, since a chat service reads markup in them."""
    webhook = os.environ.get("FLEXJUDGE_WEBHOOK", "")
    if not webhook.startswith(("https://", "http://")):
        return False
    body = json.dumps({"text": text, **details}).encode()
    try:
        urlopen(Request(webhook, body, {"Content-Type": "application/json"}), timeout=10).close()
    except (OSError, ValueError, HTTPException) as error:
        # The URL is the secret, so neither it nor a message that may quote it is shown.
        progress.note(f"the webhook could not be reached ({type(error).__name__})")
        return False
    return True

"""A pipeline's exit handler."""

import json
import os
from urllib.request import Request, urlopen

from flexjudge import progress
from flexjudge.records.environment import kfp_run


def finish(state: str) -> None:
    """Close the MLflow runs that a killed task left open, and post the outcome to FLEXJUDGE_WEBHOOK."""
    webhook, run = os.environ.get("FLEXJUDGE_WEBHOOK", ""), kfp_run()
    if not run or (state in ("SUCCEEDED", "COMPLETE") and not webhook):
        return
    from flexjudge.registry.runs import close_runs

    decision = close_runs(run)
    if not webhook.startswith(("https://", "http://")):
        return
    # Only our own words go out, so that a chat service has no user's text to read as markup.
    text = f"flexjudge run {run} ended as {state}." + (f" The gate's decision: {decision}." if decision else "")
    body = json.dumps({"text": text, "run": run, "state": state, "decision": decision}).encode()
    try:
        urlopen(Request(webhook, body, {"Content-Type": "application/json"}), timeout=10).close()
    except (OSError, ValueError) as error:
        # The URL is the secret, so neither it nor a message that may quote it is shown.
        progress.note(f"the webhook could not be reached ({type(error).__name__})")

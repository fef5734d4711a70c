"""A pipeline's exit handler."""

import json
import os
from urllib.request import Request, urlopen

from flexjudge import progress
from flexjudge.pipeline.outcome import Ending, ending_of
from flexjudge.store.workspace import Workspace


def finish(workspace: Workspace, promotes: bool) -> None:
    """Post the outcome to FLEXJUDGE_WEBHOOK, and close the MLflow runs that a killed task left open."""
    if not (run := workspace.kfp_run):
        return
    ending = ending_of(workspace, run, promotes)
    _post(run, ending)
    if ending.outcome == "crashed":
        from flexjudge.registry.runs import close_runs

        close_runs(workspace, run)


def _post(run: str, ending: Ending) -> None:
    webhook = os.environ.get("FLEXJUDGE_WEBHOOK", "")
    if not webhook.startswith(("https://", "http://")):
        return
    # Only our own words go out, so that a chat service has no user's text to read as markup.
    text = f"flexjudge run {run} {'was blocked' if ending.outcome == 'blocked' else ending.outcome}."
    if ending.decision:
        text += f" The gate's decision on v{ending.version}: {ending.decision}."
    body = json.dumps({"text": text, "run": run, "state": ending.state, **ending.model_dump()}).encode()
    try:
        urlopen(Request(webhook, body, {"Content-Type": "application/json"}), timeout=10).close()
    except (OSError, ValueError) as error:
        # The URL is the secret, so neither it nor a message that may quote it is shown.
        progress.note(f"the webhook could not be reached ({type(error).__name__})")

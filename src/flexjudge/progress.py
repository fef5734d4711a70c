"""How stages report progress. The command line and the pipeline each attach their own handler."""

import logging

log = logging.getLogger("flexjudge")


def note(text: str) -> None:
    """Report something that should stay on the screen."""
    log.info(text)


def tick(what: str, done: int, total: int) -> None:
    """Report a count that the next one replaces."""
    log.debug(f"{what} {done}/{total}")


def listen(handler: logging.Handler) -> None:
    """Send all progress to `handler`, and nowhere else."""
    log.handlers = [handler]
    log.setLevel(logging.DEBUG)
    log.propagate = False

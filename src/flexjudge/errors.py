"""Failures that a user can act on. Each kind has its exit code."""

import re


class FlexjudgeError(Exception):
    """A stage could not finish. The message names the place, the cause and the way out."""

    exit_code = 1

    def __init__(self, message: str) -> None:
        # Libraries quote the URLs that they fail on, passwords included.
        super().__init__(re.sub(r"(?<=://)[^/\s]*@", "", message))


class ServiceError(FlexjudgeError):
    """A service could not be reached, or failed."""


class InputError(FlexjudgeError):
    """Bad input or usage."""

    exit_code = 2


class RefusedError(FlexjudgeError):
    """A digest, an approval or the champion does not match."""

    exit_code = 5


def missing_extra(error: ModuleNotFoundError) -> InputError:
    """Say what to install for a command that needs an optional package."""
    return InputError(
        f"This command needs the package {error.name}. Install flexjudge with the extra `all`, "
        "or a smaller one: `ops` for releases, `data` for endpoints, `train` for local models."
    )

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


FAILURES = (FlexjudgeError, ModuleNotFoundError, OSError)
"""What gets a message rather than a traceback."""


def explained(error: Exception) -> FlexjudgeError:
    if isinstance(error, ModuleNotFoundError):
        return InputError(f"This needs the package {error.name}. The README says which extra of flexjudge installs it.")
    return error if isinstance(error, FlexjudgeError) else FlexjudgeError(str(error))

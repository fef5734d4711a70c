"""What a request to an endpoint carries beside its prompt. All of it is stored, so none of it may be a secret."""

import re
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field, JsonValue

from flexjudge.params.section import Named
from flexjudge.records.base import flattened, quoted

_OWN_FIELDS = ("model", "messages", "n", "stream")
_SECRET_FIELD = re.compile(
    r"((api|access).?key|authorization|password|secret|(^|auth.?|access.?|api.?)token)$", re.IGNORECASE
)
_OWN_HEADERS = ("host", "content-length", "content-type", "transfer-encoding")


def _only_further_fields(body: dict[str, JsonValue]) -> dict[str, JsonValue]:
    for name in _OWN_FIELDS:
        if name in body:
            raise ValueError(f"{name} cannot be set here. A model is named as in URL#NAME, and gives one whole reply.")
    for name, value in flattened(body):
        if _SECRET_FIELD.search(name) and isinstance(value, str):
            raise ValueError(f"{quoted(name)} would be stored. Put a secret in FLEXJUDGE_API_KEY, or in `headers`.")
    return body


def _only_names(given: object) -> object:
    """A value that was given by mistake is not quoted."""
    names = [given] if isinstance(given, str) else given
    if not (isinstance(names, list | tuple) and all(re.fullmatch("[A-Za-z0-9_-]+", str(name)) for name in names)):
        raise ValueError("list only their names, as in [X-Team]. Its value comes from FLEXJUDGE_HEADER_X_TEAM.")
    folded = sorted({str(name).lower() for name in names})
    if own := [name for name in folded if name in _OWN_HEADERS]:
        raise ValueError(f"{own[0]} cannot be set here.")
    return folded


# These are left out at their defaults, so that settings from before they existed keep their digests.
ExtraBody = Annotated[
    dict[str, JsonValue], Named, AfterValidator(_only_further_fields), Field(exclude_if=lambda body: not body)
]
HeaderNames = Annotated[tuple[str, ...], BeforeValidator(_only_names), Field(exclude_if=lambda names: not names)]

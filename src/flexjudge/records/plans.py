"""What a pipeline's task is told to do. KFP's cache sees these strings, and not what a path holds."""

import json
from typing import Any

from flexjudge.records.base import Record


class Plan(Record):
    params: dict[str, Any] = {}
    """The sections that the stage reads."""
    inputs: str = ""
    """The digest of its data, its models and flexjudge's own code."""
    policy: dict[str, Any] = {}
    environment: dict[str, str] = {}
    """What only the submitter knows, such as the image's digest. Never a secret."""
    key: str = ""
    """For a stage that KFP caches: its name, and the digest of all that it and the stages before it depend on."""

    def with_environment(self, known: dict[str, str]) -> "Plan":
        return self.model_copy(update={"environment": self.environment | known})

    def argument(self) -> str:
        return as_argument(self.model_dump(exclude_defaults=True))


def as_argument(value: object) -> str:
    """One string. KFP turns the integers of a dict into floats, and it and Kubernetes expand `$`."""
    return json.dumps(value, sort_keys=True).replace("$", "\\u0024")

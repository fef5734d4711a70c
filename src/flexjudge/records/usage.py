"""What an endpoint says about the replies that it gave."""

from flexjudge.records.base import Record


class Usage(Record):
    """Of one reply, or of all those that a piece of work used, resumed ones included."""

    served_model: str | None = None
    """The name under which the endpoint answered, which is often more exact than the one that it was asked by."""
    prompt_tokens: int = 0
    completion_tokens: int = 0
    changed_parameters: dict[str, str | None] = {}
    """Each request field that the endpoint rejected, with the one that was sent instead, or None."""

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            served_model=self.served_model or other.served_model,
            prompt_tokens=self.prompt_tokens + other.prompt_tokens,
            completion_tokens=self.completion_tokens + other.completion_tokens,
            changed_parameters=self.changed_parameters | other.changed_parameters,
        )

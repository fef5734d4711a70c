"""Make vLLM's replies read as those of transformers do, in evaluation and in serving alike."""

import re
from dataclasses import replace
from itertools import accumulate

from flexjudge.models.backend import Reply, Request

AS_WRITTEN = {"skip_special_tokens": False, "spaces_between_special_tokens": False}
"""Options of a request. By default vLLM drops special tokens, which in some vocabularies the tags are."""

# transformers stops only between tokens, and signs in a row are mostly one token, as in `</answer><answer>`.
_END_OF_A_TAG = re.compile(r">(?![^\w\s])")


def up_to_its_verdict(reply: Reply, request: Request) -> Reply:
    """vLLM cannot be told to stop there. What a model adds might hold another verdict, or run to the limit."""
    start, tokens = request.prompt.start, reply.tokens
    end = _end_of_verdict(reply.text, request)
    if end is None:
        return replace(reply, text=reply.text.strip())
    # A character that spans several tokens is spelt otherwise in them, so the verdict is looked for again.
    if tokens and (last := _end_of_verdict(start + "".join(token.text for token in tokens), request)):
        begins = accumulate((len(token.text) for token in tokens), initial=len(start))
        tokens = tokens[: sum(begin < last for begin in begins)]
    return replace(reply, text=reply.text[:end].strip(), cut_off=False, tokens=tokens)


def _end_of_verdict(text: str, request: Request) -> int | None:
    ends = (tag.end() for tag in _END_OF_A_TAG.finditer(text) if tag.end() > len(request.prompt.start))
    return next((end for end in ends if request.is_complete(text[:end])), None)

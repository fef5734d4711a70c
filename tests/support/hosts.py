"""Hosted models on loopback, each with the habits that its real kind is known for. Each is a `reply` for `endpoint`."""

import json
import re
from contextlib import contextmanager
from urllib.parse import parse_qs, urlsplit

from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming

from tests.support.endpoint import http_server, merit


def error(status, message, **fields):
    return status, {"error": {"message": message, **fields}}


def openai(request):
    """Takes only the fields of OpenAI's own client."""
    if unknown := sorted(request.keys() - {"authorization", *CompletionCreateParamsNonStreaming.__annotations__}):
        said = f"Unrecognized request argument{'s' * (len(unknown) > 1)} supplied: {', '.join(unknown)}"
        return error(400, said, type="invalid_request_error", param=None)
    return merit(request)


def counting(context=None, strips=(), media_tokens=85):
    """Reports the tokens that it read: no more than its `context`, and none for the kinds of part that it `strips`."""

    def tokens(content):
        if isinstance(content, str):
            return len(re.findall(r"[A-Za-z]+|\d{1,3}|\S", content))
        kept = [part for part in content if part["type"] not in strips]
        return sum(tokens(part["text"]) if part["type"] == "text" else media_tokens for part in kept)

    def reply(request):
        read = sum(4 + tokens(message["content"]) for message in request["messages"])
        return with_usage(request, prompt_tokens=min(read, context or read))

    return reply


def with_usage(request, **usage):
    status, body = merit(request)
    return status, body | {"usage": usage}


@contextmanager
def azure(header, value):
    """Yields the address of the deployment `judge`. It wants an api-version and this header, and lists no models."""

    def respond(handler, body):
        url = urlsplit(handler.path)
        if url.path != "/openai/deployments/judge/chat/completions" or "api-version" not in parse_qs(url.query):
            return error(404, "Resource not found", code="404")
        if {name: handler.headers[name] for name in ("api-key", "Authorization") if name in handler.headers} != {
            header: value
        }:
            return error(401, "Access denied due to invalid subscription key or wrong API endpoint.", code="401")
        return openai(json.loads(body))

    with http_server(respond) as url:
        yield f"{url}/openai/deployments/judge"

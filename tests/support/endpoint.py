"""An OpenAI-compatible server on loopback, whose replies a test chooses."""

import json
import re
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

from openai.types.chat import ChatCompletion


def completion(*texts, finish="stop", model="judge"):
    """A reply that the real client's own type accepts."""
    choices = [
        {"index": n, "finish_reason": finish, "message": {"role": "assistant", "content": text}}
        for n, text in enumerate(texts)
    ]
    return 200, ChatCompletion(id="1", created=0, model=model, object="chat.completion", choices=choices).model_dump()


@contextmanager
def http_server(respond):
    """`respond(handler, body)` gives a status and bytes or a JSON value, and may add headers. None drops the line."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def answer(self):
            given = respond(self, self.rfile.read(int(self.headers.get("Content-Length", 0))))
            if given is None:
                self.close_connection = True
                return
            data = given[1] if isinstance(given[1], bytes) else json.dumps(given[1], default=str).encode()
            self.send_response(given[0])
            self.send_header("Content-Length", str(len(data)))
            headers = given[2] if len(given) > 2 else {"retry-after-ms": "1"}
            for name, value in ({"content-type": "application/json"} | headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(data)

        do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = answer

        def log_message(self, *_):
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 128

    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@contextmanager
def endpoint(reply, models=("judge",)):
    """Yields the API's base URL. `reply(request)` answers a chat request, which also holds its `authorization`."""

    def respond(handler, body):
        if handler.command == "GET":
            return 200, {"object": "list", "data": [{"id": name, "object": "model"} for name in models]}
        return reply(json.loads(body) | {"authorization": handler.headers["Authorization"]})

    with http_server(respond) as url:
        yield f"{url}/v1"


def text_of(request):
    content = request["messages"][-1]["content"]
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)


def merit(request):
    """A judge whose score for each response is the number in it."""
    found = re.findall(r"worth (\d+)", str(request["messages"]))
    return completion("<think>Counted.</think>" + "".join(f"<answer>{value}</answer>" for value in found))


def by_rules(rules):
    """A `reply` that answers by the first rule whose `when` fits: `prompt`, `has`, `role`, or a `first_` limit."""
    numbers, times = count(1), []

    def reply(request):
        number = next(numbers)
        times.append(time.monotonic())
        fits = {
            "prompt": lambda pattern: re.search(pattern, text_of(request)),
            "has": lambda field: field in request,
            "role": lambda role: any(message["role"] == role for message in request["messages"]),
            "first_requests": lambda limit: number <= limit,
            "first_seconds": lambda limit: time.monotonic() - times[0] < limit,
        }
        rule = next(rule for rule in rules if all(fits[key](value) for key, value in rule.get("when", {}).items()))
        time.sleep(rule.get("delay", 0))
        body = rule["body"]
        return rule["status"], body.encode() if isinstance(body, str) else body, rule["headers"]

    return reply

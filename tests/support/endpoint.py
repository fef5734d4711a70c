"""An OpenAI-compatible server on loopback, whose replies a test chooses."""

import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from openai.types.chat import ChatCompletion


def completion(*texts, finish="stop"):
    """A reply that the real client's own type accepts."""
    choices = [
        {"index": n, "finish_reason": finish, "message": {"role": "assistant", "content": text}}
        for n, text in enumerate(texts)
    ]
    return 200, ChatCompletion(id="1", created=0, model="judge", object="chat.completion", choices=choices).model_dump()


@contextmanager
def http_server(respond):
    """`respond(handler, body)` gives a status and bytes or a JSON value, or None to drop the connection."""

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
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(data)))
            self.send_header("retry-after-ms", "1")
            self.end_headers()
            self.wfile.write(data)

        do_GET = do_POST = do_DELETE = answer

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

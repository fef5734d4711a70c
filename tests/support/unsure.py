"""A small judge that is wrong only where it is unsure, and a hosted one that is always right."""

import json
import re
from contextlib import contextmanager
from types import SimpleNamespace

from flexjudge.judge.parsing import write_reply
from flexjudge.models.backend import Reply
from tests.support.endpoint import completion, endpoint, text_of

TOKENS = 110


def pairs(count, name):
    """Seven in ten are `easy`. Each response says what it is worth."""
    rows = []
    for n in range(count):
        kind, label = "hard" if n % 10 < 3 else "easy", "ab"[n // 10 % 2]
        good, bad = f"worth 8 as {name}{n}good", f"worth 3 as {name}{n}bad"
        responses = dict(zip(("response_a", "response_b"), (good, bad) if label == "a" else (bad, good), strict=True))
        rows.append({"id": f"{name}-{n}", "slice": kind, "question": f"{kind} {name}{n}?", "label": label, **responses})
    return rows


def asked(row):
    return {name: row[name] for name in ("question", "response_a", "response_b")}


def worths(text):
    """A trick may take a response's worth away, which leaves it worthless."""
    responses = re.split(r"\n[A-C]: ", text)[1:] or re.findall(r"worth \d", text)
    return [int(found[1]) if (found := re.search(r"worth (\d)", response)) else 1 for response in responses]


class Unsure:
    """It leads by its checkpoint's `lead` on an easy question. On a hard one it leads by 1, mostly the wrong way."""

    calls = 0

    def __init__(self, folder, _):
        self._config = json.loads((folder / "config.json").read_text())

    def generate(self, requests):
        Unsure.calls += len(requests)
        return [self._reply(request) for request in requests]

    def _reply(self, request):
        question, lead = request.item.question, self._config.get("lead", 5)
        is_good = [worth > 5 for worth in worths(request.prompt.parts[-1])]
        if self._config["seed"] == 0:
            return Reply("The base has no verdict.")
        if question.startswith("hard") and not self._config.get("knows_all"):
            return Reply(write_reply("Hm.", *(str(5 + (good == question.endswith("0?"))) for good in is_good)))
        return Reply(write_reply("Plain.", *(str(3 + lead * good) for good in is_good)))


def use_unsure_judges(monkeypatch):
    for module in ("flexjudge.models.finding", "flexjudge.registry.models"):
        monkeypatch.setattr(f"{module}.in_process", lambda folder: lambda settings: Unsure(folder(), settings))


@contextmanager
def hosted_judge():
    """Yields its `url`, the questions that it was `asked`, and `is_down`, which a test may set."""
    state = SimpleNamespace(asked=[], is_down=False)

    def reply(request):
        if state.is_down:
            return 503, {"error": {"message": "down for maintenance"}}
        state.asked.append(text := text_of(request))
        status, body = completion(write_reply("Hosted.", *map(str, worths(text))))
        return status, body | {"usage": {"prompt_tokens": TOKENS - 10, "completion_tokens": 10, "total_tokens": TOKENS}}

    with endpoint(reply) as state.url:
        yield state

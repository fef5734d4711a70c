"""Stand in for a team that has a judge: write its files into this folder, then serve its judge on loopback.

The judge is a few rules, not a model. On about one question in ten, it takes whichever response comes first.
"""

import argparse
import json
import re
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from random import Random

THINGS = ("cup", "hat", "book", "kite", "lamp", "boat", "sock", "drum", "coin", "chair", "bag", "key")
COLORS = ("red", "blue", "green", "yellow", "purple", "black")
STATES = ("new", "old", "wet", "heavy", "broken", "missing")
PROMPT = (
    "{question}\nJudge by this: {rubric}\n[A] {response_a}\n[B] {response_b}\nExplain, then end with [[A]] or [[B]].\n"
)


def question_on(asked, other, color, rng):
    """One color is named. With two, a student this small learns which is whose in some trainings and not in others."""
    facts = rng.sample([f"the {asked} is {color}", f"the {other} is {rng.choice(STATES)}"], 2)
    return f"Here {facts[0]} and {facts[1]}. What color is the {asked}?"


def write_preferences(path, things, count):
    rng, rows = Random(0), {}
    while len(rows) < count:
        right, wrong = rng.sample(COLORS, 2)
        prompt = question_on(*rng.sample(things, 2), right, rng)
        rows[prompt] = {"prompt": prompt, "chosen": right, "rejected": wrong}
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text("".join(json.dumps(row) + "\n" for row in rows.values()))


def answer_to(question):
    asked = re.search(r"What color is the (\w+)", question)[1]
    return re.search(rf"the {asked} is (\w+)", question)[1]


def judge(prompt):
    if "[[A]] or [[B]]" not in prompt:
        return "I only compare two responses."
    question = prompt.splitlines()[0]
    responses = re.search(r"\[A\] (.*?)\n\[B\] (.*)\nExplain", prompt, re.DOTALL).groups()
    first, second = (re.sub(r"^The \w+ is (\w+)\.$", r"\1", response) for response in responses)
    answer = first if zlib.crc32(question.encode()) % 10 == 0 else answer_to(question)
    marks = ("yes", "no") if first == answer else ("no", "yes")
    return f"It is {answer}. A gives {first}: {marks[0]}. B gives {second}: {marks[1]}.\n[[{'AB'[first != answer]}]]"


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        message = {"role": "assistant", "content": judge(request["messages"][-1]["content"])}
        choices = [{"index": 0, "finish_reason": "stop", "message": message}]
        body = json.dumps({"model": "team-judge", "choices": choices}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=8111)
    port = parser.parse_args().port
    write_preferences("data/train/preferences.jsonl", THINGS[:8], 300)
    write_preferences("data/suites/preferences.jsonl", THINGS[8:], 64)
    Path("their-prompt.txt").write_text(PROMPT)
    print(f"Wrote data/ and their-prompt.txt. Serving http://127.0.0.1:{port}/v1#team-judge", flush=True)
    ThreadingHTTPServer(("127.0.0.1", port), Handler).serve_forever()

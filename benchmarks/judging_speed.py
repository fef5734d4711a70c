"""Judging with 2 orders and 4 votes, beside batched `transformers` generation and inspect_ai.

Give it a workspace in which `flexjudge run` has made the laptop judge. Each item has an image of its own.
`--inspect`, after the workspace, adds inspect_ai, which is installed apart and takes minutes.
"""

import os
import shutil
import sys
import tempfile
import time
from itertools import islice
from pathlib import Path

from benchmarks.measure import FLEXJUDGE, measured
from flexjudge.judge.parsing import parse_pair
from flexjudge.judge.tasks import Task
from flexjudge.models.endpoint.messages import ChatWriter
from flexjudge.models.finding import local_model
from flexjudge.models.transformers import LocalBackend
from flexjudge.records.items import Item
from flexjudge.registry.versions import Registry
from flexjudge.sources.synthetic import generate
from flexjudge.store.workspace import Workspace
from tests.support.commands import write_lines
from tests.support.services import answers, eventually, free_port, running

ITEMS, VOTES, BATCH, TEMPERATURE = 4, 4, 32, 0.6
INSPECT = "inspect-ai==0.3.299"


def judged(folder, settings, requests, share):
    """The seconds after loading, and the verdicts."""
    backend = LocalBackend(folder, settings, share)
    start = time.perf_counter()
    replies = [reply for n in range(0, len(requests), BATCH) for reply in backend.generate(requests[n : n + BATCH])]
    return time.perf_counter() - start, [(found := parse_pair(reply.text)) and found.choice for reply in replies]


def through_inspect(folder, settings, requests):
    """Its own transformers provider takes no images, so it calls `transformers serve`. Starting that is not timed."""
    chats, port = ChatWriter(settings.judge.media), free_port()

    def sample(request):
        image, text = chats.fields(request.prompt)["messages"][0]["content"]
        return {"input": [{"role": "user", "content": [{"type": "image", "image": image["image_url"]["url"]}, text]}]}

    inspect = Path(sys.executable).with_name("uv"), "tool", "run", "-q", f"--from={INSPECT}", "--with=openai", "inspect"
    env = os.environ | {"LOCAL_BASE_URL": f"http://127.0.0.1:{port}/v1", "LOCAL_API_KEY": "none"}
    with tempfile.TemporaryDirectory() as scratch, running([*FLEXJUDGE, "serve", folder, "--port", port], scratch):
        samples = write_lines(Path(scratch, "samples.jsonl"), map(sample, requests))
        shutil.copy(Path(__file__).with_name("inspect_task.py"), scratch)
        measured(*inspect, "--version")
        eventually(lambda: answers(f"http://127.0.0.1:{port}/health"))
        words = "eval", "inspect_task.py", "-T", f"samples={samples}", f"--model=openai-api/local/{folder}"
        words += (
            f"--temperature={TEMPERATURE}",
            "--top-p=0.95",
            "--max-tokens=48",
            "--max-connections=1",
            "--debug-errors",
        )
        return measured(*inspect, *words, "--display=none", cwd=scratch, env=env).seconds


if __name__ == "__main__":
    os.chdir(sys.argv[1])
    registry = Registry(Workspace.from_environment(), "flexjudge")
    folder = registry.checkpoint(registry.find("v1")).folder()
    greedy = local_model(folder).settings
    # Each image comes with four questions, so every fifth item is another question about another image.
    items = list(islice(generate(Workspace.from_environment(), "images", 7, Item), 0, 15 * ITEMS, 5))
    sampled = greedy.changed(temperature=TEMPERATURE)
    requests = list(Task().requests(items[:ITEMS], greedy.prompt, range(VOTES)))
    (ours, _), (plain, _) = (judged(folder, sampled, requests, share) for share in (True, False))
    print(f"{len(requests)} judgments: {ours:.1f} s, against {plain:.1f} s. {plain / ours:.1f} times (target: 5).")
    if "--inspect" in sys.argv[2:]:
        print(f"inspect_ai: {through_inspect(folder, sampled, requests):.1f} s.")
    requests = list(Task().requests(items[ITEMS:], greedy.prompt))
    (_, ours), (_, plain) = (judged(folder, greedy, requests, share) for share in (True, False))
    print(f"Greedy: {sum(a == b is not None for a, b in zip(ours, plain, strict=True))} of {len(ours)} verdicts equal.")

"""How full vLLM's engine is kept when replies are of very unequal length. Run it with an interpreter that has vLLM.

The engine is not real. The session, the reply cache and vLLM's front end are, but the core is a stand-in that only
counts steps: in each, every request that has a place gets one token. A step takes about a millisecond, far less than on
a GPU, so a late request costs more here. The figures to compare with are worked out for the same places and lengths.

With --real-engine, vLLM's own core runs a tiny random model, and its scheduler's steps are counted. It takes none while
it has no request at all.
"""

import argparse
import asyncio
import heapq
import multiprocessing
import tempfile
from contextlib import chdir
from dataclasses import replace
from functools import cache
from pathlib import Path
from random import Random
from unittest.mock import patch

from vllm import SamplingParams
from vllm.v1.core.sched import scheduler
from vllm.v1.engine import EngineCoreOutput, FinishReason

from flexjudge.judge.asking import cached_session
from flexjudge.models.backend import Model, Prompt, Request
from flexjudge.models.vllm import VllmBackend
from flexjudge.params.load import load_params
from flexjudge.records.items import Question
from tests.support.here import here
from tests.support.qwen import build_llama
from tests.support.vllm_engine import Scheduler, stood_in_by

PROMPTS, BATCH, LONGEST, STEP_SECONDS = 6_000, 512, 4096, 0.001


@cache
def length(seed):
    """Half are under 300 tokens, and one in 50 runs to the limit."""
    rng = Random(seed)
    return LONGEST if rng.random() < 0.02 else min(LONGEST, 1 + int(300 * rng.lognormvariate(0, 0.7)))


class Counting(Scheduler):
    steps = 0
    """From the first request to the last reply, idle ones included."""

    async def get_output_async(self):
        ended = []
        while not ended:
            await asyncio.sleep(STEP_SECONDS)
            self.steps += 1
            for request, written in self.running():
                written.append(0)
                if len(written) == length(request.sampling_params.seed):
                    ended.append(EngineCoreOutput(request.request_id, [0], finish_reason=FinishReason.STOP))
        self.steps_to_last_reply = self.steps
        return self.outputs(ended)


class OfSetLengths(VllmBackend):
    def _judging(self, request):
        generation = super()._judging(request)
        greedy = SamplingParams(temperature=0, max_tokens=length(request.seed), ignore_eos=True)
        return replace(generation, sampling=greedy)


def on_the_stand_in(folder, settings):
    """The back end, and what gives its steps so far."""
    with stood_in_by(Counting):
        return VllmBackend(folder, settings), lambda: Scheduler.latest.steps_to_last_reply


def on_the_real_engine(folder, settings):
    """The core is forked, and so keeps the patch."""
    steps, schedule = multiprocessing.RawValue("q"), scheduler.Scheduler.schedule

    def counted(*given, **named):
        step = schedule(*given, **named)
        steps.value += step.total_num_scheduled_tokens > 0
        return step

    with patch.object(scheduler.Scheduler, "schedule", counted):
        return OfSetLengths(folder, settings), lambda: steps.value


def steps_at_once(lengths, places):
    free_at = [0] * places
    for tokens in lengths:
        heapq.heapreplace(free_at, free_at[0] + tokens)
    return max(free_at)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--real-engine", action="store_true")
    parser.add_argument("--prompts", type=int, default=PROMPTS)
    arguments = parser.parse_args()
    is_real, prompts = arguments.real_engine, arguments.prompts
    requests = [Request(Question(question="?"), "ab", n, Prompt((f"Prompt {n}",))) for n in range(prompts)]
    settings = load_params("flex-vl-7b").settings.changed(max_new_tokens=1)
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        # vLLM has no kernels for smaller heads.
        build_llama(Path(folder), head_dim=32, num_hidden_layers=1, max_position_embeddings=2 * LONGEST)
        with patch("torch.cuda.device_count", lambda: 1):
            backend, steps = (on_the_real_engine if is_real else on_the_stand_in)(Path(folder), settings)
        judge = cached_session(here(), Model("tiny", lambda _: backend), settings, "tiny", BATCH)
        assert sum(1 for _ in judge.ask(requests)) == judge.cache.count() == prompts
        judge.unload()
    places, lengths = backend._engines.places, [length(request.seed) for request in requests]
    at_once = steps_at_once(lengths, places)
    batched = sum(steps_at_once(lengths[n : n + BATCH], places) for n in range(0, prompts, BATCH))
    print(
        f"{prompts:,} replies on {places} places of {'the' if is_real else 'a stand-in for the'} engine took "
        f"{steps():,} steps, against {at_once:,} with all prompts at once: {at_once / steps():.1%} as full "
        f"(target: 90% at least). Batches of {BATCH} would be {at_once / batched:.0%} as full."
    )

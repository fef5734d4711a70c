"""A version that is loaded on its engine, and ready to answer."""

import gc
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

from flexjudge.errors import ServiceError
from flexjudge.judge.batching import Batcher, Caller
from flexjudge.judge.limits import served_name
from flexjudge.judge.local import InTurns, LocalJudge
from flexjudge.models.backend import Backend, Reply, Request
from flexjudge.models.endpoint import EndpointBackend
from flexjudge.models.special_tokens import SpecialTokens
from flexjudge.models.vllm_frames import Frames
from flexjudge.models.vllm_options import IF_OUT_OF_MEMORY
from flexjudge.server.engine import ROOT_URL, EngineConnections, EngineProcess, transformers_engine, vllm_engine
from flexjudge.server.served import Served

# Long enough for requests that were sent together to be decoded and to join one batch.
_PAUSE_SECONDS = 0.03

# vLLM answers in the order of arrival, so a later caller waits behind no more than this of each earlier one.
# It is also the most that vLLM runs together on most GPUs, so one caller alone still fills them.
_EACH_CALLER_IN_VLLM = 256


@dataclass(frozen=True, eq=False)
class Loaded:
    served: Served
    judge: LocalJudge
    engine: EngineProcess
    """It answers the OpenAI-compatible routes. Where it is vLLM, verdicts go through it too."""
    unload: Callable[[], None] = lambda: None
    """Frees what the model holds in this process."""

    def close(self) -> None:
        self.engine.stop()
        self.unload()


def load(served: Served, batch_size: int) -> Loaded:
    return _on_vllm(served, batch_size) if served.engine == "vllm" else _in_this_process(served, batch_size)


def _in_this_process(served: Served, batch_size: int) -> Loaded:
    model = _ModelThread(served)
    batcher = Batcher[Request, Reply | None](model.generate, batch_size, _PAUSE_SECONDS)
    judge = LocalJudge(served.model, served.settings, batch_size, partial(InTurns, batcher))
    # Verdicts do not need this child, so it starts with the first chat request.
    return Loaded(served, judge, transformers_engine(served.folder, served_name(served.weights)), model.unload)


class _ModelThread:
    """Each thread that runs torch keeps a pool of workers and memory of its own, so one thread runs every batch."""

    def __init__(self, served: Served) -> None:
        self._backend = served.model.open(served.settings)
        self._thread = ThreadPoolExecutor(1)

    def generate(self, requests: Sequence[Request]) -> Sequence[Reply | None]:
        return self._thread.submit(self._backend.generate, requests).result()

    def unload(self) -> None:
        import torch

        self._thread.shutdown()
        del self._backend
        gc.collect()
        torch.cuda.empty_cache()


def _on_vllm(served: Served, batch_size: int) -> Loaded:
    from flexjudge.models.pretrained import load_processor, tokenizer_of

    media = served.settings.judge.media
    processor = load_processor(served.folder, media)
    special, frames = SpecialTokens(tokenizer_of(processor)), Frames(media, processor)
    engine = vllm_engine(served.folder, served_name(served.weights), served.settings)
    try:
        engine.started()
    except ServiceError as error:
        engine.stop()
        raise ServiceError(f"{error} {IF_OUT_OF_MEMORY}") from None
    return Loaded(served, judge_in_front_of(engine, served, batch_size, special, frames), engine)


def judge_in_front_of(
    engine: EngineProcess, served: Served, batch_size: int, special: SpecialTokens | None, frames: Frames | None = None
) -> LocalJudge:
    """vLLM batches whatever is in flight, so no request waits here for another's."""

    def backend_for(caller: Caller) -> Backend:
        return EndpointBackend(
            f"{ROOT_URL}/v1#{engine.model_name}",
            served.settings,
            concurrency=_EACH_CALLER_IN_VLLM,
            special=special,
            connections=EngineConnections(engine, caller),
            frames=frames,
        )

    return LocalJudge(served.model, served.settings, batch_size, backend_for)

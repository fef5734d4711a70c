"""vLLM's engines, which any number of threads may ask at once. vLLM gives each request to the least busy."""

import asyncio
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from itertools import count
from threading import Event, Thread
from typing import Any

from vllm import AsyncEngineArgs
from vllm.exceptions import VLLMError, VLLMServerError
from vllm.sampling_params import RequestOutputKind
from vllm.usage.usage_lib import UsageContext
from vllm.v1.engine.async_llm import AsyncLLM

from flexjudge.errors import FlexjudgeError, ServiceError
from flexjudge.models.vllm_options import IF_OUT_OF_MEMORY
from flexjudge.models.vllm_processes import confined

_SECONDS_TO_NOTICE_A_STOP = 0.1
_STOPPED = "The request to vLLM was stopped."


class Engines:
    def __init__(self, **options: Any) -> None:
        """`options` are by the names of vLLM's `EngineArgs`."""
        try:
            arguments = AsyncEngineArgs(disable_log_stats=True, **options)
            with ExitStack() as until_closed:
                with confined(until_closed), _callers_loop_hidden():
                    # The context decides how many replies an engine writes at once: 128 by default, up to 1,024 here.
                    self._llm = AsyncLLM.from_engine_args(arguments, usage_context=UsageContext.LLM_CLASS)
                self._confinement = until_closed.pop_all()
        except (RuntimeError, ValueError, VLLMError) as error:
            raise FlexjudgeError(f"vLLM did not start: {str(error).strip()}\n{IF_OUT_OF_MEMORY}") from None
        self.count: int = self._llm.vllm_config.parallel_config.data_parallel_size
        self.places: int = self.count * self._llm.scheduler_config.max_num_seqs
        """The most replies that they write at once."""
        self.context: int = self._llm.model_config.max_model_len
        self._names = map(str, count())
        self._stops: dict[asyncio.Task[Any], Event] = {}
        self._closed = Event()
        self._loop = asyncio.new_event_loop()
        Thread(target=self._serve, daemon=True).start()

    def answer(self, prompt: dict[str, Any], sampling: Any, stop: Event, engine: int | None = None) -> Any:
        """vLLM's `RequestOutput`. Once `stop` is set, the request leaves its engine."""
        if stop.is_set() or self._closed.is_set():
            raise ServiceError(_STOPPED)
        try:
            return asyncio.run_coroutine_threadsafe(self._answer(prompt, sampling, stop, engine), self._loop).result()
        except CancelledError:
            raise ServiceError(_STOPPED) from None
        except VLLMServerError as error:
            raise ServiceError(f"vLLM failed: {error.__cause__ or error}\n{IF_OUT_OF_MEMORY}") from None

    def close(self) -> None:
        """Returns once their processes have ended, and so have given back the GPUs' memory."""
        self._llm.shutdown()
        self._confinement.close()
        self._closed.set()
        # Its destructor fails if it is left until Python exits.
        del self._llm

    async def _answer(self, prompt: dict[str, Any], sampling: Any, stop: Event, engine: int | None) -> Any:
        task = asyncio.current_task()
        assert task
        self._stops[task] = stop
        sampling.output_kind = RequestOutputKind.FINAL_ONLY
        try:
            # A request that was stopped can leave vLLM believing that the engine has its media. A second try has them.
            for _ in range(2):
                (rendered,) = await self._llm.renderer.render_cmpl_async([dict(prompt)])
                outputs = self._llm.generate(rendered, sampling, next(self._names), data_parallel_rank=engine)
                (result,) = [output async for output in outputs]
                if result.outputs[0].finish_reason in ("stop", "length"):
                    return result
            raise ServiceError(f"vLLM ended a reply with the reason {result.outputs[0].finish_reason}.")
        finally:
            self._stops.pop(task, None)

    def _serve(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._cancel_stopped_requests())

    async def _cancel_stopped_requests(self) -> None:
        while not self._closed.is_set():
            for task in [task for task, stop in self._stops.items() if stop.is_set()]:
                del self._stops[task]
                task.cancel()
            await asyncio.sleep(_SECONDS_TO_NOTICE_A_STOP)


@contextmanager
def _callers_loop_hidden() -> Iterator[None]:
    """vLLM would read its tokens on a notebook's or a trainer's running loop, which stands still while we wait."""
    theirs = asyncio._get_running_loop()
    asyncio._set_running_loop(None)
    try:
        yield
    finally:
        asyncio._set_running_loop(theirs)

"""Check what flexjudge sends to vLLM against vLLM's own classes. Only the engine is stood in for.

Run by an interpreter that has vLLM, with the folder of a tiny Qwen2.5-Omni.
"""

import inspect
import sys
from pathlib import Path
from unittest.mock import patch

from transformers import AutoTokenizer
from vllm import LLM, CompletionOutput, EngineArgs, RequestOutput, SamplingParams
from vllm.entrypoints.common.cli_args import make_arg_parser
from vllm.entrypoints.openai.chat_completion.protocol import ChatCompletionRequest
from vllm.logprobs import Logprob
from vllm.renderers.chat_utils.chat_message import parse_chat_messages
from vllm.utils.argparse_utils import FlexibleArgumentParser

from flexjudge.judge.backends import Model, Reply, vllm
from flexjudge.judge.backends.endpoint import EndpointBackend
from flexjudge.judge.prompts import probe_choice
from flexjudge.judge.session import Session
from flexjudge.judge.tasks import Task
from flexjudge.params.load import load_params
from flexjudge.records.items import Item, Probe
from flexjudge.server.chat_bodies import ChatBody
from flexjudge.serving.server import vllm_arguments
from flexjudge.sources.synthetic import generate
from tests.support.endpoint import completion, endpoint

FOLDER = Path(sys.argv[1])
SETTINGS = load_params("flex-omni-7b").settings.changed(start="<think>\n")
ITEMS = [next(generate(name, 0, Item)) for name in ("scenes", "images", "videos", "sounds")]


class Engine:
    decoded = set()

    def __init__(self, **arguments):
        inspect.signature(LLM).bind(**arguments)
        Engine.config = EngineArgs(**arguments).create_model_config()
        assert arguments["tensor_parallel_size"] == 2 and not Engine.config.trust_remote_code

    def get_tokenizer(self):
        return AutoTokenizer.from_pretrained(FOLDER)

    def chat(self, chats, sampling, **options):
        inspect.signature(LLM.chat).bind(self, chats, sampling, **options)
        assert all(isinstance(s, SamplingParams) for s in (sampling if isinstance(sampling, list) else [sampling]))
        assert options["continue_final_message"] and not options["add_generation_prompt"]
        return [self._output(messages) for messages in chats]

    def _output(self, messages):
        Engine.decoded |= set(parse_chat_messages(messages, Engine.config, "openai")[1] or ())
        tokens = self.get_tokenizer().encode(messages[-1]["content"])
        chances = [None, *({token: Logprob(-1.0)} for token in tokens[1:])]
        reply = CompletionOutput(0, "so", [1], None, None, finish_reason="length")
        return RequestOutput("0", None, tokens, chances, [reply], finished=True)


def replies(backend):
    return [
        reply
        for _, reply in Session(Model("m", lambda _: backend), SETTINGS).ask(Task().requests(ITEMS, SETTINGS.prompt))
    ]


def served(request):
    del request["authorization"]
    parsed = ChatCompletionRequest(**ChatBody(**request).model_dump(exclude_none=True))
    assert not parsed.model_extra and parsed.continue_final_message
    parse_chat_messages(parsed.messages, Engine.config, "openai")
    return completion("so")


if __name__ == "__main__":
    with patch.object(vllm, "LLM", Engine), patch("torch.cuda.device_count", lambda: 3):
        backend = vllm.VllmBackend(FOLDER, SETTINGS)
    assert replies(backend) == [Reply("<think>\nso", cut_off=True)] * 8
    assert Engine.decoded == {"image", "video", "audio"}
    choice = probe_choice(next(generate("images", 0, Probe)))
    # This tokenizer has a token for each byte.
    assert backend.log_probabilities([choice]) == [[-len(ending) for ending in choice.endings]]

    with endpoint(served) as url:
        assert replies(EndpointBackend(url, SETTINGS)) == [Reply("<think>\nso")] * 8

    # Whatever the verdict server passes on is a field of vLLM's.
    assert ChatBody.model_fields.keys() <= ChatCompletionRequest.model_fields.keys()

    flags = make_arg_parser(FlexibleArgumentParser()).parse_args(
        vllm_arguments(FOLDER, "0" * 64, SETTINGS, "::1", 1, 1)
    )
    flags.model = flags.model_tag
    defaults = EngineArgs.from_cli_args(flags).create_model_config().get_diff_sampling_param()
    assert defaults == {"temperature": 0.6, "top_p": 0.95, "max_tokens": 4096}
    assert flags.served_model_name == ["flexjudge", "flexjudge-000000000000"]
    print("accepted")

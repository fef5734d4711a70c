"""A running `llama-server` as a back end, given the prompts and pictures that flexjudge reads."""

import math
import re
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby
from queue import Queue

import httpx2

from flexjudge.models.backend import ALTERNATIVES, Reply, Token
from flexjudge.models.templating import ChatTemplate
from flexjudge.models.transformers.plain import video_arguments
from flexjudge.sources.media import decode, image_base64

# llama.cpp writes all of this itself, for each picture.
TILE = re.compile("<fake_token_around_image><global-img>(?:<image>)+<fake_token_around_image>")


class Prompts:
    """Each request's tokens and pictures, as the model's own processor makes them. Each is worked out once."""

    def __init__(self, processor, params):
        self.tokenizer = processor.tokenizer
        self._processor, self._params, self._template, self._known = processor, params, ChatTemplate(processor), {}

    def __call__(self, request):
        if request.prompt not in self._known:
            self._known[request.prompt] = self._spelt_out(self._template.chat("", request.prompt))
        return self._known[request.prompt]

    def _spelt_out(self, chat):
        given, pictures = {}, []
        if chat.media:
            (media,) = chat.media
            decoded = decode(media, self._params)
            given = video_arguments([[decoded]]) if media.kind == "video" else {"images": [[decoded]]}
            pictures = decoded.frames if media.kind == "video" else [decoded]
        tokens = list(map(int, self._processor(text=[chat.text], **given, add_special_tokens=False)["input_ids"][0]))
        edge = self._processor.image_processor.max_image_size["longest_edge"]
        return tokens, [image_base64(picture.resize((edge, edge)), "BMP") for picture in pictures]


class LlamaCpp:
    def __init__(self, url, prompts, settings):
        self._client = httpx2.Client(base_url=url, timeout=None, trust_env=False)
        self._prompts, self._judge, self._slots = prompts, settings.judge, Queue()
        properties = self._client.get("/props").raise_for_status().json()
        self._marker = properties.get("media_marker", "<__media__>")
        for slot in range(properties["total_slots"]):
            self._slots.put(slot)

    def generate(self, requests):
        """Requests on one medium or question take turns on one slot, so that its prompt cache hits."""

        def subject(request):
            return repr(request.prompt.media or request.item.question)

        groups = [list(group) for _, group in groupby(sorted(requests, key=subject), subject)]
        with ThreadPoolExecutor(self._slots.qsize()) as pool:
            replies = {id(request): reply for made in pool.map(self._in_turns, groups) for request, reply in made}
        return [replies[id(request)] for request in requests]

    def _in_turns(self, requests):
        slot = self._slots.get()
        try:
            return [(request, self._reply(request, slot)) for request in requests]
        finally:
            self._slots.put(slot)

    def _reply(self, request, slot):
        tokens, pictures = self._prompts(request)
        text = TILE.sub(self._marker, self._prompts.tokenizer.decode(tokens))
        body = {
            "prompt": {"prompt_string": text, "multimodal_data": pictures} if pictures else tokens,
            "id_slot": slot,
            "cache_prompt": True,
            "temperature": 0,
            "n_predict": self._judge.decoding.max_new_tokens,
            "n_probs": ALTERNATIVES if self._judge.scores == "expected" else 0,
        }
        answer = self._client.post("/completion", json=body).raise_for_status().json()
        # It puts one token of its own before each picture.
        if not 0 <= answer["tokens_evaluated"] - len(tokens) <= len(pictures):
            raise SystemExit(f"llama.cpp read {answer['tokens_evaluated']} tokens, and flexjudge {len(tokens)}.")
        written = tuple(
            Token(step["token"], tuple((one["token"], math.exp(one["logprob"])) for one in step["top_logprobs"]))
            for step in answer.get("completion_probabilities", ())
        )
        reply = (request.prompt.start + answer["content"]).strip()
        return Reply(reply, cut_off=answer["stop_type"] == "limit", tokens=written or None)

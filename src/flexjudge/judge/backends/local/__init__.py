"""A model run in this process by transformers."""

from collections.abc import Sequence
from pathlib import Path

import torch

from flexjudge.judge import pretrained
from flexjudge.judge.backends import Reply, Request
from flexjudge.judge.backends.local.chats import Chat, end_tokens
from flexjudge.judge.backends.local.plain import PlainEngine
from flexjudge.judge.backends.local.sharing import SharingEngine
from flexjudge.judge.prompts import Choice, Prompt
from flexjudge.params.judge import JudgeSettings


class LocalBackend:
    def __init__(self, folder: Path, settings: JudgeSettings, share: bool = True) -> None:
        """Without `share`, every prompt goes through transformers' own `generate`."""
        model, self._processor = pretrained.load(folder, settings.judge.media)
        model = model.to("cuda" if torch.cuda.is_available() else "cpu").eval()
        self._tokenizer = pretrained.tokenizer_of(self._processor)
        self._ends = end_tokens(model, self._tokenizer)
        self._plain = PlainEngine(model, self._processor, settings.judge)
        shares = share and SharingEngine.supports(model)
        self._sharing = SharingEngine(model, self._processor, settings.judge) if shares else None

    def generate(self, requests: Sequence[Request]) -> list[Reply | None]:
        chats = [Chat(r.item.id, self._opening(r.prompt), r.prompt.media) for r in requests]
        with torch.inference_mode():
            replies = self._engine(chats).generate(chats, [request.seed for request in requests])
        return [self._reply(tokens) for tokens in replies]

    def log_probabilities(self, choices: Sequence[Choice]) -> list[list[float]]:
        chats, lengths = [], []
        for choice in choices:
            opening = self._opening(choice.prompt)
            # A template that ends in "Assistant:" puts a space before the reply.
            stem = f" {choice.stem}" if opening.endswith(":") else choice.stem
            for ending in choice.endings:
                chats.append(Chat(str(choice.prompt.parts[-1]), opening + stem + ending, choice.prompt.media))
                lengths.append(self._count(stem + ending) - self._count(stem))
        with torch.inference_mode():
            totals = iter(self._engine(chats).ending_log_probabilities(chats, lengths))
        return [[next(totals) for _ in choice.endings] for choice in choices]

    def _engine(self, chats: Sequence[Chat]) -> PlainEngine | SharingEngine:
        only_images = all(media.kind == "image" for chat in chats for media in chat.media)
        return self._sharing if self._sharing and only_images else self._plain

    def _opening(self, prompt: Prompt) -> str:
        """The chat up to where the reply begins."""
        messages = prompt.messages(lambda media: {"type": media.kind})
        return str(self._processor.apply_chat_template(messages, add_generation_prompt=True, tokenize=False))

    def _count(self, text: str) -> int:
        return len(self._tokenizer.encode(text, add_special_tokens=False))

    def _reply(self, tokens: list[int]) -> Reply:
        end = next((index for index, token in enumerate(tokens) if token in self._ends), None)
        return Reply(self._tokenizer.decode(tokens[:end]).strip(), cut_off=end is None)

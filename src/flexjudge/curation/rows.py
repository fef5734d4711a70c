"""A training row from a trace."""

from dataclasses import dataclass, replace
from typing import Literal

from flexjudge.curation import rewriting
from flexjudge.judge.parsing import PairAnswer, write_reply
from flexjudge.judge.prompts import judge_prompt
from flexjudge.params.judge import PromptParams
from flexjudge.records.items import Trace
from flexjudge.records.lineage import Message, TrainingRow
from flexjudge.records.tricks import TrickKind

Format = Literal["pair", "single"]

_WORDS = {"a": "A", "b": "B", "tie": "tie"}


@dataclass(frozen=True)
class Example:
    """What one row teaches."""

    trace: Trace
    format: Format
    reasoning: str
    scores: tuple[float, ...]
    choice: str
    scale: Literal[10, 5] = 10
    trick: TrickKind | None = None
    tricked: Trace | None = None
    """What the row shows in place of the trace, where it has a trick."""

    @classmethod
    def of(cls, trace: Trace, verdict: PairAnswer, format: Format) -> "Example":
        scores = verdict.scores or ()
        if format == "pair":
            return cls(trace, format, verdict.reasoning, scores, verdict.choice)
        about_the_first = rewriting.unnumbered(rewriting.split_first(verdict.reasoning)[1])
        return cls(trace, format, about_the_first, scores[:1], verdict.choice)

    def halved(self) -> "Example | None":
        found = rewriting.halved(self.reasoning, self.scores) if self.scores else None
        return replace(self, reasoning=found[0], scores=found[1], scale=5) if found else None

    def row(self, params: PromptParams) -> TrainingRow:
        shown = (self.tricked or self.trace).shown_responses()[: 2 if self.format == "pair" else 1]
        prompt = judge_prompt(self.trace.without_images(), shown, params, (1, self.scale))
        return TrainingRow(
            id=self.trace.id,
            prompt=[Message(**message) for message in prompt.messages(lambda _: {})],
            completion=[Message(role="assistant", content=self._reply(params))],
            format=self.format,
            scale=self.scale if self.scores else None,
            **({"images": [str(path) for path in self.trace.image]} if self.trace.image else {}),
        )

    def _reply(self, params: PromptParams) -> str:
        if params.answer == "yes_no" and self.format == "single":
            is_right = self.scores[0] > (1 + self.scale) / 2
            return f"{'Yes' if is_right else 'No'}. {self.reasoning}"
        answers = [f"{score:g}" for score in self.scores] or [_WORDS[self.choice]]
        return write_reply(self.reasoning, *answers, verdict_first=params.verdict_first, spelling=params.verdicts)

"""Select the training rows, and say why each other trace was dropped."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from flexjudge.errors import InputError
from flexjudge.judge.prompts import pair_prompt
from flexjudge.judge.verdicts import parse_pair, write_reply
from flexjudge.params.judge import PromptParams
from flexjudge.params.profile import CurateParams
from flexjudge.records.base import digest_of
from flexjudge.records.items import Trace
from flexjudge.records.lineage import Dropped, Message, TrainingRow


@dataclass(frozen=True)
class _Candidate:
    position: int
    row: TrainingRow
    rank: tuple[int, str]


def select(
    traces: Iterable[Trace], prompt: PromptParams, params: CurateParams, count_tokens: Callable[[str], int]
) -> tuple[list[TrainingRow], list[Dropped]]:
    dropped: list[Dropped] = []
    best: dict[str, _Candidate] = {}

    def drop(candidate: _Candidate, reason: str) -> None:
        dropped.append(Dropped(trace=candidate.position, id=candidate.row.id, reason=reason))

    for position, trace in enumerate(traces, 1):
        row = _row(trace, prompt)
        if isinstance(row, str):
            dropped.append(Dropped(trace=position, id=trace.id, reason=row))
            continue
        length = count_tokens(row.completion[0].content)
        candidate = _Candidate(position, row, (-length * (params.pick == "longest"), digest_of([params.seed, row])))
        if length + sum(count_tokens(message.content) for message in row.prompt) > params.max_tokens:
            drop(candidate, "too long")
        elif rival := best.get(row.id):
            best[row.id], loser = sorted([rival, candidate], key=lambda found: found.rank)
            drop(loser, "another trace of its prompt")
        else:
            best[row.id] = candidate
    ranked = sorted(best.values(), key=lambda candidate: candidate.rank)
    if len(ranked) < params.rows:
        funnel = "".join(f"; {count:,} {why}" for why, count in Counter(d.reason for d in dropped).most_common())
        raise InputError(f"curate.rows is {params.rows:,}, but only {len(ranked):,} traces are usable{funnel}.")
    for candidate in ranked[params.rows :]:
        drop(candidate, "not picked")
    return [candidate.row for candidate in ranked[: params.rows]], sorted(dropped, key=lambda entry: entry.trace)


def _row(trace: Trace, prompt: PromptParams) -> TrainingRow | str:
    """A training row, or the reason why there is none."""
    if trace.all_media():
        return "has media"
    if trace.cut_off:
        return "cut off"
    if (verdict := parse_pair(trace.reply)) is None:
        return "unreadable"
    if (verdict.scores is not None) != (prompt.answer == "scores"):
        return f"not in the form of prompt.answer ({prompt.answer})"
    if verdict.choice != trace.label or (trace.scores and verdict.scores and trace.scores != verdict.scores):
        return "disagrees"
    answers = [f"{s:g}" for s in verdict.scores] if verdict.scores else [{"a": "A", "b": "B"}.get(trace.label, "tie")]
    return TrainingRow(
        id=trace.id,
        prompt=[Message(**message) for message in pair_prompt(trace, prompt).messages(lambda _: {})],
        completion=[Message(role="assistant", content=write_reply(verdict.reasoning, *answers))],
        format="pair",
        scale=10 if verdict.scores else None,
    )

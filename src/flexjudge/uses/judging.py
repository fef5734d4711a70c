"""Judge unlabelled items, given singly or in a file."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

from flexjudge import progress
from flexjudge.errors import InputError
from flexjudge.judge import judging
from flexjudge.judge.asking import open_session
from flexjudge.judge.prompts import Scale
from flexjudge.judge.sending import SentPrompt, check_as_sent
from flexjudge.judge.tasks import Task
from flexjudge.models.backend import Model
from flexjudge.params.judge import JudgeSettings
from flexjudge.params.profile import Params
from flexjudge.params.sources import FileOptions
from flexjudge.records.base import quoted
from flexjudge.records.items import Candidates, Item, Pair, Question, Ranked, Single
from flexjudge.sources.files import items_of, kind_of_file, read_items
from flexjudge.sources.media import check
from flexjudge.store.workspace import Workspace
from flexjudge.uses.unfinished import Unfinished

R = TypeVar("R", bound=judging.Result)


def items_in(workspace: Workspace, path: Path, options: FileOptions) -> list[Question]:
    kinds: dict[type, type[Question]] = {Item: Pair, Ranked: Candidates}
    return list(read_items(workspace, path, kinds.get(kind_of_file(path, options), Single), options))


def item_of(asked: dict[str, Any], responses: Sequence[str]) -> list[Question]:
    kind: type[Question]
    fields: dict[str, Any]
    match responses:
        case [] | [_]:
            kind, fields = Single, {"response": "".join(responses)}
        case [first, second]:
            kind, fields = Pair, {"response_a": first, "response_b": second}
        case _:
            kind, fields = Candidates, {"responses": responses}
    return list(items_of([("The item", asked | fields)], kind, Path()))


def judge_items(
    model: Model, params: Params, items: Sequence[Question], votes: int, scale: Scale, out: Unfinished | None = None
) -> list[judging.Result]:
    """Nothing goes to the store, so what users judge is kept only where they name a file for it."""
    check_items(items, params.settings)
    judge = open_session(model, params.settings, params.evaluate.batch_size)
    results: Iterator[judging.Result]
    if isinstance(items[0], Single):
        results = judging.score(judge, items, votes, scale)
    elif isinstance(items[0], Pair):
        results = judging.compare(judge, items, votes)
    else:
        results = judging.rank(judge, items, votes)
    results = counted(results, len(items))
    return out.finish(judge, results) if out else list(results)


def first_prompts(settings: JudgeSettings, items: Sequence[Question], count: int, scale: Scale) -> list[SentPrompt]:
    """What one vote on the first items would send. All are checked, and no model is asked."""
    check_items(items, settings)
    is_single, is_pair = isinstance(items[0], Single), isinstance(items[0], Pair)
    task = Task("score", scale) if is_single else Task("pair" if is_pair else "ranking")
    return [SentPrompt.of(ask.prompt, ask.item.id, ask.order) for ask in task.requests(items[:count], settings.prompt)]


def check_items(items: Sequence[Question], settings: JudgeSettings) -> None:
    for item in items:
        try:
            for media in item.all_media():
                check(media)
        except InputError as error:
            raise InputError(f"Item {quoted(item.id)}: {error}") from None
    check_as_sent("The input", items, settings)


def counted(results: Iterable[R], total: int) -> Iterator[R]:
    for done, result in enumerate(results, 1):
        progress.tick("judged", done, total)
        yield result

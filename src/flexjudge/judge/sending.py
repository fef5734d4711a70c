"""What items lose on their way into a prompt. It is found before any model is asked."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations
from pathlib import Path

from PIL import ImageSequence

from flexjudge import progress
from flexjudge.errors import InputError
from flexjudge.judge.prompts import defused
from flexjudge.models.backend import Prompt
from flexjudge.params.judge import JudgeSettings
from flexjudge.records.base import Record, quoted
from flexjudge.records.items import Media, Order, Question, Response
from flexjudge.sources.media import is_deep, load_image, open_image

# Shrunk until its shorter side has less than this share of the longer, a page's print is lost.
_NARROW = 1 / 4
_THUMBNAIL = 16


class SentMessage(Record):
    role: str
    content: str


class SentPrompt(Record):
    """A prompt for people to read, with each medium's path in its place."""

    suite: str | None = None
    item: str
    order: Order
    messages: list[SentMessage]

    @classmethod
    def of(cls, prompt: Prompt, item: str, order: Order = "ab", suite: str | None = None) -> "SentPrompt":
        text = "".join(part if isinstance(part, str) else f"[{part.kind}: {part.path}]" for part in prompt.parts)
        said = {"system": prompt.system, "user": text}
        messages = [SentMessage(role=role, content=content) for role, content in said.items() if content]
        return cls(suite=suite, item=item, order=order, messages=messages)


def check_as_sent(name: str, items: Iterable[Question], settings: JudgeSettings) -> None:
    """Refuse responses that the judge could not tell apart, and note the items that it is not shown as they are."""
    edge = settings.judge.media.image_edge
    changed: dict[str, list[str]] = defaultdict(list)
    for item in items:
        responses = item.shown_responses()
        sent_item, sent = defused(item, responses, settings.prompt.verdicts)
        if cause := _lost_difference(responses, sent, edge):
            raise InputError(f"{name}, item {quoted(item.id)}: two responses differ, but are equal as sent. {cause}")
        if sent != responses or sent_item is not item:
            changed["text that could pass for a control token or a verdict, so a space is put into it"].append(item.id)
        for loss in {loss for medium in item.all_media() if medium.kind == "image" for loss in _losses(medium, edge)}:
            changed[loss].append(item.id)
    for what, ids in sorted(changed.items()):
        some = (
            f"the item {quoted(ids[0])} has" if len(ids) == 1 else f"{len(ids):,} items, such as {quoted(ids[0])}, have"
        )
        progress.note(f"{name}: {some} {what}")


def _losses(image: Media, edge: int) -> Iterator[str]:
    with open_image(image.path) as file:
        # A camera's second picture in a JPEG is a preview or a depth map.
        if getattr(file, "is_animated", False) and file.format != "MPO":
            yield "an image of several frames, of which only the first is sent. Give a moving GIF in the column video"
        shorter, longer = sorted(file.size)
    if longer > edge and shorter < _NARROW * longer:
        yield (
            f"a long image, which shrinks to under {_NARROW * edge:,.0f} pixels across. "
            "Cut it into several, or raise judge.media.image_edge"
        )


def _lost_difference(responses: Sequence[Response], sent: Sequence[Response], edge: int) -> str | None:
    for (one, one_sent), (other, other_sent) in combinations(zip(responses, sent, strict=True), 2):
        if one_sent.text != other_sent.text:
            continue
        if one.text != other.text and one.media == other.media:
            return "They differ only in the space that breaks up a control token or a verdict. Remove the row."
        if _look_alike(one.media, other.media, edge):
            return (
                f"{one.media[0].path.name} and {other.media[0].path.name} differ only in later frames, or in detail "
                "that is lost. Give a moving GIF as a video, raise judge.media.image_edge, or remove the row."
            )
    return None


def _look_alike(ours: Sequence[Media], theirs: Sequence[Media], edge: int) -> bool:
    """Whether different pictures become the same. Thumbnails, which are quick to decode, settle most."""
    if ours == theirs or len(ours) != len(theirs) or any(medium.kind != "image" for medium in (*ours, *theirs)):
        return False
    paths = [(one.path, other.path) for one, other in zip(ours, theirs, strict=True)]
    for size in (_THUMBNAIL, edge):
        if any(load_image(one, size).tobytes() != load_image(other, size).tobytes() for one, other in paths):
            return False
    return any(_every_frame(one) != _every_frame(other) for one, other in paths)


def _every_frame(path: Path) -> bytes:
    digest = hashlib.sha256()
    with open_image(path) as file:
        for frame in ImageSequence.Iterator(file):
            digest.update((frame if is_deep(frame) else frame.convert("RGBA")).tobytes())
    return digest.digest()

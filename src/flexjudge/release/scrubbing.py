"""Find an item in the files of evidence and lineage, and write them without it. No other line changes by a byte.

A judgment keeps its verdict and its scores, so that each decision still follows from its evidence.
"""

import hashlib
import json
import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from decimal import Decimal
from pathlib import Path
from string import ascii_lowercase
from typing import Any

from markupsafe import escape

from flexjudge.curation.overlap import fingerprint_of_row
from flexjudge.judge.parsing import parse_pair, parse_scores, write_reply
from flexjudge.records.decision import REPORT_FILE
from flexjudge.records.erasures import ERASED, Footprint, fingerprint_digest, with_tricked
from flexjudge.records.evidence import EXAM_FILE, EXHIBITS_FILE
from flexjudge.records.items import Spelling
from flexjudge.records.lineage import DROPPED_FILE, FINGERPRINTS_FILE, ROWS_FILE, Fingerprint, TrainingRow
from flexjudge.records.text import printable
from flexjudge.records.tricks import original_id

_Row = dict[str, Any]
_CARD = re.compile(r'<article class="[^"]*">\n(<p>.*?</p>).*?</article>\n?', re.DOTALL)
_FIGURE = re.compile(r"<figure>.*?</figure>\n?", re.DOTALL)


class Search:
    """Is shown each bundle in turn, and learns where one item is."""

    def __init__(self, item: str) -> None:
        self._item, self._ids = item, with_tricked(item)
        self._suites: set[str] = set()
        self._was_prompt = False
        self._by_fingerprint: dict[str, set[str]] = defaultdict(set)
        self._by_medium: dict[str, set[str]] = defaultdict(set)
        self._by_cluster: dict[str, set[str]] = defaultdict(set)
        self._other_replies: set[bytes] = set()

    def add(self, files: Mapping[str, bytes]) -> None:
        for name, data in files.items():
            if name in (ROWS_FILE, DROPPED_FILE):
                self._was_prompt |= any(row.get("id") == self._item for row in _rows(data))
            elif name.endswith(".jsonl") and name != FINGERPRINTS_FILE:
                for row in _rows(data):
                    self._add_evidence(name, row, has_exam=EXAM_FILE in files)
        for item, fingerprint in _trained_on(files):
            self._add_fingerprint(item, fingerprint)

    def footprint(self) -> Footprint:
        with_media = {item for items in self._by_medium.values() for item in items}
        same_media = self._sharing(self._by_medium) | (self._sharing(self._by_cluster) & with_media)
        return Footprint(
            item=self._item,
            suites=sorted(self._suites),
            was_prompt=self._was_prompt,
            fingerprints=sorted(digest for digest, items in self._by_fingerprint.items() if self._item in items),
            same_media=sorted(same_media),
            same_content=sorted(self._sharing(self._by_fingerprint)),
        )

    def is_reply_to_another(self, reply: str) -> bool:
        return _short_digest(reply) in self._other_replies

    def _add_evidence(self, name: str, row: _Row, has_exam: bool) -> None:
        item = str(row.get("item"))
        if item not in self._ids:
            self._other_replies.update(map(_short_digest, _replies(row)))
        elif name == EXAM_FILE or not has_exam:
            self._suites.add(str(row.get("suite")))
        if name == EXAM_FILE:
            self._add_fingerprint(item, Fingerprint.model_validate(row["fingerprint"]))
        elif name == EXHIBITS_FILE:
            for thumbnail in row["media"]:
                self._by_medium[_short_digest(thumbnail["data"]).hex()].add(item)
        elif not has_exam and row.get("cluster"):
            # Format 1 has no digests of media. Its items are one cluster where they share the question's.
            self._by_cluster[f"{row['suite']} {row['cluster']}"].add(item)

    def _add_fingerprint(self, item: str, fingerprint: Fingerprint) -> None:
        if fingerprint.question != ERASED:
            self._by_fingerprint[fingerprint_digest(fingerprint)].add(item)
        for mark in fingerprint.marks:
            if not mark.startswith("origin "):
                self._by_medium[mark].add(item)

    def _sharing(self, holders: dict[str, set[str]]) -> set[str]:
        sharing = {item for items in holders.values() if items & self._ids for item in items} - self._ids
        return {item for item in sharing if original_id(item) not in sharing}


def scrubbed(name: str, data: bytes, footprint: Footprint) -> bytes:
    """A bundle's file without the item. Doing it again changes nothing."""
    ids, same_media = footprint.ids, {variant for item in footprint.same_media for variant in with_tricked(item)}
    if name == REPORT_FILE:
        page = data.decode(errors="surrogateescape")
        return _without_cards(page, ids, same_media).encode(errors="surrogateescape")
    if not name.endswith(".jsonl"):
        return data
    lines = []
    for line in data.splitlines(keepends=True):
        row = _row(line)
        if name == FINGERPRINTS_FILE:
            is_own = row and fingerprint_digest(Fingerprint.model_validate(row)) in footprint.fingerprints
            new = _blank_fingerprint(row) if is_own else row
        elif name == ROWS_FILE:
            new = _blank_messages(row) if row.get("id") == footprint.item else row
        elif row.get("item") not in ids:
            new = row | {"media": []} if name == EXHIBITS_FILE and row.get("item") in same_media else row
        elif name == EXHIBITS_FILE:
            continue
        elif name == EXAM_FILE:
            new = row | {"fingerprint": _blank_fingerprint(row["fingerprint"])}
        else:
            new = _blank_replies(row)
        lines.append(line if new == row else json.dumps(new, separators=(",", ":")).encode() + b"\n")
    return b"".join(lines)


def holds_id(data: bytes, item: str) -> bool:
    """Whether a file of rows of any kind has one about the item."""
    return any(item in (row.get("id"), row.get("item")) for row in _rows(data))


def unerased_ids(rows: Path) -> set[str]:
    """Of the training rows that have their text. A judge that was made elsewhere has no such file."""
    data = rows.read_bytes() if rows.exists() else b""
    return {row["id"] for row in _rows(data) if row != _blank_messages(row)}


def _rows(data: bytes) -> Iterator[_Row]:
    return filter(None, map(_row, data.splitlines()))


def _row(line: bytes) -> _Row:
    """A damaged line is left for the audit to find."""
    try:
        row = json.loads(line)
    except ValueError:
        return {}
    return row if isinstance(row, dict) else {}


def _trained_on(files: Mapping[str, bytes]) -> Iterator[tuple[str, Fingerprint]]:
    """A lineage has its fingerprints in the order of its rows."""
    rows = _rows(files.get(ROWS_FILE, b""))
    if FINGERPRINTS_FILE in files:
        for row, fingerprint in zip(rows, _rows(files[FINGERPRINTS_FILE]), strict=False):
            yield row["id"], Fingerprint.model_validate(fingerprint)
        return
    for row in rows:
        if "completion" in row and row["prompt"][-1]["content"] != ERASED:
            yield row["id"], fingerprint_of_row(TrainingRow.model_validate(row))


def _blank_fingerprint(fingerprint: _Row) -> _Row:
    """The digests of its media stay, so that the overlap check still knows them."""
    return fingerprint | {"question": ERASED, "responses": []}


def _blank_messages(row: _Row) -> _Row:
    """The row stays, so that the version is still known to have been trained on it."""
    fields = row.keys() & {"prompt", "completion", "chosen", "rejected"}
    return row | {field: [message | {"content": ERASED} for message in row[field]] for field in fields}


def _replies(row: _Row) -> list[str]:
    return [reply for reply in (row.get("reply"), *(row.get("replies") or ()), *(row.get("matches") or ())) if reply]


def _blank_replies(row: _Row) -> _Row:
    new = {field: value for field, value in row.items() if field != "spelling"}
    spelling: Spelling = row.get("spelling") or "tags"
    if row.get("reply"):
        new["reply"] = ERASED if row.get("probe") else _verdict_alone(row["reply"], spelling)
    for field in ("replies", "matches"):
        if row.get(field):
            new[field] = [_verdict_alone(reply, spelling) for reply in row[field]]
    return new


def _verdict_alone(reply: str, spelling: Spelling) -> str:
    """A reply in our own tags that is read as this one is. Only numbers and the words for a choice are carried over."""
    for count in range(1, len(ascii_lowercase) + 1):
        if scores := parse_scores(reply, count, (-math.inf, math.inf), spelling):
            return write_reply(ERASED, *(format(Decimal(repr(score)), "f") for score in scores))
    answer = parse_pair(reply, spelling)
    return write_reply(ERASED, answer.choice.replace("_", " ")) if answer else ERASED


def _without_cards(page: str, ids: set[str], same_media: set[str]) -> str:
    """A card's first line names its item, after its suite for a trick. Users' text is escaped, so it holds no tag."""
    own, sharing = ({printable(escape(item)) for item in items} for items in (ids, same_media))

    def kept(card: re.Match[str]) -> str:
        title = card[1].partition("<b>")[2].partition("</b>")[0]
        named = {title, title.partition(": ")[2]}
        if named & own:
            return ""
        return _FIGURE.sub("", card[0]) if named & sharing else card[0]

    return _CARD.sub(kept, page)


def _short_digest(text: str) -> bytes:
    return hashlib.sha256(text.strip().encode(errors="replace")).digest()[:16]

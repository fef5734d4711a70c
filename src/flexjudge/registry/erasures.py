"""The erasure log: the only thing that lets a stored file differ from its manifest.

Registered models share bundles, so a store has one such log. With trusted keys, an entry counts only where one of them
signed it, or signed for all before it. Otherwise a forged erasure would make any edit look intact.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import takewhile
from typing import Self

from flexjudge import progress
from flexjudge.errors import RefusedError
from flexjudge.records.base import Record, digest_of, quoted
from flexjudge.records.erasures import Erasure, ErasureEntry, Footprint, fingerprint_digest
from flexjudge.records.lineage import Fingerprint
from flexjudge.records.releases import Erased
from flexjudge.records.signatures import Envelope
from flexjudge.registry.chain import Chain
from flexjudge.registry.ledger import Ledger
from flexjudge.signing.keys import Keys, TrustedKeys
from flexjudge.signing.statements import Predicate, sign, verify
from flexjudge.store.workspace import Workspace


class _Content(Record):
    erasure: Erasure
    signature: Envelope | None


class _Statement(Predicate):
    predicate_type = "urn:flexjudge:erasure:v1"

    previous: str | None
    erasure: str
    """The digest of what the entry says."""

    def subject(self) -> tuple[str, str]:
        return "erasure", self.erasure


@dataclass(frozen=True)
class ErasureLog:
    chain: Chain[ErasureEntry]
    keys: Keys

    @classmethod
    def read(cls, workspace: Workspace) -> Self:
        return cls(Chain(workspace, "erasures", ErasureEntry, "erasure log").caught_up(), Keys.of(workspace))

    @property
    def entries(self) -> list[ErasureEntry]:
        """Those that count. With trusted keys, the actor of a signed one is its signer."""
        return self._weighed[0]

    @property
    def untrusted(self) -> list[str]:
        """Why each of the others does not, unless `damage` names it."""
        return self._weighed[1]

    @property
    def footprints(self) -> list[Footprint]:
        return [entry.erasure.footprint for entry in self.entries if entry.erasure.footprint]

    @property
    def prompts(self) -> set[str]:
        """The ids that may not be trained on again."""
        return {footprint.item for footprint in self.footprints if footprint.was_prompt or footprint.is_id_alone}

    @property
    def ids(self) -> Set[str]:
        return self._by_id.keys()

    def of_suite(self, suite: str) -> set[str]:
        return {footprint.item for footprint in self.footprints if suite in footprint.suites}

    def has_erased(self, suite: str, item: str, fingerprint: Fingerprint) -> bool:
        """Under another suite's name it is known by its content, since that suite may use the id for something else."""
        return any(
            known.is_id_alone or suite in known.suites or fingerprint_digest(fingerprint) in known.fingerprints
            for known in self._by_id.get(item, ())
        )

    def history(self, digest: str) -> list[str]:
        """The digests that a file has had, from this one to the one that it must have now."""
        return [digest, *(erasure.files[before] for before, erasure in self.rewrites(digest))]

    def rewrites(self, digest: str) -> Iterator[tuple[str, Erasure]]:
        """Each erasure that rewrites a file, in order, with the digest that it finds."""
        for entry in self.entries:
            if digest in entry.erasure.files:
                yield digest, entry.erasure
                digest = entry.erasure.files[digest]

    def damage(self, ledgers: Iterable[Ledger]) -> list[str]:
        """Each sign that an entry was edited or lost. The ledgers name the entries that rewrote their files."""
        found = [*self.chain.problems(), *self._forgeries.values()]
        for seen in (erased.head for ledger in ledgers for erased in ledger.of_kind(Erased)):
            if seen.number > len(self.chain.entries) or seen.digest != self.chain.digest_at(seen.number):
                found.append(
                    f"The erasure log is broken: entry {seen.number} is not the one in the ledger. "
                    "Restore the log from a backup."
                )
        return found

    def appended(self, erasure: Erasure) -> Self:
        key = self.keys.signing
        statement = _Statement(previous=self.chain.head.digest, erasure=_digest(erasure))
        longer = self.chain.appended(_Content(erasure=erasure, signature=key and sign(statement, key)))
        if longer is None:
            raise RefusedError("Another erasure was recorded at the same moment. Run the command again.")
        return replace(self, chain=longer)

    def countersign(self, ledger: Ledger, dry_run: bool) -> None:
        """Put the signing key's name to the entries since it last did so, and say which those are."""
        key = self.keys.required_key()
        if damage := self.damage([ledger]):
            raise RefusedError(damage[0])

        def is_unanswered(entry: ErasureEntry) -> bool:
            return bool(entry.erasure.footprint) or not (entry.signature and entry.signature.key_id == key.id)

        taken_on = list(takewhile(is_unanswered, reversed(self.chain.entries)))
        for entry in reversed(taken_on):
            progress.note(f"takes on erasure {erasure_line(entry)}")
        if taken_on and not dry_run:
            self.appended(Erasure(footprint=None, reason="Signs the erasures so far."))

    @cached_property
    def _by_id(self) -> dict[str, list[Footprint]]:
        found = defaultdict(list)
        for footprint in self.footprints:
            found[footprint.item].append(footprint)
        return dict(found)

    @cached_property
    def _forgeries(self) -> dict[int, str]:
        """By number, the entries that name a trusted key and are not what it signed."""
        trusted = self.keys.trusted if self.chain.entries else None
        found = {}
        for entry in self.chain.entries:
            if trusted and entry.signature and trusted.name_of(entry.signature.key_id):
                try:
                    _signer(entry, trusted)
                except RefusedError as error:
                    found[entry.number] = f"{error} Restore the log from a backup."
        return found

    @cached_property
    def _weighed(self) -> tuple[list[ErasureEntry], list[str]]:
        trusted = self.keys.trusted if self.chain.entries else None
        if trusted is None:
            return list(self.chain.entries), []
        counted, refused, is_vouched_for = [], [], False
        for entry in reversed(self.chain.entries):
            if entry.number in self._forgeries:
                continue
            try:
                counted.append(entry.model_copy(update={"actor": _signer(entry, trusted)}))
                is_vouched_for |= entry.erasure.footprint is None
            except RefusedError as error:
                if is_vouched_for:
                    counted.append(entry)
                else:
                    refused.append(f"{error} If it is genuine, run `flexjudge sign`.")
        return counted[::-1], refused[::-1]


def erasure_line(entry: ErasureEntry) -> str:
    erasure, start = entry.erasure, f"{entry.number}. {entry.time:%Y-%m-%d %H:%M} UTC, {entry.actor}"
    if erasure.footprint is None:
        return f"{start}: signed the erasures so far"
    return f"{start}: erased {quoted(erasure.footprint.item)}, because: {erasure.reason}"


def _digest(erasure: Erasure) -> str:
    """A field that is added later, with a default, must not undo a signature."""
    return digest_of(erasure.model_dump(exclude_defaults=True))


def _signer(entry: ErasureEntry, trusted: TrustedKeys) -> str:
    what = f"Erasure {entry.number}"
    if entry.signature is None:
        raise RefusedError(f"{what} is not signed.")
    signer, statement = verify(entry.signature, _Statement, trusted, what)
    if statement != _Statement(previous=entry.previous, erasure=_digest(entry.erasure)):
        raise RefusedError(f"{what} is not the one that {signer} signed.")
    return signer

"""The append-only logs."""

from pathlib import Path

import pytest

from flexjudge.errors import RefusedError
from flexjudge.records.decision import Champion
from flexjudge.records.releases import Attempted, Decided, Registered
from flexjudge.registry.chain import now
from flexjudge.registry.ledger import Ledger
from flexjudge.store.workspace import Workspace

CHAMPION = Champion(version=1, weights="champion")


def ledger_of(folder, *entries):
    ledger = Ledger.unread(Workspace(Path("home"), str(Path(folder).absolute())), "judge")
    for events in entries:
        ledger = ledger.appended(events)
    return ledger


def attempted(weights):
    return [Attempted(weights=weights, champion=CHAMPION)]


def decided(number, weights, outcome):
    registered = Registered(version=number, weights=weights, tensors=weights, hosted=False, lineage="", created=now())
    return [
        registered,
        Decided(
            version=number, decision="", outcome=outcome, champion=CHAMPION, attempt=1, bar="", suites=[], time=None
        ),
    ]


def test_of_two_writers_at_one_place_only_the_first_appends():
    ledger = ledger_of("store")
    assert ledger.appended(attempted("a")) and ledger.appended(attempted("b")) is None


def test_a_whole_entry_from_another_log_breaks_the_chain():
    ledger_of("ours", attempted("a"), attempted("b"))
    ledger_of("theirs", attempted("c"))
    Path("theirs/versions/judge/000001.jsonl").replace("ours/versions/judge/000001.jsonl")
    with pytest.raises(RefusedError, match="does not follow the entry before it"):
        ledger_of("ours").caught_up()


def test_an_attempt_counts_unless_it_passed():
    ledger = ledger_of("store", attempted("a"), decided(2, "b", "pass"), decided(3, "c", "regressed"))
    assert [ledger.attempt(weights, "champion") for weights in "abcd"] == [(1, True), (2, True), (2, True), (3, False)]
    assert ledger.attempt("d", "another champion") == (1, False)


@pytest.fixture
def long(tmp_path):
    """Long enough to have a pack."""
    return ledger_of("store", *(attempted(weights) for weights in "abcdefgh")).chain


@pytest.mark.parametrize(
    "harm", [lambda pack: pack[:-9], lambda pack: pack.replace(b'"d"', b'"x"'), lambda pack: b"\xff", lambda pack: b""]
)
def test_a_changed_pack_changes_no_entry(long, harm):
    pack = Path("store/packs/versions/judge.pack")
    whole = pack.read_bytes()
    pack.write_bytes(harm(whole))
    assert pack.read_bytes() != whole and ledger_of("store").caught_up().chain.entries == long.entries
    assert pack.read_bytes() == whole


def test_a_pack_does_not_stand_for_entries_that_are_gone(long):
    for number in range(4, 9):
        Path(f"store/versions/judge/{number:06}.jsonl").unlink()
    assert ledger_of("store").caught_up().chain.entries == long.caught_up().entries == long.entries[:3]


def test_a_full_check_reads_the_entries_that_the_pack_has(long):
    Path("store/versions/judge/000002.jsonl").write_text("damaged")
    (problem,) = ledger_of("store").caught_up().chain.problems()
    assert "000002.jsonl has changed" in problem

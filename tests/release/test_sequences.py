"""Whatever is done in whatever order, the champion has met the bar or has an override, and its records are intact."""

import os
import shutil
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random

import pytest
from mlflow.tracking._tracking_service.utils import _artifact_repos_cache

from flexjudge.records.items import OPPOSITE
from flexjudge.registry.versions import Registry
from flexjudge.store import read
from tests.support.commands import cli, write_lines
from tests.support.here import here
from tests.support.judges import graded
from tests.support.keys import Keyring
from tests.support.state import contents, entry_in, lose_mlflow, mlflow_down, write_entry

pytestmark = [pytest.mark.usefixtures("embedded"), pytest.mark.slow]
MARGINS, SIZES, ACCURACIES = (0.05, 0.05, 0.3), (120, 120, 90), (1.0, 0.975, 0.95, 0.9, 0.8)
FIRST_MENDED, FIRST_REMOVED = 40, 60


@dataclass(frozen=True)
class Gated:
    """A decision, as the test itself remembers it."""

    margin: float
    size: int
    passed: bool
    champion: int | None
    erased: int
    amendments: frozenset[int]

    def meets(self, bar):
        return self.margin <= bar.margin and self.size >= bar.size and self.amendments == bar.amendments


class Team:
    """With keys, ops runs every command, and each release needs the approval of risk too."""

    def __init__(self, factory, rng, keys, empty_database, monkeypatch, new_folder):
        self.factory, self.rng, self.keys, self.empty_database = factory, rng, keys, empty_database
        self.monkeypatch, self.new_folder = monkeypatch, new_folder
        self.accuracy, self.decisions, self.standing, self.released = {}, {}, [], set()
        self.freed, self.erased, self.amendments = set(), 0, frozenset()
        self.approved = set()
        """The decisions that risk has approved since the champion or its exam last changed."""

    @property
    def champion(self):
        return self.standing[-1][0] if self.standing else None

    def _choose_bar(self):
        margin, size = self.rng.choice(MARGINS), self.rng.choice(SIZES)
        self._examine(margin, size)
        return margin, size

    def _examine(self, margin, size):
        """Each amendment so far has mended one label and removed one item."""
        rows = dict(enumerate(graded(120)[:size]))
        for amendment in self.amendments:
            mended = rows[FIRST_MENDED + amendment]
            mended["label"] = OPPOSITE[mended["label"]]
            del rows[FIRST_REMOVED + amendment]
        policy = {"margin": margin, "approvals": 2 if self.keys else 0}
        self.factory.examine(rows.values(), str(write_lines("policy.yaml", [policy])))

    def _gated(self, margin, size, passed):
        return Gated(margin, size, passed, self.champion, self.erased, self.amendments)

    def _latest_decision(self, number):
        return Registry(here(), self.factory.name).find(f"v{number}").decision

    def _approve(self, number):
        with self.monkeypatch.context() as as_risk:
            self.keys.use(as_risk, "risk")
            cli("approve", f"v{number}")
        self.approved.add(self._latest_decision(number))

    def _newest_release(self):
        entry = cli("models", "--json").json["releases"][-1]
        assert entry["approved_by"] == (["ops", "risk"] if self.keys else [])
        self.approved.clear()
        return entry

    def _a_version(self, but=None):
        return self.rng.choice(sorted(self.decisions.keys() - self.freed - {but})[-2:] or [None])

    def register(self):
        bar, accuracy = self._choose_bar(), self.rng.choice(ACCURACIES)
        passed = self.factory.gated(accuracy)["decision"] == "pass"
        number = cli("register", "--json", code=None).json["version"]
        assert number not in self.decisions
        self.accuracy[number], self.decisions[number] = accuracy, [self._gated(*bar, passed)]

    def gate_again(self):
        if number := self._a_version():
            bar = self._choose_bar()
            code = cli("gate", f"v{number}", "--profile=laptop", code=None).code
            assert code in (0, 3, 4)
            self.decisions[number].append(self._gated(*bar, code == 0))

    def approve(self):
        if self.keys and (number := self._a_version(but=self.champion)):
            self._approve(number)

    def promote(self, *override):
        if (number := self._a_version(but=self.champion)) is None:
            return
        latest = self.decisions[number][-1]
        bars = [made for made in self.decisions[number] if not made.passed] + [bar for _, bar in self.standing[-1:]]
        deserved = latest.passed and latest.champion == self.champion and all(map(latest.meets, bars))
        # An erased item leaves the champion's bar, and no bar under which a version was blocked.
        deserved &= all(made.passed or made.erased == latest.erased for made in self.decisions[number])
        if self.keys and self._latest_decision(number) not in self.approved:
            assert "needs the approval of 2" in cli("promote", f"v{number}", "--override=needed", code=5).err
            self._approve(number)
        code = cli("promote", f"v{number}", *override, code=0 if deserved or override else 5).code
        if code == 0:
            assert (self._newest_release()["overrides"] is None) == deserved
            if deserved and self.champion and latest.size == 120:
                assert self.accuracy[number] > self.accuracy[self.champion] - latest.margin
            self.standing.append((number, latest))
            self.released.add(number)

    def override(self):
        self.promote("--override=needed")

    def roll_back(self):
        if cli("rollback", code=0 if len(self.standing) > 1 else 5).code == 0:
            self.standing.pop()
            self.approved.clear()

    def amend(self):
        number, bar = self.standing[-1]
        self.amendments |= {len(self.amendments)}
        new = self.amendments - bar.amendments
        self._examine(bar.margin, bar.size)
        if self.keys:
            assert "needs the approval of 2" in cli("amend", "--reason=wrong", "--json", code=5).json["awaits"]
            self._approve(number)
        cli("amend", "--reason=wrong")
        assert len(self._newest_release()["corrections"]) == 2 * len(new)
        # Its outcome blocks nothing, and the corrections outlast a rollback.
        self.decisions[number].append(self._gated(bar.margin, bar.size, passed=True))
        self.standing = [(older, replace(its, amendments=its.amendments | new)) for older, its in self.standing]

    def clean(self):
        cli("disk", "--clean")

    def free(self):
        if (number := self._a_version()) and not cli(
            "disk", f"--free=v{number}", code=5 * (number in self.released)
        ).code:
            self.freed.add(number)

    def erase(self):
        item = f"item-{self.erased}"
        cli("erase", item, "--reason=asked to")
        assert not any(f"Hardness {self.erased} of".encode() in data for data in contents(here().home).values())
        self.erased += 1

    def move(self):
        here, there = Path.cwd(), self.new_folder()
        for path in list(here.iterdir()):
            shutil.move(path, there)
        self.monkeypatch.chdir(there)
        # MLflow remembers where a run's files are for as long as its process lasts, which a real move outlasts.
        _artifact_repos_cache.clear()
        os.environ["MLFLOW_TRACKING_URI"] = os.environ["MLFLOW_TRACKING_URI"].replace(str(here), str(there))

    def lose_mlflow(self):
        lose_mlflow(self.empty_database)

    def outage(self):
        with mlflow_down():
            self.roll_back()
            self.check()
            if number := self._a_version():
                cli("promote", f"v{number}", "--override=needed", code=1)

    def tamper(self):
        """Edit or drop any entry of each log, and put it back once that has been caught."""
        cli("models", "--rebuild")
        name = self.factory.name
        for folder in (f"versions/{name}", f"releases/{name}/log", *["erasures"] * bool(self.erased)):
            self._tamper_in(folder)

    def _tamper_in(self, folder):
        store = here().store
        names = store.names(folder)
        key = f"{folder}/{self.rng.choice([names[-1], self.rng.choice(names)])}"
        stored = read(store, key)
        for harm in (lambda: write_entry(key, entry_in(key) | {"actor": "another"}), lambda: store.delete(key)):
            harm()
            cli("audit", "v1", code=5)
            store.write(key, stored)

    def check(self):
        registry = Registry(here(), self.factory.name)
        assert registry.log().version == self.champion
        counts = {version.number: len(version.decisions) for version in registry.versions()}
        assert counts.keys() == self.decisions.keys()
        for version in registry.versions():
            assert bool(registry.checkpoint(version).problems()) == (version.number in self.freed)
        for number in {self.champion, max(self.decisions, default=None)} - {None}:
            cli("audit", f"v{number}")


STEPS = {"register": 5, "gate_again": 3, "approve": 2, "promote": 6, "override": 2, "roll_back": 2, "amend": 2}
STEPS |= {"clean": 1, "free": 1, "move": 1, "lose_mlflow": 1, "outage": 2, "tamper": 1, "erase": 2}


@pytest.mark.parametrize(("seed", "is_signed"), [(0, False), (1, True), (2, False), (3, True)])
@pytest.mark.repeats("2-False", "3-True")
def test_random_sequences_keep_the_rules_of_release(
    seed, is_signed, factory, empty_database, monkeypatch, tmp_path_factory
):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "")
    rng = Random(seed)
    keys = Keyring("ops", "risk", root=tmp_path_factory.mktemp("keys")) if is_signed else None
    if keys:
        keys.use(monkeypatch, "ops")
    team = Team(factory, rng, keys, empty_database, monkeypatch, lambda: tmp_path_factory.mktemp("moved"))
    steps = [step for step, times in STEPS.items() for _ in range(times)]
    for step in ["register", "override", *rng.sample(steps, len(steps)), "tamper"]:
        print(step)
        getattr(team, step)()
        team.check()

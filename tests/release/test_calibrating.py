"""`calibrate` and `cascade`, from the command to the verdicts that callers get."""

import json
from functools import partial
from itertools import pairwise, permutations
from pathlib import Path

import pytest

from benchmarks import calibrated_captions, stand_in_judge
from flexjudge import Judge
from flexjudge.errors import InputError, ServiceError
from flexjudge.integrations import compute_score, trl_reward
from flexjudge.judge import judging
from flexjudge.judge.asks import TooLargeError
from flexjudge.judge.parsing import write_reply
from flexjudge.judge.remote import VerdictClient
from flexjudge.params.load import load_params
from flexjudge.records.items import OPPOSITE, Item
from flexjudge.registry.versions import Registry
from flexjudge.release.followers.kserve.smoke import smoke_failure
from flexjudge.release.recalibrating import with_champions_samples
from flexjudge.server.loading import load
from flexjudge.server.served import find_served
from flexjudge.server.switch import Switch
from flexjudge.sources.files import items_of
from flexjudge.uses.best_of.contests import Contest, choices
from tests.support.commands import cli, write_lines
from tests.support.endpoint import endpoint
from tests.support.here import here
from tests.support.judgments import failures
from tests.support.unsure import TOKENS, Unsure, asked, hosted_judge, pairs, use_unsure_judges
from tests.support.verdict_server import metric, picture, server_of

HARD, EASY = (asked(pairs(10, "new")[n]) for n in (1, 5))
LOAD = partial(load, batch_size=8)
CALIBRATE = "--suite=sample.jsonl", "--max-error=0.05", "--json"
ON_KSERVE = "--dry-run", "--manifest", "--set=serving.store_uri=s3://judges/store"
CASCADE = "--pool=pool.jsonl", "--max-loss=0.04", "--json"


@pytest.fixture
def small(factory, embedded, monkeypatch):
    """It is right on 80% of the items."""
    use_unsure_judges(monkeypatch)
    factory.examine(pairs(60, "exam"), policy="laptop")
    write_lines("sample.jsonl", pairs(100, "sample"))
    write_lines("pool.jsonl", map(asked, pairs(100, "pool")))
    return factory


def recording(rows, margin_of):
    """A judge that leads by this much toward the label."""
    replies = []
    for n, row in enumerate(rows):
        scores = [str(5 + margin_of(n) * (side == row["label"])) for side in "ab"]
        for order, step in (("ab", 1), ("ba", -1)):
            replies.append({"id": row["id"], "order": order, "reply": write_reply("So.", *scores[::step])})
    return replies


@pytest.mark.slow
def test_a_dry_run_takes_any_model_and_shows_each_slice():
    rows = pairs(200, "x")
    write_lines("sample.jsonl", rows)
    write_lines("replies.jsonl", recording(rows, lambda n: [1, -1, 0][n % 10] if n % 10 < 3 else 4))
    found = cli("calibrate", "replies.jsonl", *CALIBRATE, "--dry-run").json
    assert [found[key] for key in ("threshold", "kept", "error_rate", "version")] == [4, 0.7, 0, None]
    assert [(part["slice"], part["kept"]) for part in found["slices"]] == [("easy", 1), ("hard", 0)]
    assert "<svg" in Path(found["plot"]).read_text()
    assert "70.0%" in cli("calibrate", "replies.jsonl", *CALIBRATE[:2], "--dry-run").out
    loose = cli("calibrate", "replies.jsonl", "--suite=sample.jsonl", "--max-error=0.5", "--dry-run", "--json").json
    assert (loose["threshold"], loose["kept"], loose["error_rate"]) == (1, 0.9, pytest.approx(1 / 9))

    strict = partial(cli, "calibrate", "replies.jsonl", "--suite=sample.jsonl", "--dry-run", "--json")
    refused = strict("--max-error=0.01", code=4).json
    assert (refused["threshold"], refused["kept"], refused["smallest_limit"]) == (None, 0, 0.017)
    assert "smallest that is possible is 1.7%" in refused["summary"] and strict("--max-error=0.017").json["kept"] == 0.7

    write_lines("large.jsonl", recording(rows, lambda _: 3))
    cascade = partial(cli, "cascade", "replies.jsonl", "--fallback=large.jsonl", "--pool=sample.jsonl", "--json")
    assert [cascade(f"--max-loss={loss}", "--dry-run").json["kept"] for loss in (0.03, 0.2)] == [0.7, 0.9]
    assert cascade("--max-loss=0.001", "--dry-run", code=4).json["threshold"] is None
    assert "flexjudge import" in cascade("--max-loss=0.03", code=2).json["error"]


@pytest.mark.parametrize(
    ("rows", "option", "code", "words"),
    [
        (pairs(5, "x"), "--max-error=5", 2, "write 0.05"),
        ([row | {"mined_from": ["a-judge"]} for row in pairs(5, "x")], "--max-error=0.1", 5, "was mined"),
        ([asked(row) for row in pairs(5, "x")], "--max-error=0.1", 2, "label"),
    ],
)
def test_items_that_can_back_no_promise_are_refused(rows, option, code, words):
    write_lines("sample.jsonl", rows)
    assert words in cli("calibrate", "rules", "--suite=sample.jsonl", option, "--dry-run", code=code).err


def test_a_calibrated_version_abstains_and_its_successor_gets_a_threshold_of_its_own(small):
    small.champion()
    assert Judge.load().compare(**HARD).confidence is None
    tried = cli("calibrate", "v1", *CALIBRATE, "--dry-run").json
    Unsure.calls = 0
    made = cli("calibrate", "v1", *CALIBRATE).json
    assert (made["version"], made["threshold"], tried["model_calls"], Unsure.calls) == (2, 5, 200, 0)
    decision = made["decision"]
    assert decision["scores"][0]["values"]["candidate"] == decision["scores"][0]["values"]["champion v1"] == 0.8
    assert "It abstained on 30.0% of text, and was wrong on 0.0%" in " ".join(decision["notes"])
    assert not cli("calibrate", "v2", *CALIBRATE).json["new"]
    cli("promote", "v2")
    rate = cli("winrate", "sample.jsonl", "--json").json
    assert rate["no_verdict"] == 30 and rate["judge_alone"]["lower"] < 0.35 < 0.65 < rate["judge_alone"]["upper"]

    unsure, sure = Judge.load().batch([HARD, EASY])
    assert (unsure.verdict, unsure.scores, unsure.abstained, unsure.margin) == (None, None, True, -1)
    assert (sure.verdict, sure.abstained) == ("a", False)
    assert unsure.confidence == pytest.approx(1 / 3, abs=0.05) and sure.confidence > 0.95
    (known,) = items_of([("The item", pairs(10, "new")[0])], Item, Path())
    with server_of(Switch(served := find_served(here(), "v2", small.name, None, None), LOAD)) as client:
        smoke = partial(smoke_failure, VerdictClient(str(client.base_url)), served.weights, served.settings)
        assert smoke(known) is None and "misjudged" in smoke(known.model_copy(update={"label": "b"}))
        assert metric(client, "flexjudge_abstentions_total") == 2
    assert Judge.load(overrides=["judge.decoding.max_new_tokens=99"]).compare(**HARD).confidence is None

    named = with_champions_samples(Registry(here(), small.name), load_params("laptop").evaluate)
    assert named.calibration.source == "sample.jsonl"
    assert small.champion(lead=6) == "v3"
    audit = cli("audit", "--json").json
    assert audit["calibration"]["threshold"] == 6 and audit["lineage"]["train"] and audit["decision"]["attempt"] == 1
    Path("sample.jsonl").unlink()
    assert "evaluate.calibration" in cli("evaluate", "--for-gate", code=2).err
    cli("evaluate", "--for-gate", "--set=evaluate.calibration=false")


@pytest.mark.slow
def test_trained_items_are_refused_and_the_policy_limits_abstentions(small):
    small.version()
    traces = [json.loads(line) for line in Path("build/distill/traces.jsonl").read_text().splitlines()]
    write_lines("seen.jsonl", {row["question"]: asked(row) | {"label": "a"} for row in traces}.values())
    for more in (["--dry-run"], []):
        assert "was trained on" in cli("calibrate", "v1", "--suite=seen.jsonl", *more, code=5).err
    policy = write_lines(
        "strict.yaml", [{"margin": 0.15, "base_by_yes_or_no": False, "health": {"max_abstained": 0.2}}]
    )
    blocked = cli("calibrate", "v1", *CALIBRATE, f"--set=gate.policy={policy}", code=3).json
    assert failures(blocked["decision"])["text abstentions"]["candidate"] == 0.3

    lines = list(
        calibrated_captions.lines(here(), "v1", None, write_lines("all.jsonl", pairs(300, "x")), [0.001, 0.05])
    )
    assert "No promise is possible" in lines[1] and lines[2].startswith("| 0.05 | 5 |") and "| 0.0% |" in lines[2]
    halves = [f"build/captions/{half}.jsonl" for half in calibrated_captions.HALVES]
    with endpoint(stand_in_judge.reply_by_labels(stand_in_judge.suites_of(halves, None))) as url:
        made = cli("cascade", "v1", f"--fallback={url}", f"--pool={halves[0]}", *CASCADE[1:]).json
    assert made["threshold"] == 5 and made["decision"]["scores"][0]["values"]["candidate"] == 1


@pytest.mark.slow
def test_a_score_near_the_middle_is_no_reward(small):
    small.version()
    rows = [
        {"question": row["question"], "response": row["response_a"], "label": {"a": "pass", "b": "fail"}[row["label"]]}
        for row in pairs(100, "graded")
    ]
    write_lines("sample.jsonl", rows)
    assert cli("calibrate", "v1", *CALIBRATE).json["threshold"] == 2.5
    judge = Judge.load("v2")
    assert trl_reward(judge)(prompts=["hard 1?", "easy 1?"], completions=["worth 8"] * 2) == [None, 8]
    reward = compute_score("mine", "worth 8", "", {"question": "hard 1?"}, judge=judge)
    assert reward == {"score": 0, "unreadable": 1, "abstained": 1}
    assert judge.compare(**HARD).verdict == "b"


def test_in_best_of_an_unsure_score_stands_between_a_sure_fail_and_a_sure_pass(monkeypatch):
    shared = {"id": "x", "reasoning": "", "shown": "ab", "unreadable": 0, "replies": 1, "vote_agreement": 1}
    given = {
        "unreadable": {"score": None, "abstained": True},
        "fail": {"score": 1, "margin": -4.5},
        "unsure": {"score": None, "margin": -0.5, "abstained": True},
        "pass": {"score": 9, "margin": 3.5},
    }
    monkeypatch.setattr(
        judging, "score", lambda _, items, __: (judging.Score(**shared, **given[i.response]) for i in items)
    )
    contests = [Contest(id="x", question="?", responses=two) for two in pairwise(given)]
    assert [made.picks[-1] for made in choices(None, contests, "pointwise")] == [1, 1, 1]


@pytest.mark.slow
def test_endpoints_and_recorded_replies_need_no_profile():
    rows = pairs(100, "x")
    write_lines("sample.jsonl", rows)
    write_lines("replies.jsonl", recording(rows, lambda _: 4))
    with hosted_judge() as hosted:
        for judge, fallback in permutations(["replies.jsonl", hosted.url]):
            assert cli("calibrate", judge, *CALIBRATE, "--dry-run").json["kept"] == 1
            both = judge, f"--fallback={fallback}", "--pool=sample.jsonl", *CASCADE[1:]
            assert cli("cascade", *both, "--dry-run", "--limit=60").json["kept"] == 1
            assert cli("winrate", "sample.jsonl", f"--judge={judge}", "--json").json["judge_alone"]["value"] == 0.5


@pytest.mark.parametrize("prompt", [{"compare": "alone"}, pytest.param({}, marks=pytest.mark.slow)])
@pytest.mark.slow
def test_a_cascade_replaces_a_hosted_champion_that_its_small_judge_cannot(small, prompt):
    with hosted_judge() as hosted:
        cli("import", hosted.url, "--profile=laptop")
        cli("promote", "v1")
        small.configure(prompt={"style": "brief", **prompt})
        assert small.version() == "v2" and cli("promote", "v2", code=5)
        hosted.asked.clear()
        made = cli("cascade", "v2", "--fallback=v1", *CASCADE).json
        assert (made["version"], made["threshold"], made["kept"], made["fallback_tokens"]) == (3, 5, 0.7, 2 * TOKENS)
        # On the exam it has the champion's own replies.
        assert len(hosted.asked) == 200 and made["decision"]["scores"][0]["values"]["candidate"] == 1
        saving = f"handed over 30.0% of text to its fallback. Keeping the rest saves about {42 * 2 * TOKENS:,} hosted"
        assert saving in Path(made["report"].removeprefix("file://")).read_text()
        cli("promote", "v3")
        assert "hands a pair to v1" in cli("audit").out
        rate = cli("winrate", "pool.jsonl", "--json").json
        assert (rate["no_verdict"], rate["judge_alone"]["value"]) == (0, 0.5)
        assert "flexjudge-fallback" in cli("promote", "v3", *ON_KSERVE).out

        served = find_served(here(), "@champion", small.name, None, None)
        with server_of(Switch(served, LOAD)) as client:

            def answers():
                replies = client.post("/v1/batch", json={"items": [HARD, EASY]}).json()["results"]
                return [(reply["verdict"], reply["judged_by"], reply["cause"]) for reply in replies]

            assert answers() == [("a", "fallback", None), ("a", "judge", None)]
            assert trl_reward(str(client.base_url))(prompts=["hard 1?"], completions=["worth 8"]) == [8]
            hosted.is_down = True
            assert answers() == [(None, "fallback", "The fallback is down."), ("a", "judge", None)]
            assert trl_reward(str(client.base_url))(prompts=["hard 1?"], completions=["worth 8"]) == [None]
            with pytest.raises(ServiceError, match="fallback is down"):
                compute_score("mine", "worth 8", "", {"question": "hard 1?"}, judge=str(client.base_url))
            body = {"query": ["hard 1? worth 8"], "prompts": ["hard 1?"]}
            assert client.post("/get_reward", json=body).status_code == 503
            names = "verdicts", "handed_over", "abstentions", "hosted_tokens_saved"
            counts = [metric(client, f"flexjudge_{name}_total", task="compare") for name in names]
            assert counts == [4, 2, 1, 4 * TOKENS]
        assert (
            "down for maintenance"
            in cli("cascade", "v2", "--fallback=v1", "--pool=sample.jsonl", CASCADE[1], code=1).err
        )
        hosted.is_down = False
        cli("rollback")
        assert Judge.load().compare(**EASY).engine == "external"


@pytest.mark.slow
def test_a_fallback_with_weights_is_kept_and_audited_and_a_retrained_cascade_has_it_too(small):
    small.version(knows_all=True)
    small.version()
    assert cli("cascade", "v2", "--fallback=v1", *CASCADE).json["version"] == 3
    assert "is a cascade itself" in cli("cascade", "v2", "--fallback=v3", *CASCADE, code=2).err
    assert cli("calibrate", "v3", *CALIBRATE).json["kept"] == 1
    cli("promote", "v4")
    assert "only its own checkpoint" in cli("promote", "v4", *ON_KSERVE, code=2).err
    assert "fallback of" in cli("disk", "--free=v1", code=5).err
    small.champion(lead=6)
    result = Judge.load().compare(**HARD)
    assert (result.verdict, result.judged_by, result.confidence > 0.95) == ("a", "fallback", True)
    audit = cli("audit", "--json").json
    assert audit["cascade"]["threshold"] == 6
    (weights,) = here().path.glob(f"store/checkpoints/{audit['cascade']['fallback']['checkpoint']}/*.safetensors")
    weights.chmod(0o644)
    weights.write_bytes(b"other")
    assert "has changed" in cli("audit", code=5).out
    assert "has changed" in cli("rollback", code=5).err
    assert "has changed" in cli("promote", "v3", "--override=Despite it.", code=5).err


@pytest.mark.slow
def test_a_fallback_brings_its_blocks_and_its_training_rows_along(small, monkeypatch):
    small.version(knows_all=True)
    traces = [json.loads(line) for line in Path("build/distill/traces.jsonl").read_text().splitlines()]
    seen = list({row["question"]: asked(row) | {"label": "a"} for row in traces}.values())
    write_lines("seen.jsonl", seen)
    Path("other").mkdir()
    Path("other/config.json").write_text(json.dumps({"seed": 9}))
    Path("other/model.safetensors").write_bytes(b"other weights")
    cli("import", "other", "--profile=laptop", code=None)
    cascade = partial(cli, "cascade", "v2", "--fallback=v1", CASCADE[1])
    assert "fallback v1 was trained on" in cascade("--pool=seen.jsonl", code=5).err
    assert (
        "fallback v1 was trained on" in cascade(CASCADE[0], "--set=evaluate.suites.more.source=seen.jsonl", code=5).err
    )
    cascade(CASCADE[0])
    assert "fallback v1 was trained on" in cli("calibrate", "v3", "--suite=seen.jsonl", code=5).err

    generate = Unsure.generate

    def refusing(model, requests):
        if model._config.get("knows_all") and any("long" in request.item.question for request in requests):
            raise InputError("The prompt is too long.")
        return generate(model, requests)

    monkeypatch.setattr(Unsure, "generate", refusing)
    refused, beside = Judge.load("v3").batch([HARD | {"question": "hard and long?"}, HARD], return_errors=True)
    assert isinstance(refused, TooLargeError) and (beside.verdict, beside.judged_by) == ("a", "fallback")

    write_lines("failed.jsonl", [row | {"label": OPPOSITE[row["label"]]} for row in pairs(60, "failed")])
    cli("gate", "v1", "--set=evaluate.suites.more.source=failed.jsonl", code=3)
    assert "v1, with its fallback's tensors, was blocked" in cli("promote", "v3", code=5).err


@pytest.mark.slow
def test_a_dry_run_counts_the_thresholds_and_the_fallback_and_a_hub_model_names_no_endpoint(small, monkeypatch):
    def calls(*more):
        return {line["role"]: line["calls"] for line in cli("run", "--dry-run", "--json", *more).json["spending"]}

    small.version()
    with hosted_judge() as hosted:
        cli("cascade", "v1", f"--fallback={hosted.url}", *CASCADE, code=None)
    cli("promote", "v2", "--override=Only its settings matter here.")
    cascade, both = calls(), calls("--set=evaluate.calibration.source=sample.jsonl")
    assert [both[role] - cascade[role] for role in ("candidate", "candidate's fallback")] == [200, 200]
    # Its replies on the pool are cached.
    assert cascade["candidate's fallback"] <= cascade["candidate"] - 200 and cascade["champion's fallback"]

    registry = Registry(here(), small.name)
    folder = registry.checkpoint(registry.find("v2")).folder()
    monkeypatch.setattr("flexjudge.models.finding.snapshot", lambda *_: (folder, "0" * 40))
    assert "would send your items to" in cli("winrate", "pool.jsonl", "--judge=someone/judge", code=5).err


def test_the_stand_in_for_a_hosted_judge_goes_by_the_image():
    rows = [{"question": "Which?", "response_a": "red", "response_b": "blue"} for _ in range(2)]
    for row, color, label in zip(rows, ("red", "blue"), "ab", strict=True):
        Path(f"{color}.png").write_bytes(picture(color))
        row |= {"image": f"{color}.png", "label": label}
    items = list(items_of([("The item", row) for row in rows], Item, Path()))
    with endpoint(stand_in_judge.reply_by_labels([items])) as url:
        judge = Judge.load(f"{url}#judge")
        verdicts = [judge.compare(**asked(rows[0]), image=image).verdict for image in ("red.png", "blue.png", None)]
    assert verdicts == ["a", "b", "tie"]


@pytest.mark.slow
def test_a_hosted_judge_is_calibrated_too_and_an_import_keeps_that_unless_its_settings_change(small):
    with hosted_judge() as hosted:
        assert cli("calibrate", hosted.url, "--profile=laptop", *CALIBRATE).json["kept"] == 1
        hosted.asked.clear()
        cli("import", f"{small.name}/v1", "--set=registry.name=other")
        assert not hosted.asked
        assert Judge.load("v1", overrides=["registry.name=other"]).compare(**EASY).confidence > 0.95
        assert "has no confidence" in cli("import", "v1", "--set=prompt.rubric=Be terse.").err
        assert Judge.load("v2").compare(**EASY).confidence is None

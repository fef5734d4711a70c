"""A team's own judge becomes the champion to beat."""

import json
import re
import shutil
from pathlib import Path

import httpx2
import pytest

from tests.support.commands import cli, read_lines, write_lines
from tests.support.endpoint import completion, endpoint, text_of
from tests.support.judges import SimulatedJudge, graded
from tests.support.judgments import failures, on_both_figures

pytestmark = pytest.mark.usefixtures("embedded")
OWN_WORDS = "--set=prompt.template=prompt.txt", "--set=prompt.verdicts=brackets"


@pytest.fixture
def hosted(factory):
    """Right on 90% of the graded items when asked in its own words, and on 70% when told to hurry."""
    asked = []

    def reply(request):
        asked.append(text := text_of(request))
        number, count = map(int, re.search(r"Hardness (\d+) of (\d+)", text).groups())
        # A trick changes one of the two responses, and the other still shows the order.
        x_is_first = bool(re.search("^(One: x|Two: y)$", text, re.MULTILINE))
        first_is_better = x_is_first == (number % 2 == 0)
        right = number < count * (0.7 if "Hurry" in text else 0.9)
        return completion(f"Looked. [[{'A' if first_is_better == right else 'B'}]]", model="hosted-1")

    Path("prompt.txt").write_text("{question}\nOne: {response_a}\nTwo: {response_b}")
    factory.examine(graded(120))
    with endpoint(reply) as url:
        yield url, asked


def imported(url, *words, code=0):
    return cli("import", url, *OWN_WORDS, "--set=judge.decoding.temperature=0", "--json", *words, code=code).json


@pytest.mark.slow
def test_the_first_retrained_judge_must_beat_the_hosted_one_from_its_stored_replies(factory, hosted):
    url, asked = hosted
    SimulatedJudge.loaded.clear()
    assert imported(url)["decision"]["scores"][0]["values"] == {"candidate": 0.9} and not SimulatedJudge.loaded
    cli("promote", "v1")
    audit = cli("audit", "--json").json
    assert audit["lineage"]["imported"]["name"] == url and audit["lineage"]["imported"]["revision"]
    assert "hosted-1" in json.dumps(audit["evidence"]["usage"])
    assert "imported from" in cli("audit", "--format=card").out and cli("audit", "--format=in-toto").json["subject"]
    assert "hosted" in cli("serve", "v1", code=2).err
    asked.clear()
    assert failures(factory.gated(0.7))["text against champion v1"]["status"] == "regressed"
    factory.champion(0.9)
    assert not asked
    # Once replaced it is no anchor, so its endpoint may go.
    assert {check["against"] for check in factory.gated(0.9)["checks"]} == {"champion v2", None}
    assert "cannot serve" in cli("rollback", "--set=serving.namespace=default", code=5).err
    cli("rollback")
    assert cli("evaluate", "@champion", "--json").json["suites"]["text"]["accuracy"] == 0.9 and not asked


@pytest.mark.slow
def test_an_endpoint_that_breaks_on_anything_but_its_own_prompt_is_imported_but_replaces_no_scorer(factory, hosted):
    def only_pairs(request):
        if "One: " not in text_of(request):
            return 500, {"error": {"message": "no such prompt"}}
        return 200, httpx2.post(f"{hosted[0]}/chat/completions", json=request).json()

    with endpoint(only_pairs) as url:
        assert {line["suite"] for line in imported(url, "--revision=june")["decision"]["scores"]} == {"text"}
        cli("promote", "v1")
        factory.champion(0.9)
        assert "items in a row" in imported(url, "--revision=july", code=1)["error"]


@pytest.mark.slow
def test_a_replaced_endpoint_is_still_the_anchor_after_an_amendment_and_is_not_asked(factory, hosted):
    url, asked = hosted
    Path("other.txt").write_text("Please. " + Path("prompt.txt").read_text())
    imported(url, "--revision=june")
    cli("promote", "v1")
    imported(url, "--revision=june", "--set=prompt.template=other.txt")
    cli("promote", "v2")
    factory.examine([row | {"label": "b"} if row["id"] == "item-0" else row for row in graded(120)[:-1]])
    asked.clear()
    cli("amend", "--reason=x")
    assert "anchor v1" in {check["against"] for check in factory.gated()["checks"]}
    assert all(text.startswith("Please.") for text in asked)


@pytest.mark.slow
def test_a_new_prompt_for_the_same_hosted_model_is_gated_like_new_weights(hosted):
    url, asked = hosted
    imported(url, "--revision=june")
    cli("promote", "v1")
    asked.clear()
    assert not imported(url, "--revision=june")["new"] and not asked
    Path("prompt.txt").write_text("Hurry. " + Path("prompt.txt").read_text())
    made = imported(url, "--revision=june", code=3)
    assert (made["version"], made["decision"]["scores"][0]["values"]) == (2, {"champion v1": 0.9, "candidate": 0.7})


@pytest.mark.slow
def test_a_hosted_judge_that_is_unreadable_or_at_chance_is_blocked(factory):
    factory.examine(graded(120), adversarial=True)
    with endpoint(lambda _: completion("<answer>A</answer>")) as url:
        assert "text against chance" in failures(cli("import", url, "--json", code=3).json["decision"])


def test_a_checkpoint_from_elsewhere_is_copied_gated_against_the_base_and_registered(factory):
    factory.examine(graded(120))
    shutil.copytree("base", "theirs")
    write_lines("theirs/config.json", [{"accuracy": 0.9, "seed": 7}])
    made = cli("import", "theirs", "--set=judge.decoding.temperature=0", "--json").json
    assert made["decision"]["scores"][0]["values"] == {"base": 0.5, "candidate": 0.9}
    shutil.rmtree("theirs")
    cli("promote", "v1")
    assert "imported" in cli("audit").out
    cli("gate", "v1")
    assert "text against champion v1" in failures(factory.gated(0.7))
    assert "cannot be imported" in cli("import", "rules", code=2).err


@pytest.mark.slow
def test_a_sampling_endpoint_gives_all_its_replies_at_import(factory, hosted):
    url, asked = hosted
    cli("import", url, *OWN_WORDS, "--set=judge.decoding.temperature=0.6")
    cli("promote", "v1")
    # Eight votes on each item, 30% of the items under a trick in each order, and 24 pairs both scored and ranked.
    replies = 8 * 120 + 2 * 36 + 2 * 24 + 2 * 24
    assert len(asked) == replies
    assert factory.gated(0.9)["decision"] == "pass" and len(asked) == replies


@pytest.mark.slow
def test_new_prompts_cannot_wear_a_hosted_judge_away(factory):
    def reply(request):
        if not (asked := re.search(r"Level (\d+)\. Hardness (\d+)", text := text_of(request))):
            return completion("I only compare.")
        level, number = map(int, asked.groups())
        return completion("[[A]]" if (("One: x" in text) == (number % 2 == 0)) == (number < level) else "[[B]]")

    factory.examine(graded(100), policy="laptop")
    with endpoint(reply) as url:
        for level, code in ((100, 0), (92, 0), (84, 3)):
            Path("prompt.txt").write_text(f"Level {level}. {{question}}\nOne: {{response_a}}\nTwo: {{response_b}}")
            made = imported(url, code=code)
            cli("promote", f"v{made['version']}", code=5 if code else 0)
    assert list(failures(made["decision"])) == on_both_figures("text against anchor v1")


@pytest.fixture
def probed(factory, monkeypatch):
    """A judge answers the probe as well as its checkpoint's `sight` says."""

    def log_probabilities(self, choices):
        numbers = [int(re.search(r"\d+", choice.prompt.parts[0])[0]) for choice in choices]
        return [[0, -1] if (n % 2 == 0) == (n < self._config.get("sight", 95)) else [-1, 0] for n in numbers]

    monkeypatch.setattr(SimulatedJudge, "log_probabilities", log_probabilities, raising=False)
    write_lines(
        "probe.jsonl", ({"question": f"Sight {n}", "options": ["p", "q"], "answer": "pq"[n % 2]} for n in range(100))
    )
    factory.examine(graded(120), policy="laptop")
    factory.profile["evaluate"]["probes"] = {"sight": {"source": "probe.jsonl"}}
    factory.configure()
    factory.champion(0.9)


@pytest.mark.slow
def test_a_base_that_sees_less_does_not_lower_the_probes(factory, probed):
    assert list(failures(factory.gated(0.9, sight=70))) == ["sight against base", "sight against champion v1"]
    cli("register", code=3)
    for name, sight in {"weak": 70, "strong": 99}.items():
        shutil.copytree("base", name)
        write_lines(f"{name}/config.json", [{"accuracy": 0.5, "seed": 0, "sight": sight}])
    assert "another base" in cli("import", "build/train/checkpoint", "--set=student.model=weak", code=5).err
    factory.configure(student={"model": "weak"})
    assert "sight against champion v1" in cli("promote", factory.version(0.9, sight=70), code=5).err
    factory.configure(student={"model": "strong"})
    factory.champion(0.9, sight=95)
    write_lines("weak/config.json", [{"accuracy": 0.5, "seed": 0, "sight": 88}])
    factory.configure(student={"model": "weak"})
    assert "sight against the earlier base" in cli("promote", factory.version(0.9, sight=88), code=5).err


@pytest.mark.slow
def test_a_hosted_champion_does_not_take_the_probes_out_of_the_bar(factory, hosted, probed):
    assert imported(hosted[0], code=3)["decision"]["advice"][0]["suites"] == ["text (scored)", "text (ranked)"]
    cli("promote", "v2", "--override=Nobody asks it for scores")
    del factory.profile["evaluate"]["probes"]
    factory.configure()
    assert "it was not gated on sight" in cli("promote", factory.version(0.9), code=5).err


@pytest.mark.slow
def test_our_own_checkpoint_under_another_prompt_is_still_checked_for_overlap(factory):
    factory.version()
    words = "import", "build/train/checkpoint", "--set=judge.decoding.max_new_tokens=99"
    assert "was trained on the item" in cli(*words, "--set=evaluate.suites.text.seed=0", code=5).err
    assert cli(*words, "--json").json["version"] == 2


@pytest.mark.slow
def test_a_hosted_champion_teaches_from_preferences_with_a_rubric(factory, hosted):
    url, asked = hosted
    imported(url)
    cli("promote", "v1")
    rows = [{"prompt": f"Train: Hardness {2 * n} of 999.", "chosen": "x", "rejected": "y"} for n in range(12)]
    prompts = {"source": str(write_lines("preferences.jsonl", rows)), "rubric": "Be kind."}
    factory.configure(teacher={"model": "v1"}, distill={"prompts": prompts}, prompt={"answer": "choice"})
    asked.clear()
    assert factory.gated(0.9)["champion"]["version"] == 1
    assert len(asked) == 24 and all("Be kind." in text and "One: " in text for text in asked)
    row = read_lines("build/curate/rows.jsonl")[0]
    assert "Be kind." in row["prompt"][-1]["content"] and re.search("<answer>[AB]<", row["completion"][0]["content"])


@pytest.mark.slow
def test_a_hosted_champion_that_was_imported_with_no_tricks_is_not_asked_about_them(factory, hosted):
    url, asked = hosted
    imported(url, "--set", f"gate.policy={write_lines('before.yaml', [{'tricks': {'share': 0}}])}")
    cli("promote", "v1")
    asked.clear()
    decision = factory.gated(0.9)
    assert decision["decision"] == "pass" and not asked and "imported with no tricks" in decision["notes"][0]

"""The judging interface, best-of-N, DPO and molecules."""

import json
import re
from pathlib import Path

import pytest
import torch

from flexjudge import Judge
from flexjudge.errors import InputError
from flexjudge.uses.best_of.contests import Contest
from tests.support import layouts
from tests.support.commands import cli, read_lines, write_lines
from tests.support.endpoint import completion, endpoint, merit, text_of
from tests.support.qwen import tensors
from tests.support.tiny import QUESTION, install


@pytest.fixture
def champion(tiny, embedded):
    install(tiny)
    for words in (
        "distill",
        "curate",
        "train",
        "evaluate --for-gate",
        "gate --evidence build/evaluate --out build/gate",
    ):
        cli(*words.split())
    cli("register")
    cli("promote", "v1")


@pytest.mark.slow
def test_the_champion_judges_with_the_settings_stored_in_it(champion):
    profile = json.loads(Path("params/laptop.yaml").read_text())
    Path("params/laptop.yaml").write_text(json.dumps(profile | {"prompt": {"style": "full"}}))
    result = Judge.load("@champion").compare(QUESTION, "red", "blue", image="data/suites/1.png")
    assert (result.verdict, result.scores, result.orders_agree, result.vote_agreement) == ("b", (2, 9), True, 1)
    assert result.reasoning.startswith("It is blue")
    assert (
        cli("judge", "-q", QUESTION, "-r", "red", "-r", "blue", "--image=data/suites/0.png", "--json").json["verdict"]
        == "a"
    )
    cli("judge", "--file=data/suites/colors.jsonl", "--out=results.jsonl")
    assert [r["verdict"] for r in read_lines("results.jsonl")] == [
        r["label"] for r in read_lines("data/suites/colors.jsonl")
    ]


def test_score_rank_and_disagreement():
    with endpoint(merit) as url:
        judge = Judge.load(url)
        assert judge.score("q", "worth 40", scale=(0, 50), votes=3).score == 40
        ranked = judge.rank("q", ["worth 5", "worth 2", "worth 9"])
        assert (ranked.ranking, ranked.scores, ranked.orders_agree) == ([2, 0, 1], [5, 2, 9], True)
        unread = judge.compare("q", "no number", "none", votes=2)
        assert (unread.verdict, unread.unreadable, unread.orders_agree) == (None, 4, False)
        with pytest.raises(InputError, match="not a valid molecule"):
            judge.score("q", "x", smiles="C1CC")
    with endpoint(lambda _: completion("<think>First.</think><answer>9</answer><answer>2</answer>")) as url:
        biased = Judge.load(url).compare("q", "x", "y")
    assert (biased.verdict, biased.orders_agree, biased.vote_agreement) == ("tie", False, 0)


def test_best_of_2_on_mmmu_pro_gives_its_known_baselines(shared_data):
    both = (read_lines(shared_data / f"mmmu_pro_candidates/gpt-4o_standard10_{way}.jsonl") for way in ("cot", "direct"))
    rows = [
        {
            "id": a["id"],
            "question": a["question"],
            "responses": [a["response"], b["response"]],
            "correct": [a["if_right"], b["if_right"]],
        }
        for a, b in zip(*both, strict=True)
    ]
    shown = cli("best-of", write_lines("candidates.jsonl", rows)).out
    assert re.search(r"perfect selector +\S+ +62.77%", shown) and re.search(r"random choice +47.57% +47.57%", shown)
    assert "<svg" in Path("build/best-of/best-of.html").read_text()


@pytest.mark.slow
@pytest.mark.parametrize("method", ["knockout", "pointwise"])
def test_best_of_n_relates_each_judges_accuracy_to_its_gain(method):
    def judge(request):
        """`good` follows the numbers, `bad` reverses them, and `blind` gives all the same."""
        turn = {"good": int, "bad": lambda value: 10 - int(value), "blind": lambda _: 5}[request["model"]]
        return completion("".join(f"<answer>{turn(v)}</answer>" for v in re.findall(r"worth (\d+)", text_of(request))))

    rows = [{"question": f"q{n}", "responses": [f"worth {v}" for v in (2, 9, 4, 3)], "answer": "9"} for n in range(40)]
    pairs = write_lines(
        "pairs.jsonl", [{"question": "q", "response_a": "worth 9", "response_b": "worth 2", "label": "a"}]
    )
    with endpoint(judge) as url:
        judges = (f"--judge={url}#{name}" for name in ("good", "bad", "blind"))
        found = cli(
            "best-of", write_lines("c.jsonl", rows), *judges, f"--method={method}", "--suite", pairs, "--json"
        ).json
    good, bad = found["curves"][f"{url}#good"], found["curves"][f"{url}#bad"]
    assert good["accuracy"] == found["curves"]["perfect selector"]["accuracy"] and good["gain"]["value"] == 0.75
    assert -1 <= good["gain"]["lower"] < 0.75 < good["gain"]["upper"] <= 1
    assert bad["accuracy"][-1] == 0 and 0.8 < found["correlation"] < 1
    assert read_lines("build/best-of/chosen.jsonl")[0]["response"] == "worth 9"


@pytest.mark.slow
def test_preferences_tune_a_policy_whose_audit_leads_to_its_judge(champion):
    def policy(request):
        """Gives the same answer twice where the picture is told of, and otherwise one of each."""
        return completion("red" if request["temperature"] == 0.8 or "It is" in text_of(request) else "blue")

    asked = [
        {"id": n, "question": "It is red. " * (n == 4) + QUESTION, "image": f"data/suites/{n}.png"} for n in range(5)
    ]
    with endpoint(policy) as url:
        wanted = {
            "policy": {"model": url},
            "base": {"model": "base"},
            "train": {"learning_rate": 1e-4, "epochs": 2, "warmup": 0},
        }
        wanted["prompts"] = {"source": str(write_lines("asked.jsonl", asked))}
        made = cli("dpo", f"--set=preferences={json.dumps(wanted)}", "--json").json
    assert made["preferences"]["dropped"] == {"the answers are the same": 1}
    rows = read_lines(next(Path(".flexjudge/pipelines").rglob("rows.jsonl")))
    assert [(row["chosen"][0]["content"], row["rejected"][0]["content"]) for row in rows] == [
        ("red", "blue"),
        ("blue", "red"),
    ] * 2

    policies = "--set=registry.name=flexjudge-policy"
    audit = cli("audit", "v1", policies, "--json").json
    losses = audit["lineage"]["train"]["losses"]
    assert losses[0] == pytest.approx(0.693, abs=0.01) and losses[-1] < losses[0]
    assert (audit["judge"]["name"], audit["judge"]["champion"]) == ("flexjudge", 1)
    assert "judge: flexjudge v1" in cli("audit", "v1", policies).out
    taught = cli("audit", "--trained-on", read_lines("build/curate/rows.jsonl")[0]["id"]).out
    assert "flexjudge-policy v1: its teacher was flexjudge v1" in taught
    assert "no decision" in cli("promote", "v1", policies, code=5).err
    next(Path(".flexjudge/store/checkpoints", audit["judge"]["version"]["weights"]).glob("*.safetensors")).unlink()
    assert "model.safetensors is missing" in cli("audit", "v1", policies, code=5).out


MOLECULES = ["CCO", "c1ccccc1", "CC(=O)Oc1ccccc1C(=O)O", "NCC(=O)O"]
PAMPA = "--suite=pampa", "--from=native", "--json"


def test_pampa_shows_balanced_accuracy_beside_the_majority_class():
    def always_high(request):
        assert "Molecule (SMILES)" in text_of(request)
        return completion("<answer>A</answer>" if "A\nHigh" in text_of(request) else "<answer>B</answer>")

    layouts.pampa("native", MOLECULES)
    with endpoint(always_high) as url:
        figures = cli("evaluate", url, *PAMPA).json["suites"]["pampa"]["figures"]
        assert [figures[name]["value"] for name in ("accuracy", "majority_class", "balanced_accuracy")] == [
            0.75,
            0.75,
            0.5,
        ]
        layouts.pampa("native", ["CCO", "C1CC"])
        assert 'pampa.json, molecule 1: smiles "C1CC" is not a valid' in cli("evaluate", url, *PAMPA, code=2).err


@pytest.mark.slow
def test_a_text_backbone_is_tuned_and_picks_among_a_served_policys_answers_on_molecules(random_model, embedded):
    base = random_model("llama")
    small = f"student.model={base}", "teacher={model: rules}", "distill={prompts: {source: 'generated:scenes'}}"
    small += "curate={rows: 4, single_share: 0, pair_tokens: 0}", "train={warmup: 0, embeddings: true}"
    small += "judge={decoding: {max_new_tokens: 4}}", "evaluate.suites={pampa: {source: pampa, folder: native}}"
    layouts.pampa("native", MOLECULES)
    for stage in ("distill", "curate", "train"):
        cli(stage, "--profile=flex-mol-llama", *(f"--set={value}" for value in small))
    from transformers import LlamaForCausalLM

    loaded = LlamaForCausalLM.from_pretrained("build/train/checkpoint").state_dict()
    assert all(not torch.equal(tensor, loaded[name]) for name, tensor in tensors(base).items())
    assert cli("evaluate", *PAMPA).json["suites"]["pampa"]["judgments"] == 8
    with endpoint(lambda request: completion(f"Try {request['seed']}.\nHigh permeability")) as url:
        words = "pampa", "--from=native", f"--policy={url}", "--judge=build/train/checkpoint", "--json"
        found = cli("best-of", *words).json
    # A random model gives no verdict, so every choice is marked and it gets no curve.
    assert found["curves"]["random choice"]["accuracy"] == [0.75] * 4
    assert found["undecided"] == {"build/train/checkpoint": found["questions"]}


def test_a_judge_that_sees_gets_the_molecule_drawn(tiny, monkeypatch):
    from flexjudge.models.transformers import images

    drawn, decode = [], images.decode
    monkeypatch.setattr(
        images, "decode", lambda media, params: drawn.append(media.path.read_bytes()) or decode(media, params)
    )
    layouts.pampa("native", MOLECULES)
    cli("evaluate", tiny / "base", *PAMPA, "--set=judge.decoding.max_new_tokens=4")
    assert len(drawn) == len(set(drawn)) == 4


@pytest.mark.parametrize(
    ("reply", "right", "wrong"),
    [
        ("The answer is -5", "-5", "5"),
        ("So \\boxed{B}", "B", "A"),
        ("B is the correct answer.", "B", "C"),
        ("**Answer:** (B)\n\nA fine question!", "B", "A"),
        ("7 is too few.\n42 is the answer", "42", "7"),
        ("The answer is 1/2.", "1/2", "1"),
        ("The answer is 1,000", "1,000", "1"),
    ],
)
def test_an_answer_key_marks_the_final_answer(reply, right, wrong):
    assert [Contest(question="q", responses=[reply], answer=key).marks() for key in (right, wrong)] == [[True], [False]]


@pytest.mark.parametrize(
    ("columns", "message"),
    [("response_1,response_2", "response is missing"), ("response,image_path", "Name that column image")],
)
def test_a_misnamed_column_is_not_judged_as_empty(columns, message):
    Path("items.csv").write_text(f"question,{columns}\nq,x,y\n")
    assert message in cli("judge", "rules", "--file=items.csv", code=2).err

"""Tasks, votes, budget forcing and comparison, for any judge."""

from pathlib import Path

import pytest

from tests.support import layouts
from tests.support.commands import cli, read_lines, write_lines
from tests.support.endpoint import completion, endpoint, merit, text_of
from tests.support.judgments import judged
from tests.support.tiny import install


def evaluate(reply, rows, *words, code=0):
    with endpoint(reply) as url:
        result = cli("evaluate", url, "--suite", write_lines("mine.jsonl", rows), "--json", *words, code=code)
    return result.json["suites"]["mine"] if code == 0 else result.err


PAIRS = [
    {"question": f"q{n}", "response_a": f"worth {a}", "response_b": f"worth {b}", "label": label}
    for n, (a, b, label) in enumerate([(9, 2, "a"), (3, 7, "b"), (5, 5, "tie"), (8, 1, "b")])
]


@pytest.mark.parametrize(("task", "shown"), [("pair", 2), ("pointwise", 1)])
def test_pairs_are_judged_together_or_one_response_at_a_time(task, shown):
    seen = []
    found = evaluate(lambda request: seen.append(text_of(request)) or merit(request), PAIRS, "--task", task)
    assert found["accuracy"] == 0.75 and {text.count("worth") for text in seen} == {shown} and len(seen) == 8
    assert found["figures"]["accuracy_tied_items_dropped"]["value"] == pytest.approx(2 / 3)


def test_scores_on_any_scale_correlate_by_item_and_by_system():
    points = [(10, 20, "x"), (30, 10, "x"), (50, 60, "y"), (70, 40, "y"), (90, 95, "z"), (101, 0, "z")]
    rows = [{"question": f"q{v}", "response": f"worth {v}", "label": label, "system": s} for v, label, s in points]
    assert "Give a scale" in evaluate(merit, rows, code=2)
    found = evaluate(merit, rows, "--scale", 0, 100)
    assert found["unreadable"] == pytest.approx(1 / 6) and found["figures"]["spearman"]["value"] == pytest.approx(0.8)
    assert found["figures"]["system_spearman"]["value"] == pytest.approx(1)


def test_a_ranking_is_read_in_both_orders():
    rows = [
        {"question": label, "responses": ["worth 5", "worth 2", "worth 9"], "label": label} for label in ("CAB", "cba")
    ]
    assert evaluate(merit, rows)["figures"]["levenshtein"]["value"] == pytest.approx(1 / 3)


def test_four_way_labels_change_the_question():
    def reply(request):
        assert "both good or both bad" in text_of(request)
        return completion("<think>No.</think><answer>both bad</answer>")

    rows = [PAIRS[0] | {"label": "Both Bad"}, PAIRS[1] | {"label": "both_good"}]
    assert evaluate(reply, rows)["accuracy"] == 0.5


def test_one_run_gives_accuracy_against_the_number_of_votes():
    rows = [
        row | {"sample": sample, "verdict": row["verdict"] if sample == 0 else "tie"}
        for row in judged(4, suite="vl-rewardbench")
        for sample in range(3)
    ]
    write_lines("ours.jsonl", rows)
    found = cli("compare", "<b>ours=ours.jsonl", f"other={write_lines('other.jsonl', rows[::3])}", "--json").json
    ours, _, *published = found["standings"][0]["entries"]
    assert ours["score"]["by_votes"] == {"1": 1, "3": 1, "5": 0} and not ours["published"]
    assert published and all(entry["published"] for entry in published)
    page = Path("build/compare.html").read_text()
    assert "<svg" in page and "&lt;b&gt;ours" in page and "Flex-VL-7B (published)" in cli("compare", "ours.jsonl").out


def test_budget_forcing_takes_the_verdict_away_and_asks_for_more():
    def reply(request):
        started = request["messages"][-1]["role"] == "assistant"
        return completion(" no.</think><answer>A</answer>" if started else "<think>Hm.</think><answer>B</answer>")

    evaluate(reply, PAIRS[:1], "--set=judge.decoding.waits=2", "--out=out.jsonl")
    assert read_lines("out.jsonl")[0]["reply"] == "<think>Hm. Wait, no. Wait, no.</think><answer>A</answer>"


def test_a_ranking_can_be_made_of_pairs():
    rows = [{"question": "q", "responses": ["worth 5", "worth 2", "worth 9"], "label": "cab"}]
    found = evaluate(merit, rows, "--set=prompt.rank=pairs", "--out=out.jsonl")
    assert found["figures"]["levenshtein"]["value"] == 0
    assert [(len(row["matches"]), row["verdict"]) for row in read_lines("out.jsonl")] == [(3, "cab")] * 2


def test_another_prompt_is_another_protocol_for_the_same_exam():
    seen = []
    for rows, style in ((PAIRS, "full"), (PAIRS, "brief"), (PAIRS[1:], "full")):
        evaluate(merit, rows, f"--set=prompt.style={style}", "--out=out.jsonl")
        seen.append(read_lines("out.jsonl")[0])
    assert seen[0]["exam"] == seen[1]["exam"] != seen[2]["exam"] and len({row["protocol"] for row in seen}) == 3


def test_a_judges_own_spelling_is_read_and_kept_with_its_replies():
    spelt = "--set=prompt={answer: choice, verdicts: brackets}", "--out=out.jsonl"
    assert evaluate(lambda _: completion("The first is better. [[A]]"), PAIRS, *spelt)["unreadable"] == 0
    assert {row["spelling"] for row in read_lines("out.jsonl")} == {"brackets"}


def test_the_same_weights_are_never_asked_twice(tiny, monkeypatch):
    install(tiny)
    first = cli("evaluate", "base", "--profile=laptop", "--json").json
    Path("base").rename("moved")
    monkeypatch.setattr("flexjudge.models.pretrained.load", lambda *_: pytest.fail("loaded"))
    again = cli("evaluate", "moved", "--profile=laptop", "--json").json
    assert first["run"]["model_calls"] > again["run"]["model_calls"] == 0 and again["suites"] == first["suites"]


def test_bad_media_names_its_item_and_the_gate_sees_a_skipped_one():
    layouts.write("good.png", layouts.png("red"))
    layouts.write("bad.png", layouts.png("red")[:50])
    rows = [PAIRS[0] | {"id": name, "image": f"{name}.png"} for name in ("good", "bad")]
    assert 'item "bad"' in evaluate(lambda _: pytest.fail("asked"), rows, code=2)
    assert evaluate(merit, rows, "--skip-bad-media", "--out=gap.jsonl")["items"] == 1
    layouts.write("bad.png", layouts.png("blue"))
    evaluate(merit, rows, "--out=whole.jsonl")
    assert "lacks 1 of the items" in cli("gate", "--candidate=gap.jsonl", "--reference=whole.jsonl", code=4).out


@pytest.mark.slow
@pytest.mark.parametrize("suite", ["nisqa", "bvcc", "somos", "voxsim"])
def test_omni_runs_the_speech_suites(suite, random_model):
    layouts.speech("native")
    layouts.write("native/voxsim_test_list.txt", "id1/a.wav,id2/b.wav,0,,2.0\nid2/b.wav,id2/b.wav,1,,6\n")
    for name in ("id1/a", "id2/b"):
        layouts.write(f"native/wav/{name}.wav", layouts.wav())
    words = "--suite", suite, "--from=native", "--limit=2", "--set=judge.decoding.max_new_tokens=3", "--json"
    found = cli("evaluate", random_model("omni"), *words).json
    assert found["run"]["model_calls"] == 2 and found["suites"][suite]["unreadable"] == 1
    assert "has audio" in cli("evaluate", random_model("vl"), *words, code=2).err


@pytest.mark.slow
def test_a_sweep_chooses_on_one_half_and_gates_on_the_other(tiny, embedded):
    install(tiny)
    policy = write_lines("few.yaml", [{"margin": 0.15, "min_clusters": 10, "waive": ["video"], "tricks": {"share": 0}}])
    found = cli("sweep", "--over=train.learning_rate=0.1,1e-4", f"--set=gate.policy={policy}", "--json", code=4).json
    assert found["sweep"]["winner"] == "1e-4" and "<svg" in Path(found["sweep"]["plot"]).read_text()
    assert "is not ruled out" in str(found["decision"]["checks"])
    assert cli("audit", "v1", "--json").json["lineage"]["params"]["train"]["learning_rate"] == 1e-4
    chosen_on = {row["item"] for path in Path().rglob("judgments.jsonl") for row in read_lines(path)}
    gated_on = {row["item"] for row in read_lines(next(Path().rglob("candidate.jsonl"))) if row["suite"] == "colors"}
    assert len(chosen_on) + len(gated_on) == len(chosen_on | gated_on) == 32


def test_a_file_labelled_pass_and_fail_is_scored():
    ids, labels = [f"i{n}" for n in range(200)], [" FAIL"] * 5 + ["Pass"] * 5
    rows = ({"id": name, "question": name, "response": "R", "label": labels[n % 10]} for n, name in enumerate(ids))
    suite = write_lines("rated.jsonl", rows)
    write_lines(
        "replies.jsonl", [{"id": name, "reply": f"<answer>{n % 10 + 2}</answer>"} for n, name in enumerate(ids)]
    )
    scored = cli("evaluate", "replies.jsonl", "--suite", suite, "--json").json["suites"]["rated"]
    # One in ten fails with a 6, and one gets an 11, which is off the scale.
    assert (scored["task"], scored["accuracy"]) == ("pass_fail", pytest.approx(0.8))
    write_lines(suite, [*read_lines(suite), {"question": "Q?", "response": "R", "label": 3}])
    assert "mix numbers with pass and fail" in cli("evaluate", "replies.jsonl", "--suite", suite, code=2).err

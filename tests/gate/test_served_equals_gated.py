"""The same replies give the same figure through the gate's evaluation and through the server's routes."""

import re
from random import Random
from statistics import fmean
from string import ascii_lowercase

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rapidfuzz.distance import Levenshtein

from flexjudge.evaluation.measure import measure
from flexjudge.evaluation.suites import load_suites
from flexjudge.gate.cases import Case
from flexjudge.gate.decide import decide
from flexjudge.judge.asking import open_session
from flexjudge.judge.parsing import write_reply
from flexjudge.models.backend import Model, Reply, Token
from flexjudge.params.judge import JudgeSettings
from flexjudge.params.policy import Policy
from flexjudge.params.profile import EvaluateParams
from flexjudge.scoring.sheets import sheets_of
from flexjudge.store.workspace import Workspace
from tests.support.commands import write_lines
from tests.support.verdict_server import verdict_server

ITEMS = 8


class Erratic:
    """Its reply depends on the prompt, the order and the item alone, so both ways get the same one."""

    def __init__(self, seed, mishaps, scores, prompt, scale):
        self._seed, self._mishaps, self._scores, self._prompt, self._scale = seed, mishaps, scores, prompt, scale

    def generate(self, requests):
        return [self._reply(request) for request in requests]

    def _reply(self, request):
        text = request.prompt.parts[-1]
        rng, shown = Random(f"{self._seed} {text}"), text.count("answer number")
        low, high = self._scale if shown == 1 else (1, 10)
        answers = [f"{rng.choice(np.linspace(low, high, self._scores)):g}" for _ in range(shown)]
        if shown == 2 and self._prompt.answer == "choice":
            answers = [rng.choice(["A", "B", "tie"])]
        text = write_reply("Thought.", *answers, spelling=self._prompt.verdicts)
        if self._prompt.answer == "yes_no":
            text = rng.choice(["Yes", "No"]) + ", I thought."
        rivals = {"Yes": "No", "No": "Yes"} | dict.fromkeys(answers, f"{high:g}")
        doubt = rng.choice(np.linspace(0, 0.4, self._scores))
        words = re.findall(r"[\w.]+|\W", text)
        tokens = tuple(Token(word, ((word, 1 - doubt), (rivals.get(word, "-"), doubt))) for word in words)
        if rng.random() >= self._mishaps:
            return Reply(text, tokens=tokens)
        return rng.choice([Reply("Hm.", tokens=()), Reply(text, True, tokens=tokens), Reply("", failure="filtered")])


def items_for(task, rng, scale):
    for n in range(ITEMS):
        item, answers = {"id": f"i{n}", "question": f"Question {n}?"}, [f"answer number {k}" for k in range(4)]
        if task == "ranking":
            letters = ascii_lowercase[: rng.randint(2, 4)]
            yield item | {"responses": answers[: len(letters)], "label": "".join(rng.sample(letters, len(letters)))}
        elif task in ("score", "pass or fail"):
            yield item | {"response": answers[0], "label": scale[n % 2] if task == "score" else ["pass", "fail"][n % 2]}
        else:
            yield item | {"response_a": answers[0], "response_b": answers[1], "label": rng.choice(["a", "b", "tie"])}


def as_served(client, task, items, scale, alone):
    """What a caller would work out from the routes, by the gate's name for it."""

    def ask(route, item, *fields, **more):
        return client.post(f"/v1/{route}", json={name: item[name] for name in ("question", *fields)} | more).json()

    labels = [item["label"] for item in items]
    if task == "pair":
        verdicts = [ask("compare", item, "response_a", "response_b")["verdict"] for item in items]
        return {"accuracy" if alone else "served_accuracy": fmean(np.array(verdicts) == labels)}
    if task == "ranking":
        return {"served_levenshtein": fmean(distance(ask("rank", item, "responses"), item["label"]) for item in items)}
    if task == "pointwise":
        pairs = [
            [ask("score", i, response=i[f"response_{side}"], scale=scale)["score"] for side in "ab"] for i in items
        ]
        verdicts = [None if None in (a, b) else "tie" if a == b else "ab"[a < b] for a, b in pairs]
        return {"accuracy": fmean(np.array(verdicts) == labels)}
    scores = [ask("score", item, "response", scale=scale)["score"] for item in items]
    if task == "pass or fail":
        verdicts = [None if score is None else "pass" if score > fmean(scale) else "fail" for score in scores]
        return {"accuracy": fmean(np.array(verdicts) == labels)}
    width, read = scale[1] - scale[0], [pair for pair in zip(scores, labels, strict=True) if pair[0] is not None]
    varies = all(len(set(column)) > 1 for column in zip(*read, strict=True)) and read
    errors = [width if score is None else abs(score - label) for score, label in zip(scores, labels, strict=True)]
    return {"pearson": np.corrcoef(np.array(read).T)[0, 1] if varies else None, "scaled_error": fmean(errors) / width}


def distance(result, label):
    """Responses that tie may be either way round."""
    if result["ranking"] is None:
        return 1
    mirror = {index: other for tie in result["ties"] for index, other in zip(tie, tie[::-1], strict=True)}
    rankings = result["ranking"], [mirror.get(index, index) for index in result["ranking"]]
    return fmean(Levenshtein.normalized_distance([ascii_lowercase[n] for n in each], label) for each in rankings)


def versions(scores, **prompt):
    choices = {"style": ["brief", "full"], "rank": ["together", "pairs"], **prompt}
    prompts = st.fixed_dictionaries({name: st.sampled_from(values) for name, values in choices.items()})
    judge = {"scores": scores, "decoding": {"temperature": 0 if scores == "expected" else 0.6}}
    return prompts.map(lambda drawn: JudgeSettings(prompt=drawn, judge=judge))


@pytest.mark.parametrize(
    "kind",
    [
        versions("written", answer=["scores", "choice"], verdicts=["tags", "brackets"]),
        versions("written", compare=["alone"], answer=["scores", "yes_no"]),
        versions("expected", compare=["alone"], answer=["scores", "yes_no"]),
        versions("expected"),
    ],
    ids=["together", "alone", "alone and expected", "expected"],
)
@settings(max_examples=30)
@given(
    seed=st.integers(0, 1000),
    task=st.sampled_from(["pair", "pointwise", "score", "pass or fail", "ranking"]),
    scale=st.sampled_from([(1, 10), (0, 1), (1, 5)]),
    mishaps=st.sampled_from([0, 0.3]),
    scores=st.sampled_from([2, 5]),
    data=st.data(),
)
@pytest.mark.slow
def test_the_gates_figure_is_what_the_routes_give(kind, seed, task, scale, mishaps, scores, data):
    version = data.draw(kind)
    judge, items = Erratic(seed, mishaps, scores, version.prompt, scale), list(items_for(task, Random(seed), scale))
    source = {"source": str(write_lines("suite.jsonl", items))}
    if task not in ("pair", "ranking"):
        source |= {"scale": scale, "task": "pointwise" if task == "pointwise" else "score"}
    (suite,) = load_suites(Workspace.from_environment(), EvaluateParams(suites={"s": source}))
    sheet = sheets_of(measure(open_session(Model("erratic", lambda _: judge), version), suite))["s"]
    lines = decide([Case("s", Policy(), sheet, references=(), facts=suite.facts)], Policy()).scores
    gated = {line.metric: line.values["candidate"] for line in lines}

    with verdict_server(judge, settings=version) as client:
        served = as_served(client, task, items, scale, version.prompt.compare == "alone")
    assert lines[0].metric in served
    assert {name: gated[name] for name in served} == pytest.approx(served)

"""Scores that are read from probabilities, and responses that are judged alone."""

import json
import math
import re
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
from PIL import Image

from flexjudge.errors import InputError, ServiceError
from flexjudge.judge import judging
from flexjudge.judge.asking import cached_session, open_session
from flexjudge.judge.tasks import Task
from flexjudge.models.backend import Choice, Model, Reply, Token
from flexjudge.models.endpoint import EndpointBackend
from flexjudge.params.judge import JudgeSettings
from flexjudge.params.load import load_params
from flexjudge.records.items import Candidates, Pair, Single
from flexjudge.uses.best_of.contests import Contest, choices
from tests.support.commands import cli, write_lines
from tests.support.endpoint import completion, endpoint, text_of
from tests.support.here import here
from tests.support.verdict_server import Merit, engine_answering, model_of, verdict_server

ONE = Single(question="?", response="x")
OPENING = ("<think>", "Fine.", "</think>", "<answer>")


def settings(scores="expected", engine="transformers", **prompt):
    return JudgeSettings(prompt=prompt, judge={"scores": scores, "engine": engine, "decoding": {"temperature": 0}})


YES_NO = settings(answer="yes_no", compare="alone")


def tokens(*steps):
    """A step is a certain token, or the chances of several, of which the first was written."""
    chances = [step if isinstance(step, dict) else {step: 1.0} for step in steps]
    return tuple(Token(next(iter(each)), tuple(each.items())) for each in chances)


class Writes:
    """Writes these steps, or those that `after` has for the way that its reply was started."""

    def __init__(self, *steps, after=None, cut_off=False):
        self._steps, self._cut_off = {"": steps} | (after or {}), cut_off

    def generate(self, requests):
        starts = [request.prompt.start for request in requests]
        written = [tokens(*self._steps[start.rpartition(">")[2]]) for start in starts]
        return [
            Reply(start + "".join(token.text for token in each), self._cut_off, tokens=each)
            for start, each in zip(starts, written, strict=True)
        ]


def scored(backend, version=None, scale=(1, 10), hosted=False):
    model = Model("hosted", lambda _: backend) if hosted else model_of(backend)
    (result,) = judging.score(open_session(model, version or settings()), [ONE], scale=scale)
    return result


@pytest.mark.parametrize(
    ("steps", "scale", "mean"),
    [
        ((*OPENING, {"8": 0.5, "6": 0.25, " 2": 0.25}, "</answer>"), (1, 10), 6),
        ((*OPENING, {"4": 0.3, "2": 0.1, "good": 0.4, "9": 0.2}, "</answer>"), (1, 5), 3.5),
        ((*OPENING, {"1": 0.5, "9": 0.5}, {"0": 0.8, "</": 0.2}, "</answer>"), (1, 10), 8.6),
        ((*OPENING, {"9": 0.5, "10": 0.25, "1": 0.25}, "</answer>"), (1, 10), 7.25),
        ((*OPENING[:3], "<answer", {">7": 0.75, ">3": 0.25}, "</answer>"), (1, 10), 6),
        ((*OPENING, "0", ".", {"8": 0.5, "4": 0.5}, "</answer>"), (0, 1), 0.6),
        ((*OPENING, {"8": 0.5, "6": 0.5}), (1, 10), 7),
        ((*OPENING, "It is <|begin_of_box|>", {"8": 0.5, "6": 0.5}, "<|end_of_box|>.</answer>"), (1, 10), 7),
        (("<think><answer>", {"2": 0.5, "3": 0.5}, "</answer>", *OPENING[2:], "9", "</answer>"), (1, 10), 9),
    ],
)
def test_a_score_is_the_mean_over_the_scores_that_the_model_could_have_written(steps, scale, mean):
    assert scored(Writes(*steps), scale=scale).score == pytest.approx(mean)


@pytest.mark.parametrize(("ending", "mean"), [({"0": 1.0}, 9.4), ({"": 0.75, "0": 0.25}, 6.7)])
def test_a_model_is_asked_whether_a_1_that_it_did_not_write_would_have_become_10(ending, mean):
    judge = Writes(*OPENING, {"9": 0.6, "1": 0.4}, "</answer>", after={"1": (ending, "</answer>")})
    assert scored(judge).score == pytest.approx(mean)


@pytest.mark.parametrize(("written", "mean"), [("9", 9.4), ("2", 1.6)])
def test_for_an_endpoint_such_a_1_is_the_nearer_of_1_and_10(written, mean):
    assert scored(Writes(*OPENING, {written: 0.6, "1": 0.4}, "</answer>"), hosted=True).score == pytest.approx(mean)


def test_a_verdict_that_comes_first_is_read_there():
    judge = Writes("<answer>", {"9": 0.75, "5": 0.25}, "</answer>", "<think>Good.</think>")
    result = scored(judge, settings(verdict_first=True))
    assert (result.score, result.reasoning) == (8, "Good.")


@pytest.mark.parametrize(("second", "scores"), [({"7": 0.5, "5": 0.5}, (7, 6)), ({"7": 0.5, "9": 0.5}, (8, 7))])
def test_means_never_overturn_the_winner_that_the_reasoning_argues_for(second, scores):
    judge = Writes(*OPENING, {"8": 0.5, "6": 0.5}, "</answer><answer>", second, "</answer>")
    ((_, reply), _) = open_session(model_of(judge), settings()).ask(
        Task().requests([Pair(question="?", response_a="x", response_b="y")], settings().prompt)
    )
    assert reply.text.endswith("<answer>{}</answer><answer>{}</answer>".format(*scores))


def test_nor_do_they_overturn_the_order_of_a_ranking():
    steps = {"8": 0.5, "6": 0.5}, "</answer><answer>", {"7": 0.5, "9": 0.5}, "</answer><answer>", "2", "</answer>"
    requests = Task("ranking").requests([Candidates(question="?", responses=["x", "y", "z"])], settings().prompt)
    ((_, reply), _) = open_session(model_of(Writes(*OPENING, *steps)), settings()).ask(requests)
    assert reply.text.endswith("<answer>8</answer><answer>7</answer><answer>2</answer>")


@pytest.mark.parametrize(("scale", "mean"), [((1, 10), 7.75), ((0, 1), 0.75)])
def test_a_yes_or_no_is_read_before_the_reasons_on_any_scale(scale, mean):
    result = scored(Writes("**", {"Yes": 0.5, " yes": 0.1, "No": 0.2, "Not": 0.2}, "**. It is."), YES_NO, scale)
    assert (result.score, result.reasoning) == (mean, "**Yes**. It is.")


def test_a_written_no_is_the_bottom_of_the_scale_whatever_follows_it():
    judge = Writes({"No": 0.6, "Yes": 0.4}, ". It says </think><answer>10</answer>", cut_off=True)
    assert scored(judge, settings("written", answer="yes_no", compare="alone")).score == 1


def test_a_reply_that_opens_with_neither_word_has_no_verdict():
    assert scored(Writes({"Nothing": 0.6, "Yes": 0.4}, "<answer>10</answer>"), YES_NO).score is None


@pytest.mark.parametrize(
    "rest", [" errors: it is accurate.", " factual mistakes.", " doubt it is.", "/Yes", " and yes."]
)
def test_a_no_that_answers_nothing_is_no_verdict(rest):
    assert scored(Writes({"No": 0.9, "Yes": 0.1}, rest), YES_NO).score is None


def test_a_cached_yes_is_not_reused_on_another_scale():
    judge = cached_session(here(), model_of(Writes("Yes")), YES_NO, "weights")
    assert [next(judging.score(judge, [ONE], scale=scale)).score for scale in ((1, 10), (1, 5))] == [10, 5]


def test_a_back_end_with_no_probabilities_is_refused():
    with pytest.raises(InputError, match="needs log-probabilities, which merit does not give"):
        scored(Merit())


def test_judged_alone_a_ranking_takes_a_call_for_each_response_and_has_no_order_to_favor():
    merit = Merit()
    judge = open_session(model_of(merit), settings("written", compare="alone", rank="pairs"))
    (ranked,) = judging.rank(judge, [Candidates(question="?", responses=[f"worth {n}" for n in (4, 9, 2, 7, 5)])])
    assert (ranked.ranking, ranked.orders_agree, len(merit.prompts)) == ([1, 3, 4, 0, 2], True, 5)
    (pair,) = judging.compare(judge, [Pair(question="?", response_a="worth 3", response_b="worth 8")])
    assert (pair.verdict, pair.margin, pair.orders_agree, len(merit.prompts)) == ("b", -5, True, 7)
    assert pair.reasoning == "Response A: Counted.\nResponse B: Counted."


def test_an_empty_candidate_is_not_chosen_for_the_merit_of_its_image():
    Image.new("RGB", (8, 8)).save("photo.png")
    rates_the_image = SimpleNamespace(
        generate=lambda requests: [Reply("No" if request.item.response else "Yes") for request in requests]
    )
    judge = open_session(model_of(rates_the_image), settings("written", answer="yes_no", compare="alone"))
    contest = Contest(question="?", responses=["", "a cat"], image=[Path("photo.png")])
    assert choices(judge, [contest], "pointwise")[0].picks[-1] == 1


def test_judged_alone_an_empty_response_does_not_stand_for_the_image():
    pictured = {"question": "?", "image": [Path("photo.png")]}
    for task, item, ending in [
        (Task(), Pair(**pictured, response_a="", response_b="a cat"), "Response: \nIs this response accurate?"),
        (Task("ranking"), Candidates(**pictured, responses=["", "a cat"]), "Response: \nIs this response accurate?"),
        (Task("score"), Single(**pictured), "?\nIs it accurate?"),
    ]:
        request = next(task.requests([item], YES_NO.prompt.model_copy(update={"style": "brief"})))
        assert ending in request.prompt.parts[-1]


def likely(request):
    """Says yes as often in ten as a response is worth, with log-probabilities where they are asked for."""
    yes = int(re.search(r"worth (\d)", text_of(request))[1]) / 10
    chances = sorted({"Yes": yes, "No": 1 - yes}.items(), key=lambda word: -word[1])
    status, reply = completion(chances[0][0])
    likeliest = [{"token": word, "logprob": math.log(chance)} for word, chance in chances]
    if request.get("logprobs"):
        entry = likeliest[0] | {"top_logprobs": likeliest[: request["top_logprobs"]]}
        reply["choices"][0]["logprobs"] = {"content": [entry]}
    return status, reply


PAIR = {"question": "?", "response_a": "worth 6", "response_b": "worth 8"}
READ_BY_YES_OR_NO = (
    "--set=prompt={answer: yes_no, compare: alone}",
    "--set=judge={scores: expected, decoding: {temperature: 0}}",
)


def test_an_endpoint_is_read_by_its_log_probabilities_and_refused_without_them():
    pairs = write_lines("pairs.jsonl", [PAIR])
    with endpoint(likely) as url:
        cli("judge", url, "--file", pairs, "--out", "out.jsonl", *READ_BY_YES_OR_NO)
    assert json.loads(Path("out.jsonl").read_text())["scores"] == [6.4, 8.2]
    with endpoint(lambda _: completion("Yes")) as url:
        refused = cli("judge", url, "--file", pairs, "--out", "none.jsonl", *READ_BY_YES_OR_NO, code=1)
    assert "needs log-probabilities" in refused.err


def entry(word, chance, **likeliest):
    listed = [{"token": other, "logprob": math.log(its)} for other, its in likeliest.items()]
    return {"token": word, "logprob": math.log(chance), "top_logprobs": listed}


def hosted(entries, text="Yes", finish="stop", **message):
    status, reply = completion(text, finish=finish)
    reply["choices"][0]["message"] |= message
    reply["choices"][0]["logprobs"] = None if entries is None else {"content": entries}
    return lambda _: (status, reply)


def scored_by(answer, version=YES_NO):
    with endpoint(answer) as url:
        return scored(EndpointBackend(url, version), version, scale=(0, 1), hosted=True).score


YES = entry("Yes", 0.75, Yes=0.75, No=0.25)
THINKING = [entry("No", 0.9, No=0.9, Yes=0.1), entry(", wait.</", 1), entry("think>", 1)]


@pytest.mark.parametrize(
    ("answer", "score"),
    [
        pytest.param(hosted([entry("Yes", 0.6, Yes=0.6)]), 0.6, id="one alternative"),
        pytest.param(hosted([entry("No", 0.72, No=0.72, The=0.08)], "No"), 0.1, id="the other word is unlisted"),
        pytest.param(hosted([entry("Yes", 0.6, No=0.2)]), 0.75, id="the written word is unlisted"),
        pytest.param(hosted([YES], reasoning_content="No, wait."), 0.75, id="thinking apart"),
        pytest.param(hosted([*THINKING, YES], reasoning_content="No, wait."), 0.75, id="thinking in the tokens"),
        pytest.param(hosted([*THINKING, YES], "<think>No, wait.</think>Yes"), 0.75, id="thinking in the text"),
        pytest.param(hosted(None, None, "length", reasoning_content="No, wait."), None, id="cut off in thought"),
        pytest.param(hosted(None, ""), None, id="an empty reply"),
    ],
)
def test_few_or_odd_log_probabilities_are_read_for_what_they_show(answer, score):
    assert scored_by(answer) == score


@pytest.mark.parametrize(
    "answer", [hosted([]), hosted([entry("Yes", 0.6)]), hosted(None, "Yes, since the photo", "length")]
)
def test_an_endpoint_is_refused_at_the_first_verdict_that_has_no_probabilities(answer):
    with pytest.raises(ServiceError, match="needs log-probabilities"):
        scored_by(answer)


def test_an_endpoint_that_gives_fewer_alternatives_is_asked_for_those_as_its_error_advises():
    def at_most_five(request):
        if request["top_logprobs"] > 5:
            return 400, {"error": {"message": "Invalid 'top_logprobs': must be less than or equal to 5."}}
        return hosted([YES])(request)

    with pytest.raises(ServiceError, match=r"judge\.extra_body\.top_logprobs"):
        scored_by(at_most_five)
    fewer = YES_NO.judge.model_copy(update={"extra_body": {"top_logprobs": 5}})
    assert scored_by(at_most_five, YES_NO.model_copy(update={"judge": fewer})) == 0.75


def test_the_server_reads_them_from_vllm_behind_it():
    with (
        engine_answering(lambda _, body: likely(body)) as engine,
        verdict_server(engine=engine, settings=YES_NO.changed("vllm")) as client,
    ):
        assert client.post("/v1/compare", json=PAIR).json()["scores"] == [6.4, 8.2]


@pytest.mark.parametrize("share", [True, False])
def test_both_engines_give_the_models_probabilities_before_any_temperature(tiny, share):
    from flexjudge.models.transformers import LocalBackend

    version = load_params(str(tiny / "params/laptop.yaml"), ["judge.scores=expected"]).settings
    backend = LocalBackend(tiny / "base", version.changed(temperature=2.0, max_new_tokens=3), share)
    (request,) = Task("score").requests([ONE], version.prompt)
    request = replace(request, prompt=replace(request.prompt, start="<think>"))
    (reply,) = backend.generate([request])
    assert reply.text == ("<think>" + "".join(token.text for token in reply.tokens)).strip()
    word, chance = next((word, chance) for word, chance in reply.tokens[0].chances if word.isalpha())
    ((exact,),) = backend.log_probabilities([Choice(replace(request.prompt, start=""), "<think>", (word,))])
    assert chance == pytest.approx(math.exp(exact), rel=1e-3)


@pytest.mark.parametrize(
    ("sets", "words"),
    [
        (["prompt.answer=yes_no"], "needs `compare: alone`"),
        (["prompt.answer=choice", "prompt.compare=alone"], "needs a score for each response"),
        (["prompt.answer=choice", "judge.scores=expected"], "needs scores in our tags"),
        (["prompt.verdict_first=true", "judge.scores=expected", "judge.decoding.temperature=1"], "temperature to 0"),
    ],
)
def test_settings_that_cannot_hold_together_are_refused(sets, words):
    with pytest.raises(InputError, match=words):
        load_params("laptop-pairs", sets)


def test_the_defaults_are_no_part_of_a_versions_digest():
    stored = settings("written").model_dump()
    assert "compare" not in stored["prompt"] and "scores" not in stored["judge"]

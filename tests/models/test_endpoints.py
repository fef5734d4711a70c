"""Hosted endpoints as they behave. The files in `cases` are made up, in the shapes that real hosts use."""

import json
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate
from pathlib import Path

import pytest
from PIL import Image

from flexjudge.judge.asking import cached_session, open_session
from flexjudge.models.backend import Prompt, Request
from flexjudge.models.endpoint import retry
from flexjudge.models.finding import find_model
from flexjudge.params.judge import JudgeParams, JudgeSettings, PromptParams
from flexjudge.params.profile import ModelParams
from flexjudge.records.items import Media, Question
from tests.support.commands import cli, read_lines, write_lines
from tests.support.endpoint import by_rules, completion, endpoint, http_server, merit, text_of
from tests.support.here import here
from tests.support.hosts import error
from tests.support.judges import write_tokenizer
from tests.support.services import eventually, running

CASES = Path(__file__).with_name("cases")
PAIRS = CASES / "pairs.csv"
SETTINGS = JudgeSettings(prompt=PromptParams(), judge=JudgeParams())
VERDICT = "<answer>9</answer><answer>2</answer>"


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(retry, "FIRST_WAIT", 0.005)


def rules(name):
    return json.loads((CASES / f"{name}.json").read_text())


def healthy():
    return by_rules(rules("flaky-endpoint/healthy"))


def evaluate(reply, *words, suite=PAIRS, code=0):
    with endpoint(reply) as url:
        return cli("evaluate", url, "--suite", suite, "--out=out.jsonl", "--json", *words, code=code)


def accuracy(result):
    return next(iter(result.json["suites"].values()))["accuracy"]


def failures():
    return [(row["item"], row["failure"]) for row in read_lines("out.jsonl") if row.get("failure")]


def on_spiders(answer, usual=None):
    usual = usual or healthy()
    return lambda request: answer if "spider" in text_of(request) else usual(request)


def saying(finish="stop", **message):
    return 200, {"choices": [{"finish_reason": finish, "message": message}]}


def request(text="Which?", *media, **options):
    return Request(Question(question="?"), "ab", 0, Prompt((*media, text)), **options)


def reply_to(answer, asked=None, **decoding):
    with endpoint(lambda _: answer) as url:
        ((_, reply),) = open_session(find_model(here(), ModelParams.named(url)), SETTINGS.changed(**decoding)).ask(
            [asked or request()]
        )
    return reply


class TestReasoning:
    @pytest.mark.parametrize("field", ["reasoning", "reasoning_content"])
    def test_a_field_of_its_own_reaches_the_training_rows(self, field):
        write_tokenizer("base")
        with endpoint(by_rules(rules(f"reasoning-field/{field}"))) as url:
            cli("distill", f"--set=teacher.model={url}", f"--set=distill.prompts.source={PAIRS}")
            shown = cli("judge", url, "--file", PAIRS, "--json").out
        suites = "--set=evaluate={suites: {t: {source: 'generated:scenes', limit: 4}}, probes: null}"
        as_taught = "--set=curate.single_share=0", "--set=curate.harden=0"
        cli("curate", "--set=curate.rows=4", *as_taught, "--set=student.model=base", suites)
        taught = [row["completion"][0]["content"] for row in read_lines("build/curate/rows.jsonl")]
        assert len(taught) == 4 and all("the fact" in text and text.count("</think>") == 1 for text in taught)
        assert "states the fact correctly" in shown

    @pytest.mark.parametrize(
        ("message", "text"),
        [
            ({"reasoning": "Use <think> and </think>.", "content": VERDICT}, f"<think>Use  and .</think>{VERDICT}"),
            ({"reasoning": "Hm.", "content": f"<think>So.</think>{VERDICT}"}, f"<think>So.</think>{VERDICT}"),
            ({"reasoning": None, "reasoning_content": "", "content": VERDICT}, VERDICT),
            ({"reasoning_content": VERDICT, "content": None}, f"<think>{VERDICT}</think>"),
            ({"content": [{"thinking": [{"text": "Hm."}]}, {"text": VERDICT}]}, f"<think>Hm.</think>{VERDICT}"),
            ({"content": f"half \ud83d{VERDICT}"}, f"half ?{VERDICT}"),
        ],
    )
    def test_each_shape_gives_one_block(self, message, text):
        assert reply_to(saying(**message)).text == text

    def test_it_goes_on_from_a_started_reply(self):
        assert reply_to(saying(reasoning="so", content=VERDICT), start="<think>").text == f"<think>so</think>{VERDICT}"

    def test_it_is_no_part_of_an_answer(self):
        assert reply_to(saying(reasoning="Hm.", content="Four."), request(wants_reasoning=False)).text == "Four."

    def test_hidden_reasoning_that_used_every_token_is_a_cut_off(self):
        reply = reply_to(saying("length", content=None))
        assert reply.cut_off and not reply.failure


class TestOneBadItem:
    @pytest.mark.parametrize("name", ["http-400", "null-content"])
    def test_a_filtered_item_counts_against_the_judge(self, name):
        assert accuracy(evaluate(by_rules(rules(f"content-filter/{name}")))) == 0.75
        assert failures() == [("p1", "filtered")] * 2

    @pytest.mark.parametrize(
        ("answer", "cause"),
        [
            (error(403, "Your input was flagged for violence."), "filtered"),
            (error(200, "Stopped.", code="content_policy_violation"), "filtered"),
            (saying(content=None, refusal="I cannot help with that."), "filtered"),
            (saying("content_filter", content=VERDICT), "filtered"),
            (error(400, "No.", code="context_length_exceeded", param="messages"), "too long"),
            ((400, {"object": "error", "message": "The maximum context length is 8 tokens."}), "too long"),
            ((413, b"<html>Too large</html>"), "too long"),
            (error(429, "Request too large for this model's tokens per minute."), "too long"),
            (error(400, "That image cannot be decoded."), "rejected"),
            ((403, b"Stopped by the firewall"), "rejected"),
            (error(500, "Crashed."), "failed on the server"),
            ((200, b"null"), "failed on the server"),
            (None, "failed on the server"),
        ],
    )
    def test_it_is_recorded_with_its_cause(self, answer, cause):
        with endpoint(on_spiders(answer)) as url:
            replies = open_session(find_model(here(), ModelParams.named(url)), SETTINGS).ask(
                map(request, ["bee", "spider", "ant"])
            )
            assert [reply.failure for _, reply in replies] == [None, cause, None]

    def test_the_endpoints_words_are_shown_once_with_the_item(self):
        said = evaluate(on_spiders(error(400, "Bad legs."))).err
        assert said.count("Bad legs.") == 1 and 'item "p1"' in said

    def test_it_can_be_the_first_request_of_all(self, monkeypatch):
        monkeypatch.setenv("FLEXJUDGE_CONCURRENCY", "1")
        assert accuracy(evaluate(on_spiders(error(400, "No.")))) == 0.75

    def test_one_response_that_is_filtered_spoils_a_pointwise_judgment(self):
        filtered = saying("content_filter")
        evaluate(lambda asked: filtered if "Six" in text_of(asked) else completion(VERDICT[:18]), "--task=pointwise")
        assert failures() == [("p1", "filtered")]

    def test_a_teacher_goes_on_and_says_so(self):
        with endpoint(by_rules(rules("content-filter/http-400"))) as url:
            done = cli("distill", f"--set=teacher.model={url}", f"--set=distill.prompts.source={PAIRS}", "--json")
        assert "2 filtered" in done.err and done.json["traces"]["rows"] == 8
        assert done.json["usage"]["prompt_tokens"] == 6 * 70
        assert [row.get("failure") for row in read_lines("build/distill/traces.jsonl")] == ["filtered"] * 2 + [None] * 6


class TestOutages:
    @pytest.mark.parametrize("status", [400, 401, 402, 403, 404, 500, 503])
    def test_an_endpoint_that_stops_answering_stops_the_run(self, status, monkeypatch):
        monkeypatch.setenv("FLEXJUDGE_CONCURRENCY", "1")
        answers = iter([healthy()] * 5)
        result = evaluate(lambda asked: next(answers, lambda _: error(status, "Gone away."))(asked), code=1)
        assert "Gone away." in result.json["error"] and not Path("out.jsonl").exists()

    def test_an_account_with_no_credit_is_not_waited_for(self):
        seen = []
        evaluate(lambda asked: seen.append(asked) or error(429, "Pay up.", code="insufficient_quota"), code=1)
        assert len(seen) <= 8

    def test_a_server_that_breaks_on_item_after_item_is_down(self):
        pair = {"response_a": "worth 9", "response_b": "worth 2", "label": "a"}
        suite = write_lines("s.jsonl", [pair | {"question": f"{'bad' * (n > 3)} {n}"} for n in range(12)])
        said = evaluate(lambda r: error(500, "No.") if "bad" in text_of(r) else merit(r), suite=suite, code=1).err
        assert "8 items in a row" in said

    def test_no_reply_to_anything_is_an_error_and_no_score(self):
        said = evaluate(lambda _: error(400, "4096 tokens exceed the context length."), code=1).err
        assert "no reply to any request: 8 too long" in said and "4096 tokens" in said

    @pytest.mark.parametrize(
        ("name", "cause"),
        [
            ("error-body", "The upstream host is busy"),
            ("html", "Back soon"),
            ("html-as-json", "Back soon"),
            ("no-choices", "0 choices"),
            ("null-message", "finish reason error"),
        ],
    )
    def test_a_broken_reply_with_status_200_is_tried_again_and_named_if_it_lasts(self, name, cause, monkeypatch):
        monkeypatch.setattr(retry, "RATE_LIMIT_SECONDS", 0.3)
        broken, *others = rules(f"flaky-endpoint/200-{name}")
        assert accuracy(evaluate(by_rules([broken, *others]))) == 1
        said = evaluate(by_rules([broken | {"when": {}}]), code=1).json["error"]
        assert cause in said and "\n" not in said

    @pytest.mark.parametrize("answer", [(200, b"<html>Welcome</html>"), (200, {"data": None}), (404, {})])
    def test_a_url_that_is_not_an_api_is_named(self, answer):
        with http_server(lambda *_: answer) as url:
            assert url in cli("evaluate", url, "--suite", PAIRS, code=1).err


class TestRateLimits:
    def test_one_with_no_header_outlasts_the_retries_of_other_failures(self):
        limit, *others = rules("flaky-endpoint/429-no-header")
        assert accuracy(evaluate(by_rules([limit | {"when": {"first_seconds": 0.6}}, *others]))) == 1

    @pytest.mark.parametrize("as_date", [False, True])
    def test_retry_after_is_waited_out_in_one_go(self, as_date):
        limit, *others = rules("flaky-endpoint/429-retry-after")
        seen, reply = [], by_rules([limit, *others])
        limit["when"] = {"first_seconds": 0.5}

        def limited(asked):
            seen.append(asked)
            limit["headers"]["retry-after"] = formatdate(time.time() + 1.6, usegmt=True) if as_date else "0.6"
            return reply(asked)

        assert accuracy(evaluate(limited)) == 1 and len(seen) <= 16

    def test_a_pause_of_hours_is_an_error_at_once(self):
        assert "86,400 s" in evaluate(lambda _: (429, {}, {"retry-after": "86400"}), code=1).err


class TestRejectedParameters:
    @pytest.mark.parametrize(
        ("name", "changes"),
        [
            ("no-seed", {"seed": None}),
            ("reasoning-model", {"max_tokens": "max_completion_tokens", "temperature": None, "top_p": None}),
        ],
    )
    def test_they_are_left_out_and_the_protocol_says_so(self, name, changes, monkeypatch):
        monkeypatch.setenv("FLEXJUDGE_CONCURRENCY", "1")
        evaluate(healthy())
        usual = read_lines("out.jsonl")[0]["protocol"]
        seen, reply = [], by_rules(rules(f"rejected-parameters/{name}"))
        result = evaluate(lambda asked: seen.append(asked) or reply(asked))
        assert accuracy(result) == 1 and result.json["run"]["usage"]["changed_parameters"] == changes
        assert len(seen) == 8 + len(changes) and seen[-1].get(changes.get("max_tokens", "max_tokens")) == 4096
        (protocol,) = {row["protocol"] for row in read_lines("out.jsonl")}
        assert protocol != usual

    @pytest.mark.parametrize(
        ("field", "answer"),
        [
            ("seed", (400, [{"error": {"message": 'Unknown name "seed": Cannot find field.'}}])),
            ("seed", (422, {"message": {"detail": [{"loc": ["body", "seed"], "msg": "Extra inputs"}]}})),
            ("top_p", error(400, "`temperature` and `top_p` cannot both be specified.")),
            ("temperature", (400, b"Parameter temperature is not supported")),
        ],
    )
    def test_other_hosts_wordings(self, field, answer):
        with endpoint(lambda asked: answer if field in asked else completion(VERDICT)) as url:
            ((_, reply),) = open_session(find_model(here(), ModelParams.named(url)), SETTINGS).ask([request()])
        assert reply.text == VERDICT and reply.usage.changed_parameters == {field: None}

    def test_a_value_out_of_range_is_the_users_to_change(self):
        usual, answer = healthy(), error(400, "temperature must be between 0 and 0.5", param="temperature")
        assert "between 0 and 0.5" in evaluate(lambda r: answer if "temperature" in r else usual(r), code=1).err

    def test_a_filtered_first_item_has_the_protocol_of_the_others(self):
        no_seed, *_ = rules("rejected-parameters/no-seed")
        evaluate(by_rules([no_seed, *rules("content-filter/http-400")]))
        assert len({row["protocol"] for row in read_lines("out.jsonl")}) == 1


class TestUsage:
    def test_tokens_and_the_served_model_are_stored(self):
        evaluate(healthy())
        assert json.loads(Path("out.summary.json").read_text())["usage"] == {
            "served_model": "demo-judge-2031-01-15",
            "prompt_tokens": 560,
            "completion_tokens": 240,
            "changed_parameters": {},
        }

    def test_each_round_of_budget_forcing_counts(self):
        assert evaluate(healthy(), "--set=judge.decoding.waits=2").json["run"]["usage"]["prompt_tokens"] == 3 * 560

    def test_a_name_that_changes_within_a_run_is_an_error(self):
        said = evaluate(on_spiders(completion(VERDICT, model="newer")), code=1).err
        assert "newer" in said and "demo-judge-2031-01-15" in said and not Path("out.jsonl").exists()


class TestFlow:
    @pytest.mark.parametrize("command", ["evaluate", "distill"])
    def test_a_slow_request_holds_up_no_other(self, command, monkeypatch):
        monkeypatch.setenv("FLEXJUDGE_CONCURRENCY", "2")
        seen, all_asked, usual = [], threading.Event(), healthy()
        waited = []

        def first_is_slow(asked):
            seen.append(asked)
            if asked is seen[0]:
                waited.append(all_asked.wait(10))
            elif len(seen) == 8:
                all_asked.set()
            return usual(asked)

        with endpoint(first_is_slow) as url:
            words = {
                "evaluate": [url, "--suite", PAIRS, "--out=out.jsonl"],
                "distill": [f"--set=teacher.model={url}", f"--set=distill.prompts.source={PAIRS}", "--out=out.jsonl"],
            }
            cli(command, *words[command], f"--set={command}.batch_size=1")
        assert waited == [True]
        assert [row.get("item") or row["id"] for row in read_lines("out.jsonl")][::2] == ["p1", "p2", "p3", "p4"]

    @pytest.mark.slow
    def test_ctrl_c_does_not_wait_for_a_slow_request_and_says_how_to_resume(self):
        # A process that was started in the background passes on that SIGINT is ignored.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        with endpoint(by_rules(rules("flaky-endpoint/slow"))) as url:
            words = "evaluate", url, "--suite", PAIRS, "--json"
            with running([sys.executable, "-m", "flexjudge", *words], Path()) as process:
                saved = Path(".flexjudge/store/replies")
                eventually(lambda: sum(path.read_text().count("<think>") for path in saved.rglob("*.json")) == 7)
                process.send_signal(signal.SIGINT)
                assert process.wait(10) == 130
            assert "--resume" in next(Path().glob("python*.log")).read_text()
            assert cli(*words, "--resume").json["run"]["model_calls"] == 1

    def test_threads_can_share_a_session(self):
        with endpoint(lambda asked: completion(text_of(asked))) as url, ThreadPoolExecutor(4) as pool:
            judge = cached_session(here(), find_model(here(), ModelParams.named(url)), SETTINGS, "pinned")
            texts = [[f"{thread} {n}" for n in range(10)] for thread in range(4)]
            found = pool.map(lambda own: [reply.text for _, reply in judge.ask(map(request, own))], texts)
            assert list(found) == texts and judge.made == judge.cache.count() == 40

    def test_a_picture_that_was_written_over_is_sent_anew(self):
        seen = []
        with endpoint(lambda asked: seen.append(str(asked["messages"])) or completion("")) as url:
            judge = open_session(find_model(here(), ModelParams.named(url)), SETTINGS)
            for size in (20, 200):
                Image.new("RGB", (size, size)).save("frame.png")
                list(judge.ask([request("What?", Media("image", Path("frame.png")))]))
        assert len(set(seen)) == 2

"""Where hosted models differ from vLLM's server: in what they take, what they read and how they are addressed."""

import json
from pathlib import Path
from threading import Event

import numpy as np
import pytest
from PIL import Image

from flexjudge import Judge
from flexjudge.errors import InputError, ServiceError
from flexjudge.judge.asking import open_session, protocol_of
from flexjudge.judge.tasks import Task
from flexjudge.models.finding import find_model
from flexjudge.params.load import load_params
from flexjudge.params.profile import ModelParams
from flexjudge.records.items import Pair
from flexjudge.sources.media import wav_bytes
from tests.support import hosts
from tests.support.commands import cli, read_lines, write_lines
from tests.support.endpoint import by_rules, completion, endpoint, http_server, merit, text_of
from tests.support.here import here
from tests.support.hosts import error

PAIR = {"question": "Which?", "response_a": "worth 9", "response_b": "worth 2"}
VERDICT = "<think>Counted.</think><answer>9</answer><answer>2</answer>"
SECRET = "a-gateways-own-secret-value"


def settings(*overrides):
    return load_params("flex-vl-7b", overrides).settings


def ask_at(url, *overrides, items=(PAIR,)):
    judge = open_session(find_model(here(), ModelParams.named(url)), settings(*overrides))
    pairs = [Pair(id=f"p{n}", **item) for n, item in enumerate(items)]
    return [reply for _, reply in judge.ask(Task().requests(pairs, judge.settings.prompt, orders=["ab"]))]


def ask(host, *overrides, items=(PAIR,)):
    """The replies, and the requests that the host got."""
    seen = []
    with endpoint(lambda request: seen.append(request) or host(request)) as url:
        return ask_at(url, *overrides, items=items), seen


def refusing(role, answer):
    return lambda request: answer if any(m["role"] == role for m in request["messages"]) else merit(request)


def distill(url, *words, questions=("Which?",)):
    prompts = write_lines("prompts.jsonl", [PAIR | {"label": "a", "question": text} for text in questions])
    teacher = f"--set=teacher.model={url}", f"--set=distill.prompts={{source: {prompts}, folder: null}}"
    return cli("distill", "--profile=flex-vl-7b", *teacher, "--out=traces.jsonl", *words)


@pytest.fixture
def media():
    Image.new("RGB", (20, 20), "red").save("a.png")
    Path("a.wav").write_bytes(wav_bytes(np.zeros(1600, np.float32)))
    return {"image": PAIR | {"image": Path("a.png").absolute()}, "audio": PAIR | {"audio": Path("a.wav").absolute()}}


def test_a_slow_reply_of_one_shard_does_not_hold_up_the_next():
    second_shard_is_asked, waited = Event(), []

    def host(request):
        if "Second?" in text_of(request):
            second_shard_is_asked.set()
        waited.append(second_shard_is_asked.wait(5))
        return merit(request)

    with endpoint(host) as url:
        distill(url, "--set=teacher.decoding.start=''", questions=("First?", "Second?"))
    assert waited == [True] * 4
    assert [row["question"] for row in read_lines("traces.jsonl")] == ["First?"] * 2 + ["Second?"] * 2


class TestAStartedReply:
    def test_the_gpu_profiles_teacher_can_be_a_strict_host(self):
        with endpoint(hosts.openai) as url:
            done = distill(url, "--json")
        assert "teacher.decoding.start is left out" in done.err
        assert done.json["usage"]["changed_parameters"] == {"decoding.start": None}
        assert [row["reply"] for row in read_lines("traces.jsonl")] == [VERDICT] * 2

    @pytest.mark.parametrize(
        "answer",
        [
            error(400, "This model does not support assistant message prefill."),
            error(400, "Expected last role User or Tool (or Assistant with prefix True) but got assistant"),
            (422, {"detail": [{"loc": ["body", "continue_final_message"], "msg": "Extra inputs are not permitted"}]}),
        ],
    )
    def test_other_hosts_refusals(self, answer):
        (reply,), _ = ask(refusing("assistant", answer), "judge.decoding.start=<think>")
        assert reply.text == VERDICT and reply.usage.changed_parameters == {"decoding.start": None}

    def test_a_host_that_begins_again_does_not_double_the_start(self):
        assert ask(merit, 'judge.decoding.start="<think>\\n"')[0][0].text == VERDICT

    def test_budget_forcing_is_refused_by_name(self):
        with pytest.raises(InputError, match=r"judge\.decoding\.waits"):
            ask(hosts.openai, "judge.decoding.waits=1")


class TestNoSystemRole:
    @pytest.mark.parametrize(
        "answer",
        [
            error(500, "Conversation roles must alternate user/assistant/user/assistant/..."),
            error(400, "Unsupported value: 'messages[0].role' does not support 'system' with this model."),
            error(400, "Developer instruction is not enabled for models/small"),
        ],
    )
    def test_its_text_opens_the_users_turn_before_any_medium(self, answer, media):
        (reply,), (first, second) = ask(refusing("system", answer), items=[media["image"]])
        (system, user), (only,) = first["messages"], second["messages"]
        assert only["content"] == [{"type": "text", "text": system["content"] + "\n\n"}, *user["content"]]
        assert reply.text == VERDICT

    def test_the_protocol_records_it(self):
        suite, protocols = write_lines("s.jsonl", [PAIR | {"label": "a"}]), set()
        body = {"object": "error", "message": "System role not supported", "type": "BadRequestError", "code": 400}
        refusal = by_rules([{"when": {"role": "system"}, "status": 400, "headers": {}, "body": body}])
        for host in (merit, lambda request: refusal(request) if len(request["messages"]) > 1 else merit(request)):
            with endpoint(host) as url:
                done = cli("evaluate", url, "--suite", suite, "--out=out.jsonl", "--json")
            protocols |= {row["protocol"] for row in read_lines("out.jsonl")}
        assert done.json["suites"]["s"]["accuracy"] == 1 and len(protocols) == 2
        assert done.json["run"]["usage"]["changed_parameters"] == {"system": "user"}


class TestExtraBody:
    def test_it_is_sent_and_is_part_of_the_protocol(self):
        extra = "judge.extra_body={reasoning_effort: low, provider: {Order: [a]}, seed: 7, max_completion_tokens: 9}"
        _, (sent,) = ask(merit, extra)
        assert (sent["reasoning_effort"], sent["provider"], sent["seed"]) == ("low", {"Order": ["a"]}, 7)
        assert "max_tokens" not in sent and protocol_of(settings(extra)) != protocol_of(settings())
        assert b"extra_body" not in settings().encode() and b"headers" not in settings().encode()

    def test_the_teacher_has_its_own(self, monkeypatch):
        monkeypatch.setenv("FLEXJUDGE_HEADER_AUTHORIZATION", "Basic abc")
        seen = []
        own = "--set=teacher.extra_body.verbosity=low", "--set=teacher.headers=[Authorization]"
        with endpoint(lambda request: seen.append(request) or merit(request)) as url:
            distill(url, *own, "--set=judge.extra_body.user=judge")
        assert {(r["verbosity"], r["authorization"], r.get("user")) for r in seen} == {("low", "Basic abc", None)}

    @pytest.mark.parametrize("field", ["thinking", "seed"])
    def test_a_field_of_it_is_never_dropped_and_its_setting_is_named(self, field):
        answer = error(400, f"Unsupported parameter: '{field}'", param=field)
        with pytest.raises(ServiceError, match=f"{field} comes from judge.extra_body"):
            ask(lambda request: answer if field in request else merit(request), f"judge.extra_body.{field}=1")

    @pytest.mark.parametrize(
        ("override", "said"),
        [
            ("judge.extra_body.stream=true", "stream cannot be set"),
            ("teacher.extra_body.messages=[]", "messages cannot be set"),
            (f"judge.extra_body.provider.api_key={SECRET}", "would be stored"),
            (f"judge.headers={{X-Key: {SECRET}}}", "only their names"),
            (f"judge.headers=['X-Key: {SECRET}']", "only their names"),
            ("judge.headers=[Host]", "host cannot be set"),
        ],
    )
    def test_what_would_break_a_request_or_store_a_secret_is_refused(self, override, said):
        with pytest.raises(InputError, match=said) as refusal:
            settings(override)
        assert SECRET not in str(refusal.value)


class TestHeaders:
    NAMED = "judge.headers=[X-Gateway-Key]"

    @pytest.fixture(autouse=True)
    def value(self, monkeypatch):
        monkeypatch.setenv("FLEXJUDGE_HEADER_X_GATEWAY_KEY", SECRET)

    def test_the_value_is_sent_and_never_kept(self):
        with http_server(lambda handler, _: completion(f"got {handler.headers['X-Gateway-Key']}")) as url:
            assert ask_at(f"{url}/v1#judge", self.NAMED)[0].text == "got ***"
            assert ask_at(f"{url}/v1#judge")[0].text == "got None"

    def test_a_missing_value_names_its_variable(self):
        with pytest.raises(InputError, match="FLEXJUDGE_HEADER_X_TEAM"):
            ask(merit, "judge.headers=X-Team")

    def test_it_goes_to_one_host_only(self):
        with endpoint(merit) as url:
            ask_at(url, self.NAMED)
            with pytest.raises(InputError, match="FLEXJUDGE_HEADER_X_GATEWAY_KEY_127_1"):
                ask_at(url.replace("127.0.0.1", "127.1"), self.NAMED)

    def test_a_redirect_to_another_server_leaves_every_secret_behind(self, monkeypatch):
        monkeypatch.setenv("FLEXJUDGE_API_KEY", SECRET)
        seen = []
        with (
            http_server(lambda handler, _: seen.append(str(handler.headers)) or completion(VERDICT)) as other,
            http_server(lambda *_: (307, {}, {"location": other})) as url,
        ):
            ask_at(f"{url}/openai/deployments/judge?api-version=2024-10-21", self.NAMED)
        assert len(seen) == 1 and SECRET not in seen[0]


class TestAzure:
    @pytest.mark.parametrize("rest", ["?api-version=2024-10-21", "/chat/completions?api-version=2025-01-01-preview#m"])
    @pytest.mark.parametrize(
        ("key", "sent"), [(SECRET, ("api-key", SECRET)), ("eyJ0", ("Authorization", "Bearer eyJ0"))]
    )
    def test_a_deployments_url_works(self, rest, key, sent, monkeypatch):
        monkeypatch.setenv("FLEXJUDGE_API_KEY", key)
        with hosts.azure(*sent) as url:
            assert Judge.load(url + rest).compare(*PAIR.values()).verdict == "a"

    @pytest.mark.parametrize(
        "query", ["api-key={}", "api-version=1&api-key={}", "api-version={}", "api-version=1#m?{}"]
    )
    def test_any_other_query_is_refused_unquoted(self, query):
        with pytest.raises(InputError, match="query") as refusal:
            ModelParams.named("http://127.0.0.1/v1?" + query.format(SECRET))
        assert SECRET not in str(refusal.value)


def test_an_error_that_says_the_tokens_ran_out_is_a_cut_off_reply_and_takes_one_request():
    said = "Could not finish the message because max_tokens or model output limit was reached. Try a higher max_tokens."
    (reply,), seen = ask(lambda _: error(400, said, type="invalid_request_error", param=None))
    assert reply.cut_off and not reply.failure and not reply.usage.changed_parameters and len(seen) == 1


class TestWhatTheHostRead:
    LOG = " ".join(f"In week {n} the bakery opened at six." for n in range(900))

    def test_cut_prompts_are_reported_and_the_others_count(self):
        suite = write_lines("s.jsonl", [PAIR | {"label": "a", "question": q} for q in (self.LOG, "Which?")])
        with endpoint(hosts.counting(context=2048)) as url:
            done = cli("evaluate", url, "--suite", suite, "--out=out.jsonl")
        assert [row.get("failure") for row in read_lines("out.jsonl")] == ["cut by the server"] * 2 + [None] * 2
        assert "read only 2,048 tokens" in done.err and "2 cut by the server" in done.out + done.err

    @pytest.mark.parametrize(
        ("question", "context"),
        [(LOG, 2100), (LOG, 8191), ("面包店六点开门。" * 2000, 2100), (json.dumps(LOG.split(), separators=",:"), 1500)],
        ids=["most", "only the end", "no spaces", "json"],
    )
    def test_a_cut_is_found_and_a_whole_prompt_is_not_taken_for_one(self, question, context):
        items = [PAIR | {"question": question}]
        assert ask(hosts.counting(context), items=items)[0][0].failure == "cut by the server"
        assert ask(hosts.counting(), items=items)[0][0].text == VERDICT

    def test_a_prompt_that_happens_to_be_as_long_as_a_context_counts(self):
        usual = ask(hosts.counting())[0][0].usage.prompt_tokens
        (reply,), _ = ask(hosts.counting(), items=[PAIR | {"question": "Which?" + " so" * (1024 - usual)}])
        assert (reply.usage.prompt_tokens, reply.failure) == (1024, None)

    @pytest.mark.parametrize(
        "usage", [{}, {"cache_read_input_tokens": 9000}, {"prompt_tokens_details": {"cached_tokens": 9000}}]
    )
    def test_no_count_and_cached_tokens_are_no_cut(self, usage):
        counts = usage and usage | {"prompt_tokens": 12}
        (reply,), _ = ask(lambda request: hosts.with_usage(request, **counts), items=[PAIR | {"question": self.LOG}])
        assert reply.text == VERDICT

    @pytest.mark.parametrize(("kind", "part"), [("audio", "input_audio"), ("image", "image_url")])
    def test_a_host_that_strips_a_medium_is_refused(self, kind, part, media, monkeypatch):
        with pytest.raises(InputError, match=f"drops {kind}"):
            ask(hosts.counting(strips=[part]), items=media.values())
        monkeypatch.setenv("FLEXJUDGE_IGNORE_TOKEN_COUNTS", "1")
        assert len(ask(hosts.counting(strips=[part]), items=media.values())[1]) == 2

    def test_a_host_that_reads_them_is_asked_once_more_for_each_kind(self, media):
        replies, seen = ask(hosts.counting(media_tokens=1), items=[*media.values()] * 5)
        assert {reply.text for reply in replies} == {VERDICT} and len(seen) == 10 + 2

    @pytest.mark.parametrize(("count", "failure"), [(20, "cut by the server"), (70, None), (500, None)])
    def test_one_count_for_every_prompt_fails_only_where_it_is_far_too_low(self, count, failure, media):
        (reply,), _ = ask(lambda request: hosts.with_usage(request, prompt_tokens=count), items=[media["audio"]])
        assert reply.failure == failure

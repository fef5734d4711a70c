"""A key goes to one host, and into no record or message."""

import hashlib
import sys
from pathlib import Path

import pytest

from flexjudge import Judge
from flexjudge.errors import InputError
from tests.support.commands import cli, shell, write_lines
from tests.support.endpoint import completion, endpoint, http_server

KEY = "sk-correct-horse"
VERDICT = "<think>So.</think><answer>9</answer><answer>2</answer>"


@pytest.fixture(autouse=True)
def one_pair(workspace, monkeypatch):
    write_lines("items.jsonl", [{"question": "q", "response_a": "x", "response_b": "y", "label": "a"}])
    monkeypatch.setenv("FLEXJUDGE_API_KEY", KEY)


@pytest.fixture
def two_hosts():
    """One server under two names that count as two hosts, and the keys that it gets."""
    seen = []
    with endpoint(lambda request: seen.append(request["authorization"]) or completion(VERDICT)) as url:
        yield url, url.replace("127.0.0.1", "127.1"), seen


def distill(url):
    return "distill", f"--set=teacher.model={url}", "--set=distill.prompts.source=items.jsonl"


def evaluate(url):
    return "evaluate", url, "--suite=items.jsonl"


@pytest.mark.slow
def test_stages_that_share_only_the_store_send_the_key_to_one_host(two_hosts, monkeypatch):
    first, second, seen = two_hosts
    monkeypatch.setenv("FLEXJUDGE_STORE", "store")
    shell(sys.executable, "-m", "flexjudge", *distill(first), env={"FLEXJUDGE_HOME": "one pod"})
    refused = shell(sys.executable, "-m", "flexjudge", *evaluate(second), env={"FLEXJUDGE_HOME": "another"}, code=2)
    assert "FLEXJUDGE_API_KEY_127_1" in refused.err and seen == [f"Bearer {KEY}"] * 2


def test_a_second_host_takes_its_own_key_or_another_general_one(two_hosts, monkeypatch):
    first, second, seen = two_hosts
    cli(*evaluate(first))
    cli(*evaluate(second), code=2)
    monkeypatch.setenv("FLEXJUDGE_API_KEY_127_1", "its-own")
    cli(*evaluate(second))
    monkeypatch.delenv("FLEXJUDGE_API_KEY_127_1")
    # The store's salt is random, and one key in 65,536 would be taken for the first.
    Path(".flexjudge/store/key-hosts/salt").write_text("fixed")
    cli(*evaluate(first))
    monkeypatch.setenv("FLEXJUDGE_API_KEY", "another")
    cli(*evaluate(second))
    assert seen[::2] == [f"Bearer {key}" for key in (KEY, "its-own", KEY, "another")]


def test_a_redirect_does_not_take_the_key_to_another_host(two_hosts):
    _, second, seen = two_hosts
    with http_server(lambda *_: (307, {}, {"location": f"{second}/chat/completions"})) as url:
        cli(*evaluate(f"{url}/v1#judge"))
    assert seen == [None, None]


def test_nothing_meant_for_openai_is_sent(monkeypatch):
    monkeypatch.delenv("FLEXJUDGE_API_KEY")
    for name in ("OPENAI_API_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(name, "for-another-service")
    seen = []
    with http_server(lambda handler, _: seen.append(str(handler.headers)) or completion(VERDICT)) as url:
        cli(*evaluate(f"{url}/v1#judge"))
    assert len(seen) == 2 and "for-another-service" not in str(seen)


@pytest.mark.parametrize("key", [KEY, "short"])
def test_an_error_that_quotes_the_key_is_shown_without_it(key, monkeypatch):
    monkeypatch.setenv("FLEXJUDGE_API_KEY", key)
    with endpoint(lambda request: (401, {"error": {"message": f"bad {request['authorization']}"}})) as url:
        assert "bad Bearer ***" in cli(*distill(url), code=1).err


def test_a_key_with_a_line_break_is_refused_unquoted(monkeypatch, two_hosts):
    monkeypatch.setenv("FLEXJUDGE_API_KEY", "first-half\nsecond-half")
    said = cli(*evaluate(two_hosts[0]), code=2).err
    assert "line break" in said and "half" not in said


def test_no_file_holds_the_key_or_a_digest_of_it_even_where_the_endpoint_echoes_it():
    def echo(request):
        return completion(request["authorization"] + VERDICT, model=request["authorization"])

    with endpoint(echo) as url:
        cli(*distill(url), "--set=teacher.revision=kept")
        cli(*evaluate(url))
    files = [path for path in Path().rglob("*") if path.is_file()]
    stored = "".join(f"{path} {path.read_text(errors='replace')}" for path in files)
    digests = [hashlib.new(name, KEY.encode()).hexdigest()[:12] for name in ("md5", "sha1", "sha256")]
    assert "Bearer ***" in stored and not any(secret in stored for secret in (KEY, *digests))


@pytest.mark.parametrize("profile", [None, "laptop-pairs"])
def test_a_client_leaves_nothing_behind_and_still_keeps_the_key_to_one_host(two_hosts, profile):
    first, second, seen = two_hosts
    for url in (first, first.replace("127.0.0.1", "localhost")):
        assert Judge.load(url, profile).compare("q", "x", "y").replies == 2
    with pytest.raises(InputError, match=r"has gone to 127\.0\.0\.1"):
        Judge.load(second, profile).compare("q", "x", "y")
    assert seen == [f"Bearer {KEY}"] * 4 and list(Path().iterdir()) == [Path("items.jsonl")]


def test_a_client_heeds_where_its_workspace_has_sent_the_key(two_hosts):
    first, second, _ = two_hosts
    cli(*evaluate(first))
    with pytest.raises(InputError, match="key-hosts"):
        Judge.load(second)

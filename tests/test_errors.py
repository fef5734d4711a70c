"""No message quotes a secret, and none carries a control code."""

import errno
import os
import re
import tomllib
from pathlib import Path

import pytest

from flexjudge.errors import FlexjudgeError, explained
from flexjudge.records.files import writing
from flexjudge.registry import versions
from tests.support.commands import ROOT, cli, write_lines
from tests.support.endpoint import http_server
from tests.support.judgments import judged

PASSWORDS = ["s3cr/etpw", "s3cr#etpw", "s3cr?etpw", "s3cr@etpw", "s3cr etpw", "s3cr%2Fetpw"]


def leaks(text):
    return any(piece in text.lower() for piece in ("s3cr", "etpw"))


@pytest.mark.slow
@pytest.mark.parametrize(
    "uri",
    [f"http://localhost:{password}@HOST" for password in PASSWORDS]
    + ["http://HOST?token=s3cr", "http://HOST/mlflow?a=1&access_key=s3cr%2Betpw"],
)
def test_a_tracking_uris_secret_is_masked(uri, monkeypatch):
    with http_server(lambda handler, _: (403, f"No access to {handler.path}".encode())) as url:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", uri.replace("HOST", url.removeprefix("http://")))
        result = cli("models", "--rebuild", "--json", code=1)
    assert "MLflow" in result.err and not leaks(result.out + result.err)


@pytest.mark.parametrize("password", [*PASSWORDS, "PORT#etpw", "PORT/s3cr:etpw", "s3cr/e#tpw", "s3cr" + "etpw" * 30])
@pytest.mark.parametrize("scheme", ["http", "ftp"])
def test_a_models_url_with_a_password_is_refused_unquoted(scheme, password):
    with http_server(lambda *_: (500, {})) as url:
        port = url.rpartition(":")[2]
        model = f"{scheme}://localhost:{password.replace('PORT', port)}@127.0.0.1:{port}/v1"
        result = cli("evaluate", model, "--json", code=2)
    assert "URL" in result.err and not leaks(result.out + result.err)


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("At postgresql://me:a/b@db:5432/x failed.", "At postgresql://***@db:5432/x failed."),
        ("(https://s3.example/k?X-Amz-Signature=abc&n=1)", "(https://s3.example/k?***)"),
        ('"https://me:cut-off-befo..." is not valid', '"https://*** is not valid'),
        ("http://me:pa/ss@db failed: 'me:pa' is no host", "http://***@db failed: 'me:***' is no host"),
    ],
)
def test_secrets_in_any_url_are_masked(text, shown):
    assert str(FlexjudgeError(text)) == shown


@pytest.mark.parametrize(
    "text",
    [
        "The endpoint http://host:8000/v1#org/model@main failed: ask me@example.org.",
        "http://host:8000: refused. Is it http://[::1]:80/v1, s3://bucket/key: or file:///a/b?",
        "A URL has the form http://HOST:PORT/v1. MLflow failed.",
    ],
)
def test_the_rest_of_a_message_is_left_alone(text, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "postgresql://MLflow:MLflow@db/mlflow")
    assert str(FlexjudgeError(text)) == text


def test_control_codes_reach_no_page_and_no_terminal(workspace):
    codes = "\x1b\x07\x9b\u202e"
    names = {"slice": f"red{codes}[2J", "suite": f"mine{codes}"}
    write_lines("rows.jsonl", [row | names for row in judged(40)])
    write_lines("other.jsonl", [row | names | {"reply": "Another judge."} for row in judged(40)])
    shown = [
        cli("gate", "--candidate=rows.jsonl", "--reference=other.jsonl", "--out=report", code=None),
        cli("score", "rows.jsonl"),
        cli("compare", f"name{codes}=rows.jsonl", "--out=report/compare.html"),
    ]
    pages = [(workspace / "report" / name).read_text() for name in ("summary.md", "report.html", "compare.html")]
    assert all("\ufffd" in page for page in pages)
    assert not set(codes) & set("".join(pages + [result.out + result.err for result in shown]))


def test_a_failed_write_names_its_file_and_the_way_on():
    with pytest.raises(OSError) as raised, writing(Path("build/rows.jsonl")):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    assert str(explained(raised.value)).startswith("build/rows.jsonl: No space left on device. Free some space")


def test_a_missing_package_names_an_extra_that_has_it():
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    for extra, requirements in extras.items():
        for package in {re.match(r"[\w-]+", each)[0] for each in requirements} - {"flexjudge"}:
            module = {"pillow": "PIL"}.get(package, package.replace("-", "_"))
            named = re.search(r"flexjudge\[(\w+)\]", str(explained(ModuleNotFoundError(name=f"{module}.part"))))
            assert named and package in str(extras[named[1]]), f"{package}, of {extra}, is not in errors.EXTRAS"


def test_a_mistyped_version_among_a_thousand_gets_one_short_line():
    assert versions._known(list(range(1, 1001))) == "Its versions run from v1 to v1000"

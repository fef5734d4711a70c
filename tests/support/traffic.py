"""Recorded traffic: through the real server, or handed straight to its recorder."""

from contextlib import contextmanager
from unittest.mock import patch

from flexjudge.judge.asks import ask_of
from flexjudge.judge.judging import Comparison, Score
from flexjudge.monitoring.recording import Answered
from flexjudge.monitoring.traffic import Traffic
from flexjudge.params.serving import ServingParams
from flexjudge.server.run import recording
from flexjudge.server.switch import Switch
from tests.support.here import here
from tests.support.verdict_server import WEIGHTS, loader_of, served_of, server_of

_RESULT = {"id": "", "reasoning": "So.", "shown": "ab", "unreadable": 0, "replies": 2, "vote_agreement": 1}


def pair(number, **more):
    return {"question": f"Question {number}?", "response_a": "worth 8", "response_b": "worth 3", **more}


@contextmanager
def patient_recorder(name, **settings):
    """All that it recorded is in the store when this ends, also on a busy machine."""
    with (
        patch("flexjudge.monitoring.recording._CLOSING_SECONDS", 120),
        recording(here(), name, ServingParams(**settings)) as recorder,
    ):
        yield recorder


@contextmanager
def recording_server(name="flexjudge", record=1, **caps):
    with (
        patient_recorder(name, record=record, **caps) as recorder,
        server_of(Switch(served_of(), loader_of()), recorder=recorder) as client,
    ):
        yield client


def answered(fields, verdict="a", orders_agree=True, weights=WEIGHTS, **more):
    """A number as the verdict is a score."""
    if isinstance(verdict, int):
        result = Score(**_RESULT, score=verdict)
    else:
        result = Comparison(**_RESULT, verdict=verdict, scores=None, orders_agree=orders_agree)
    return Answered(ask_of(fields), result, "v1", weights, **more)


def record(answers, name="flexjudge", record=1, **caps):
    with patient_recorder(name, record=record, **caps) as recorder:
        for answer in answers:
            recorder.offer(answer)
    return recorder.fates


def recorded(name="flexjudge"):
    traffic = Traffic(here().store, name)
    return [request for _, request in traffic.requests(traffic.entries())]


def questions(name="flexjudge"):
    return [request.texts["question"] for request in recorded(name)]

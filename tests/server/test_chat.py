"""The OpenAI-compatible routes, in front of a stand-in for the engine's server."""

from contextlib import contextmanager
from pathlib import Path

from flexjudge import Judge
from tests.support.endpoint import completion, merit
from tests.support.verdict_server import WEIGHTS, StandInEngine, data_url, engine_answering, picture, verdict_server

HELLO = [{"role": "user", "content": "Hello"}]


@contextmanager
def in_front_of(reply):
    """Yields a client, and the requests that reached the engine."""
    reached = []

    def respond(_, body):
        reached.append(body)
        return reply(body)

    with engine_answering(respond) as engine, verdict_server(engine=engine) as client:
        yield client, reached


def test_the_model_answers_to_its_registry_name_and_its_earlier_names():
    with in_front_of(lambda _: completion("Hi")) as (client, reached):
        names = [model["id"] for model in client.get("/v1/models").json()["data"]]
        assert names == ["my-judge", "flexjudge", f"flexjudge-{WEIGHTS[:12]}"]
        for name in [*names, "/models/judge"]:
            reply = client.post("/v1/chat/completions", json={"model": name, "messages": HELLO})
            assert reply.json()["choices"][0]["message"]["content"] == "Hi"
        assert client.post("/v1/chat/completions", json={"model": "other", "messages": HELLO}).status_code == 404
    assert reached == [{"model": "engine's name", "messages": HELLO}] * 4


def test_our_own_chat_client_still_judges_through_it():
    with in_front_of(merit) as (client, reached):
        judge = Judge.load(f"{client.base_url}/v1", profile="laptop-pairs")
        assert judge.compare("q", "worth 2", "worth 6", image=picture()).verdict == "b" and len(reached) == 2


def test_no_path_or_url_reaches_the_engine():
    file = Path("red.png").absolute()
    file.write_bytes(picture())
    with in_front_of(lambda _: completion("Hi")) as (client, reached):
        for place in (str(file), file.as_uri(), f"{client.base_url}/health"):
            playlist = data_url(f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{place}\n".encode(), "video/mp4")
            parts = [
                *({"type": kind, kind: {"url": place}} for kind in ("image_url", "video_url", "audio_url")),
                {"type": "input_image", "image_url": place},
                {"type": "input_audio", "input_audio": {"data": place, "format": ""}},
                {"type": "image", "url": place},
                {"image_url": place},
                {"type": "text", "text": "Look", "uuid": "1", "image_url": place},
                {"type": "video_url", "video_url": {"url": playlist}},
            ]
            for part in parts:
                messages = [{"role": "user", "content": [part]}]
                assert client.post("/v1/chat/completions", json={"messages": messages}).status_code == 422
                assert client.post("/v1/responses", json={"input": messages}).status_code == 422
            extra = {"messages": HELLO, "chat_template_kwargs": {"images": place}}
            assert client.post("/v1/chat/completions", json=extra).status_code == 422
        assert client.post("/load_model", json={"model": str(file.parent)}).status_code == 404
    assert not reached


def test_an_engine_that_is_down_is_a_503():
    with verdict_server(engine=StandInEngine("absent")) as client:
        assert client.post("/v1/chat/completions", json={"messages": HELLO}).status_code == 503

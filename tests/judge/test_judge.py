"""`Judge`, in this process and as the client of a verdict server."""

import io
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from PIL import Image

from flexjudge import Judge
from flexjudge.errors import InputError, ServiceError
from flexjudge.judge import limits
from flexjudge.sources.media import load_image
from tests.support.commands import shell
from tests.support.endpoint import endpoint, http_server, merit
from tests.support.services import eventually
from tests.support.verdict_server import Merit, data_url, judge_of, metric, picture, verdict_server


@pytest.fixture
def model():
    return Merit()


@pytest.fixture(params=["here", "served"])
def judge(request, model):
    if request.param == "here":
        yield Judge(judge_of(model).judge)
    else:
        with verdict_server(model) as client:
            yield Judge.load(str(client.base_url))


def test_an_image_may_be_a_path_bytes_a_data_url_or_from_pillow(judge, model):
    Path("red.png").write_bytes(picture())
    forms = ["red.png", Path("red.png"), picture(), data_url(picture()), {"bytes": picture(), "path": None}]
    forms += [Image.new("RGB", (32, 32), "red"), Image.new("CMYK", (32, 32), (0, 255, 255, 0))]
    assert judge.score("q", "worth 4", image=forms).score == 4
    assert [Image.open(io.BytesIO(seen)).getpixel((0, 0)) for seen in model.media[0]] == [(255, 0, 0)] * 7


def test_a_photo_from_pillow_stays_upright(judge, model):
    sideways = Image.Exif()
    sideways[0x0112] = 6
    Image.new("RGB", (40, 20)).save("photo.jpg", exif=sideways)
    judge.score("q", "worth 4", image=Image.open("photo.jpg"))
    Path("seen").write_bytes(model.media[0][0])
    assert load_image(Path("seen"), 100).size == (20, 40)


def test_a_rubric_and_a_reference_reach_the_prompt(judge, model):
    guides = {"rubric": "Be terse.", "reference": "Paris"}
    assert judge.compare("q", "worth 1", "worth 2", **guides).verdict == "b"
    assert judge.rank("q", ["worth 3", "worth 1", "worth 2"], **guides).ranking == [0, 2, 1]
    assert judge.score("q", "worth 30", scale=(0, 50), **guides).score == 30
    assert all("Be terse." in prompt and "Paris" in prompt for prompt in model.prompts)


def test_a_list_is_judged_in_one_call_and_in_order(judge, model):
    items = [{"question": f"q{n}", "response": f"worth {n % 10}"} for n in range(300)]
    assert [result.score for result in judge.batch(items)] == [n % 10 for n in range(300)]
    assert max(model.batches) == 32


def test_a_bad_item_is_named_or_returned(judge):
    good = {"question": "q", "response_a": "worth 1", "response_b": "worth 2"}
    bad = [{"image": "absent.png"}, {"image": b"no image"}, {"image": 7}, {"imgae": b""}, {"question": "endless"}]
    first, *errors, last = judge.batch([good, *(good | change for change in bad), good], return_errors=True)
    assert first == last and last.verdict == "b" and all(isinstance(error, InputError) for error in errors)
    with pytest.raises(InputError, match=r"items\[1\]: image: there is no file absent.png"):
        judge.batch([good, good | bad[0]])
    with pytest.raises(TypeError, match="image_a"):
        judge.score("q", "x", image_a=picture())


def test_threads_share_a_judge_and_its_batches(judge, model):
    model.open.clear()
    with ThreadPoolExecutor(10) as pool:
        futures = [pool.submit(judge.score, "q", f"worth {n}", image=picture((n % 2, 0, 0))) for n in range(10)]
        eventually(lambda: model.batches and all(future.running() for future in futures))
        assert len(model.batches) == 1
        model.open.set()
        assert [future.result().score for future in futures] == list(range(10))


def test_a_file_that_changes_is_read_again():
    sent = []
    with endpoint(lambda request: sent.append(str(request)) or merit(request)) as url:
        judge = Judge.load(url)
        for color in ("red", "blue"):
            Path("frame.png").write_bytes(picture(color))
            judge.score("q", "worth 1", image="frame.png", votes=1)
    assert data_url(picture("red")) in sent[0] and data_url(picture("blue")) in sent[1]


def test_the_client_sends_its_key_and_says_where_it_goes(monkeypatch):
    with verdict_server(token="sesame") as client:
        judge = f"{client.base_url}/v1/"
        with pytest.raises(ServiceError, match=r"401.*FLEXJUDGE_API_KEY"):
            Judge.load(judge).score("q", "worth 1")
        monkeypatch.setenv("FLEXJUDGE_API_KEY_127_0_0_1", "sesame")
        assert Judge.load(judge).score("q", "worth 1").score == 1


def test_the_client_waits_out_a_full_queue_and_splits_what_is_too_large(model, monkeypatch):
    monkeypatch.setattr(limits, "BODY_BYTES", 4000)
    model.open.clear()
    items = [{"question": "q" * 500, "response": f"worth {n}"} for n in range(10)]
    with verdict_server(model, queue=2) as client, ThreadPoolExecutor() as pool:
        judge = Judge.load(str(client.base_url))
        futures = [pool.submit(judge.batch, items) for _ in range(3)]
        eventually(lambda: metric(client, "flexjudge_requests_total", status="429"))
        model.open.set()
        assert all([result.score for result in future.result()] == list(range(10)) for future in futures)
        with pytest.raises(InputError, match="over the server's limit"):
            judge.score("q" * 5000, "x")


def test_a_server_that_is_starting_is_never_taken_for_a_plain_endpoint(monkeypatch):
    monkeypatch.setattr("time.sleep", lambda _: None)
    paths = []
    starting = http_server(lambda handler, _: paths.append(handler.path) or (503, b"starting"))
    with starting as url, pytest.raises(ServiceError, match="503"):
        Judge.load(url).score("q", "x")
    assert set(paths) == {"/v1/models"}


def test_calling_a_verdict_server_needs_no_extra():
    Path("red.png").write_bytes(picture())
    extras = "PIL av boto3 fastapi httpx2 huggingface_hub kfp mlflow openai pyarrow tokenizers torch transformers"
    program = f"""
import sys
sys.modules.update(dict.fromkeys({extras.split()}))
from flexjudge.integrations import trl_reward
print(trl_reward(sys.argv[1])(prompts=["q"], completions=["worth 6"], image=["red.png"]))
"""
    with verdict_server() as client:
        assert shell(sys.executable, "-c", program, client.base_url).out == "[6.0]\n"

import io
from pathlib import Path

import av
import numpy as np
import pytest
import soundfile
from PIL import Image

from flexjudge.errors import InputError
from flexjudge.records.items import Media
from flexjudge.sources.playable import playable


def write_film(path, video_codec, sound_codec):
    with av.open(path, "w") as container:
        video, sound = container.add_stream(video_codec, rate=10), container.add_stream(sound_codec, rate=48_000)
        video.width, video.height = 64, 32
        for _ in range(10):
            container.mux(video.encode(av.VideoFrame.from_ndarray(np.zeros((32, 64, 3), np.uint8), format="rgb24")))
        samples = av.AudioFrame.from_ndarray(np.zeros((1, 48_000), np.int16), layout="mono")
        samples.sample_rate, samples.pts = 48_000, 0
        container.mux(sound.encode(samples) + video.encode(None) + sound.encode(None))
    return Media("video", Path(path))


def test_a_file_that_browsers_show_is_sent_as_it_is_under_its_true_type():
    Image.new("RGB", (8, 8)).save("named.html", "JPEG")
    soundfile.write("sound.mp3", np.zeros(1600), 16_000)
    media = Media("image", Path("named.html")), Media("audio", Path("sound.mp3")), write_film("a.mp4", "h264", "aac")
    found = [playable(medium) for medium in media]
    assert [each.content_type for each in found] == ["image/jpeg", "audio/mpeg", "video/mp4"]
    assert [each.content for each in found] == [medium.path for medium in media]


def test_a_film_that_browsers_do_not_play_is_converted_with_its_sound():
    found = playable(write_film("old.avi", "mpeg4", "pcm_s16le"))
    with av.open(io.BytesIO(found.read())) as container:
        assert [stream.codec_context.codec.canonical_name for stream in container.streams] == ["vp8", "opus"]
        assert container.duration / av.time_base == pytest.approx(1, abs=0.05)
        assert [(frame.width, frame.height) for frame in container.decode(video=0)] == [(64, 32)] * 10


def test_other_sound_becomes_wav():
    soundfile.write("sound.aiff", np.zeros(1600), 16_000)
    assert soundfile.info(io.BytesIO(playable(Media("audio", Path("sound.aiff"))).read())).format == "WAV"


def test_a_drawing_that_could_hold_a_script_is_refused():
    Path("drawing.svg").write_text("<svg><script/></svg>")
    with pytest.raises(InputError, match="cannot be read as an image"):
        playable(Media("image", Path("drawing.svg")))

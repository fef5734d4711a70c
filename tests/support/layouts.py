"""Write files in public data sets' own layouts."""

import io
import json
from pathlib import Path

import numpy as np
import pyarrow
import pyarrow.parquet
import soundfile
from PIL import Image


def write(path, content):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    if str(path).endswith(".parquet"):
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(content), path)
    elif isinstance(content, bytes):
        Path(path).write_bytes(content)
    else:
        Path(path).write_text(content if isinstance(content, str) else json.dumps(content))


def png(color):
    Image.new("RGB", (24, 16), color).save(data := io.BytesIO(), "PNG")
    return data.getvalue()


def embedded(color):
    """An image as the hub's Parquet files hold it."""
    return {"bytes": png(color), "path": None}


def wav(rate=16000, channels=1, hertz=440, seconds=0.5):
    tone = 0.5 * np.sin(2 * np.pi * hertz * np.arange(int(rate * seconds)) / rate)
    soundfile.write(data := io.BytesIO(), np.tile(tone[:, None], channels), rate, format="WAV")
    return data.getvalue()


def video(path, seconds, rate=8):
    import av

    with av.open(str(path), "w") as container:
        stream = container.add_stream("mpeg4", rate, width=32, height=32)
        for number in range(seconds * rate):
            container.mux(stream.encode(av.VideoFrame.from_image(Image.new("RGB", (32, 32), (number, 0, 0)))))
        container.mux(stream.encode())
    return path


def pampa(folder, smiles):
    """The last molecule is the only one of low permeability."""
    answers = ["High permeability"] * (len(smiles) - 1) + ["Low-to-moderate permeability"]
    rows = [{"smiles": s, "atoms": [], "coordinates": [], "answer": a} for s, a in zip(smiles, answers, strict=True)]
    write(f"{folder}/pampa.json", {"prompts": {}, "split": {"test": list(range(len(rows)))}, "data_list": rows})


def speech(folder):
    """Two clips for each of NISQA's sets, BVCC and SOMOS."""
    for name in ("NISQA_TEST_FOR", "NISQA_TEST_LIVETALK", "NISQA_TEST_P501"):
        write(f"{folder}/{name}/{name}_file.csv", f"db,filepath_deg,mos\nx,{name}/deg/a.wav,1.5\nx,deg/b.wav,4.25\n")
        for clip, hertz in {"a": 300, "b": 900}.items():
            write(f"{folder}/{name}/deg/{clip}.wav", wav(48000, hertz=hertz))
    write(f"{folder}/main/DATA/sets/test_mos_list.txt", "sys01-utt1.wav,1.5\nsys02-utt1.wav,4.25\n")
    write(
        f"{folder}/training_files/split1/clean/test_mos_list.txt", "utteranceId,mean\nb_1_001.wav,1.5\nb_1_002,4.25\n"
    )
    for path in ("main/DATA/wav/sys01-utt1", "main/DATA/wav/sys02-utt1", "audios/b_1_001", "audios/b_1_002"):
        write(f"{folder}/{path}.wav", wav(24000))

"""The peak memory of `flexjudge evaluate` on Parquet files with 1,000 and with 10,000 embedded images.

Each file is one row group, as pandas writes it, so a reader that takes a group at a time would hold every image.
"""

import io
import tempfile
from pathlib import Path

import numpy as np
import pyarrow
import pyarrow.parquet
from PIL import Image

from benchmarks.measure import FLEXJUDGE, measured
from tests.support.endpoint import completion, endpoint


def row(number):
    """Noise, so that the image keeps its 30 kB in the file."""
    pixels = np.random.default_rng(number).integers(256, size=(224, 224, 3), dtype=np.uint8)
    image = io.BytesIO()
    Image.fromarray(pixels).save(image, "JPEG")
    return {"prompt": "What is it?", "chosen": "Noise.", "rejected": "A cat.", "image": {"bytes": image.getvalue()}}


if __name__ == "__main__":
    reply, peaks = completion("<answer>A</answer>"), []
    with tempfile.TemporaryDirectory() as folder, endpoint(lambda _: reply) as url:
        for count in (1_000, 10_000):
            path = Path(folder, "items.parquet")
            pyarrow.parquet.write_table(pyarrow.Table.from_pylist([row(number) for number in range(count)]), path)
            peaks.append(measured(*FLEXJUDGE, "evaluate", url, "--suite=items.parquet", cwd=folder).megabytes)
            print(f"{count:,} images in a file of {path.stat().st_size / 1e6:.0f} MB: {peaks[-1]:.0f} MB")
    print(f"Ratio {peaks[1] / peaks[0]:.2f} (target: 1.5 at most).")

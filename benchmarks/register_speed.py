"""`flexjudge register` of a 2 GB checkpoint, beside a plain boto3 upload of it, with both servers on loopback."""

import os
import statistics
import subprocess
import sys
import tempfile
import time

import pytest

from tests import conftest  # noqa: F401  (sets credentials for the test servers, and clears the user's own)
from tests.support.judges import Factory
from tests.support.services import mlflow_running, s3_running

PLAIN = "import boto3; boto3.client('s3').upload_file('build/train/checkpoint/model.safetensors', 'judges', 'plain')"


def measured(*words):
    """Wall seconds and peak megabytes."""
    os.sync()
    start = time.perf_counter()
    done = subprocess.run(
        ["/usr/bin/time", "-f", "%M", sys.executable, *words], check=True, capture_output=True, text=True
    )
    return time.perf_counter() - start, int(done.stderr.split()[-1]) / 1000


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as folder,
        s3_running() as s3,
        mlflow_running(s3) as mlflow,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.chdir(folder)
        os.environ |= {"AWS_ENDPOINT_URL": s3, "MLFLOW_TRACKING_URI": mlflow, "FLEXJUDGE_STORE": "s3://judges/store"}
        factory, ratios = Factory(patch), []
        for _ in range(3):
            factory.gated(weight_bytes=2 * 10**9)
            (plain, _), (ours, memory) = measured("-c", PLAIN), measured("-m", "flexjudge", "register")
            ratios.append(ours / plain)
            print(f"boto3 {plain:.1f} s; register {ours:.1f} s in {memory:.0f} MB")
    print(f"Median ratio {statistics.median(ratios):.2f} (target: 1.5 at most, in under 500 MB).")

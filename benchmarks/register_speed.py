"""`flexjudge register` of a 2 GB checkpoint, beside a plain boto3 upload of it, with both servers on loopback."""

import os
import statistics
import sys
import tempfile

import pytest

from benchmarks.measure import FLEXJUDGE, measured
from tests import conftest  # noqa: F401  (sets credentials for the test servers, and clears the user's own)
from tests.support.judges import Factory
from tests.support.services import mlflow_running, s3_running

PLAIN = "import boto3; boto3.client('s3').upload_file('build/train/checkpoint/model.safetensors', 'judges', 'plain')"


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
            os.sync()
            plain = measured(sys.executable, "-c", PLAIN)
            os.sync()
            ours = measured(*FLEXJUDGE, "register")
            ratios.append(ours.seconds / plain.seconds)
            print(f"boto3 {plain.seconds:.1f} s; register {ours.seconds:.1f} s in {ours.megabytes:.0f} MB")
    print(f"Median ratio {statistics.median(ratios):.2f} (target: 1.5 at most, in under 500 MB).")

"""Print the pins of a requirements file that this interpreter lacks: `python docker/lacking.py FILE`.

vLLM's makers test their image's packages together, so those stay as they are.
"""

import re
import sys
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path

# The image's are older than flexjudge and KFP need. None of them is compiled.
REPLACED = {"boto3", "botocore", "s3transfer", "httpx2", "httpcore2", "rich", "certifi", "google-api-core", "pyasn1"}
# These belong to one build of torch, and the image has another.
CUDA = ("nvidia-", "cuda-")


def lacking(pins: Iterable[str], installed: Iterable[str]) -> list[str]:
    kept = {re.sub(r"[-_.]+", "-", name).lower() for name in installed} - REPLACED
    return [pin for pin in pins if pin.partition("==")[0] not in kept and not pin.startswith(CUDA)]


if __name__ == "__main__":
    names = [found.name for found in metadata.distributions()]
    print(*lacking(Path(sys.argv[1]).read_text().splitlines(), names), sep="\n")

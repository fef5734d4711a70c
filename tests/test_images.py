"""Each image's requirements suit the Python of that image's base."""

import json
import re
import runpy
import sys
from pathlib import Path

import pytest

from tests.support.commands import ROOT, shell

# A new base needs a new line here, with the version read from the place that the comment names.
PYTHON_OF = {
    "python:3.11-slim-bookworm": "3.11",
    # Ubuntu's own package python3.
    "nvidia/cuda:13.0.1-base-ubuntu24.04": "3.12",
    # PYTHON_VERSION in docker/versions.json, in the source distribution of the same version.
    "vllm/vllm-openai:v0.36.0": "3.14",
}
# These have no wheel for any Python, and need no compiler to install.
PURE_SOURCE = "deepspeed", "docopt", "kfp-server-api"
LACKING = runpy.run_path(ROOT / "docker/lacking.py")
lacking, REPLACED = LACKING["lacking"], LACKING["REPLACED"]
each_image = pytest.mark.parametrize("image", ["ops", "train", "infer"])


def base_of(image):
    (base,) = re.findall(r"^ARG BASE=(\S+)", (ROOT / f"docker/{image}.Dockerfile").read_text(), re.MULTILINE)
    return base


@each_image
def test_an_images_requirements_are_compiled_for_its_bases_python(image):
    compiled_for = re.findall(
        rf"--python-version (\S+) .* -o requirements/{image}.txt", (ROOT / "Makefile").read_text()
    )
    assert compiled_for == [PYTHON_OF[base_of(image)]]


def test_the_pinned_vllm_is_the_one_in_the_base_image():
    version = base_of("infer").rpartition(":v")[2]
    assert f"vllm=={version}" in (ROOT / "requirements/infer.txt").read_text().splitlines()


@pytest.mark.slow
@each_image
def test_an_images_requirements_are_complete_and_have_wheels_for_its_python(image):
    """Resolving alone passes a pin whose source then refuses to build."""
    pinned = ROOT / f"requirements/{image}.txt"
    target = f"--python-version={PYTHON_OF[base_of(image)]}", "--python-platform=x86_64-manylinux_2_34"
    wheels = "--only-binary=:all:", *(f"--no-binary={name}" for name in PURE_SOURCE)
    resolved = shell("uv", "pip", "compile", pinned, "--quiet", "--no-header", "--no-annotate", *target, *wheels).out
    assert resolved == pinned.read_text()


@pytest.mark.parametrize(
    ("image", "variable"), [("infer", "VLLM_CACHE_ROOT"), *((i, "TRITON_CACHE_DIR") for i in ("infer", "train"))]
)
def test_compiled_kernels_outlast_the_pod(image, variable):
    assert re.search(rf"^ENV .*{variable}=/cache/", (ROOT / f"docker/{image}.Dockerfile").read_text(), re.MULTILINE)


def test_the_training_image_has_what_triton_compiles_with_and_no_cuda_compiler():
    (packages,) = re.findall(r"apt-get install ([^&]+)", (ROOT / "docker/train.Dockerfile").read_text())
    assert {"gcc", "libc6-dev", "python3-dev"} <= set(packages.split()) and "devel" not in base_of("train")


def test_what_vllms_image_has_is_left_alone():
    pins = ["boto3==2", "kfp==2", "nvidia-cublas==13.0", "ruamel-yaml==1", "torch==2.14.0"]
    assert lacking(pins, ["boto3", "ruamel.yaml", "Torch"]) == ["boto3==2", "kfp==2"]


@pytest.mark.slow
def test_flexjudge_installs_on_the_python_and_beside_the_packages_that_vllms_source_names_for_its_image():
    version = base_of("infer").rpartition(":v")[2]
    shell("uv", "venv", "empty", f"--python={sys.executable}")
    # uv unpacks the source, and then finds nothing to build it with.
    source_only = "--no-deps", "--no-binary=vllm", "--no-build-isolation", "--cache-dir=cache"
    shell("uv", "pip", "install", "--python=empty", f"vllm=={version}", *source_only, code=None)
    (lock,) = Path("cache").glob("sdists*/*/**/src/requirements/release/cuda.txt")
    built_with = json.loads((lock.parents[2] / "docker/versions.json").read_text())["variable"]
    python = built_with["PYTHON_VERSION"]["default"]
    assert python == PYTHON_OF[base_of("infer")]

    image = dict(re.findall(r"^([\w.-]+)==([^\s+]+)", lock.read_text(), re.MULTILINE)) | {"vllm": version}
    added = lacking((ROOT / "requirements/infer.txt").read_text().splitlines(), image)
    stack = [f"{name}=={number}" for name, number in image.items() if name not in REPLACED]
    Path("installed.txt").write_text("\n".join([*stack, *added]))
    # The extra `vllm` is `serve` and vLLM itself, whose own needs the image has met.
    extras = "--extra=ops", "--extra=molecules", "--extra=serve"
    held = "--constraints=installed.txt", "--no-python-downloads"
    target = f"--python-version={python}", "--python-platform=x86_64-manylinux_2_34", "--no-header", "--no-annotate"
    needed = shell("uv", "pip", "compile", ROOT / "pyproject.toml", *extras, *held, *target).out
    assert set(needed.splitlines()) <= {*stack, *added}

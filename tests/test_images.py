"""Each image's requirements suit the Python of that image's base."""

import re

import pytest

from tests.support.commands import ROOT, shell

# A new base needs a new line here, with the version read from the place that the comment names.
PYTHON_OF = {
    "python:3.11-slim-bookworm": "3.11",
    # Ubuntu's own package python3.
    "nvidia/cuda:13.0.1-devel-ubuntu24.04": "3.12",
    # PYTHON_VERSION in docker/versions.json, in the source distribution of the same version.
    "vllm/vllm-openai:v0.36.0": "3.14",
}
# These have no wheel for any Python, and need no compiler to install.
PURE_SOURCE = "deepspeed", "docopt", "kfp-server-api"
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

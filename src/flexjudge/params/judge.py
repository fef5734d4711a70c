"""Settings that decide what a judge sees and how it replies."""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field, PositiveInt

from flexjudge.params.section import Section
from flexjudge.records.base import Stored

JUDGE_FILE = "flexjudge.json"


def without_secrets(model: str) -> str:
    """Refuse a URL that could carry a credential, since a model's name is logged and stored."""
    if "://" in model and any(mark in model.partition("#")[0] for mark in "@?"):
        raise ValueError("a URL must hold no user name, password or query. Put the key in FLEXJUDGE_API_KEY.")
    return model


ModelName = Annotated[str, Field(min_length=1), AfterValidator(without_secrets)]


class PromptParams(Section):
    style: Literal["full", "brief"] = "full"
    """`full` adds a system message with the criteria; `brief` is a few tokens, for small models."""
    answer: Literal["scores", "choice"] = "scores"
    """Whether the judge scores each response from 1 to 10, or names the better one."""


class Decoding(Section):
    temperature: float = Field(default=0.6, ge=0, le=2)
    top_p: float = Field(default=0.95, gt=0, le=1)
    max_new_tokens: PositiveInt = 4096


class MediaParams(Section):
    image_edge: int = Field(default=1280, ge=16)
    """Images and video frames are shrunk until their longer edge fits."""
    split_images: bool = False
    """Whether a processor that can cut an image into tiles does so."""
    video_frames: PositiveInt = 8


class JudgeParams(Section):
    decoding: Decoding = Decoding()
    media: MediaParams = MediaParams()


class JudgeSettings(Stored):
    """Stored with a checkpoint, so that it is served as it was gated."""

    prompt: PromptParams
    judge: JudgeParams

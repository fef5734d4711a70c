"""The OpenAI-compatible routes. They are checked here, and answered by the engine's own server.

That server would read any path or URL that it found, and finds them in more places than OpenAI's API has. So only
the fields that are listed here go through.
"""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

import httpx2
from fastapi import APIRouter, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, ConfigDict, Field
from starlette.types import Receive, Scope, Send

from flexjudge.errors import InputError, ServiceError
from flexjudge.judge import limits
from flexjudge.judge.scratch import Scratch
from flexjudge.records.items import MediaKind
from flexjudge.server.capacity import ReplyQueue
from flexjudge.server.engine import ROOT_URL, TIMEOUT
from flexjudge.server.failures import StatusError
from flexjudge.server.guard import ThisVisit
from flexjudge.server.switch import Switch, Visit
from flexjudge.server.uploads import uploaded

ChatText = Annotated[str, Field(max_length=limits.TEXT_CHARACTERS)]
Word = Annotated[str, Field(max_length=256)]
TokenCount = Annotated[int, Field(ge=1, le=32_768)]
# A video may be several JPEG frames with commas between them, which is vLLM's form.
MediaUrl = Annotated[str, Field(pattern=r"^data:(image|video|audio)/[a-z0-9.+-]+;base64,[A-Za-z0-9+/=,]+$")]
_FRAMES = "data:video/jpeg;"

MediaUrls = Iterator[tuple[MediaKind, str]]


class Allowlisted(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    def media(self) -> MediaUrls:
        """Each medium in here, as a data URL."""
        for _, value in self:
            for entry in value if isinstance(value, list) else [value]:
                if isinstance(entry, Allowlisted):
                    yield from entry.media()


class MediaLink(Allowlisted):
    url: MediaUrl
    detail: Literal["auto", "low", "high"] | None = None


class TextPart(Allowlisted):
    type: Literal["text", "input_text", "output_text"]
    text: ChatText


class ImagePart(Allowlisted):
    type: Literal["image_url"]
    image_url: MediaLink

    def media(self) -> MediaUrls:
        yield "image", self.image_url.url


class InputImagePart(Allowlisted):
    type: Literal["input_image"]
    image_url: MediaUrl
    detail: Literal["auto", "low", "high"] | None = None

    def media(self) -> MediaUrls:
        yield "image", self.image_url


class VideoPart(Allowlisted):
    type: Literal["video_url"]
    video_url: MediaLink

    def media(self) -> MediaUrls:
        url = self.video_url.url
        if url.startswith(_FRAMES):
            yield from (("image", f"data:image/jpeg;base64,{frame}") for frame in url.split(",")[1:])
        else:
            yield "video", url


class AudioPart(Allowlisted):
    type: Literal["audio_url"]
    audio_url: MediaLink

    def media(self) -> MediaUrls:
        yield "audio", self.audio_url.url


class Sound(Allowlisted):
    data: Annotated[str, Field(pattern=r"^[A-Za-z0-9+/=]+$")]
    format: Literal["wav", "mp3"]


class InputAudioPart(Allowlisted):
    type: Literal["input_audio"]
    input_audio: Sound

    def media(self) -> MediaUrls:
        yield "audio", f"data:audio/{self.input_audio.format};base64,{self.input_audio.data}"


Part = Annotated[
    TextPart | ImagePart | InputImagePart | VideoPart | AudioPart | InputAudioPart, Field(discriminator="type")
]


class ChatMessage(Allowlisted):
    # Clients send an earlier reply back whole, with fields such as `refusal`. Those are dropped.
    model_config = ConfigDict(extra="ignore")

    role: Literal["system", "developer", "user", "assistant"]
    content: Annotated[list[Part], Field(min_length=1)] | ChatText


Messages = Annotated[list[ChatMessage], Field(min_length=1)]


class Generation(Allowlisted):
    model: Annotated[str, Field(max_length=4096)] | None = None
    temperature: Annotated[float, Field(ge=0, le=2)] | None = None
    top_p: Annotated[float, Field(gt=0, le=1)] | None = None
    stream: bool | None = None
    user: Word | None = None


class Sampling(Generation):
    max_tokens: TokenCount | None = None
    n: Annotated[int, Field(ge=1, le=limits.VOTES)] | None = None
    seed: Annotated[int, Field(ge=0, lt=2**63)] | None = None
    stop: list[Word] | Word | None = None
    stream_options: dict[Literal["include_usage"], bool] | None = None
    frequency_penalty: Annotated[float, Field(ge=-2, le=2)] | None = None
    presence_penalty: Annotated[float, Field(ge=-2, le=2)] | None = None
    top_k: Annotated[int, Field(ge=-1, lt=2**31)] | None = None
    repetition_penalty: Annotated[float, Field(gt=0, le=2)] | None = None


class FrameRate(Allowlisted):
    fps: Annotated[float, Field(gt=0)] | None = None


class VideoTiming(FrameRate):
    num_frames: Annotated[int, Field(ge=-1, le=1024)] | None = None


class ChatBody(Sampling):
    messages: Messages
    max_completion_tokens: TokenCount | None = None
    logprobs: bool | None = None
    top_logprobs: Annotated[int, Field(ge=0, le=20)] | None = None
    response_format: dict[str, Any] | None = None
    continue_final_message: bool | None = None
    add_generation_prompt: bool | None = None
    media_io_kwargs: dict[Literal["video"], VideoTiming] | None = None
    mm_processor_kwargs: FrameRate | None = None


class CompletionBody(Sampling):
    prompt: Annotated[str, Field(min_length=1, max_length=limits.TEXT_CHARACTERS)]
    logprobs: Annotated[int, Field(ge=0, le=20)] | None = None
    echo: bool | None = None


class ResponseBody(Generation):
    input: Messages | ChatText
    instructions: ChatText | None = None
    max_output_tokens: TokenCount | None = None
    store: Literal[False] | None = None


def chat_routes(switch: Switch, queue: ReplyQueue) -> APIRouter:
    router = APIRouter(responses={"4XX": {"description": "Refused here, or by the engine in its own words."}})
    scratch = Scratch()

    def forwarded(route: str, body: Generation, visit: Visit) -> Response:
        queue.reserve(getattr(body, "n", None) or 1, 1, visit)
        loaded = switch.hold(visit)
        served, engine = loaded.served, loaded.engine
        if body.model is not None and not served.answers_to(body.model):
            raise StatusError(404, f"No such model is served here. Ask for {served.name}.")
        fields = body.model_dump(exclude_none=True) | {"model": engine.model_name}
        if lacked := fields.keys() & engine.lacks:
            raise InputError(f"{min(lacked)} is not supported by this model's engine.")
        # Only plain media reach the engine, whose decoder would open the files that a playlist names.
        for kind, url in body.media():
            with scratch.checked_file(kind, uploaded(f"The {kind}", kind, url)):
                pass
        return _Relayed(engine.started(), route, fields)

    @router.get("/v1/models")
    async def models() -> dict[str, Any]:
        """Each name of the one model."""
        served = switch.current.served
        shared = {"object": "model", "created": 0, "owned_by": limits.OWNER, "root": served.weights}
        return {"object": "list", "data": [{"id": alias, **shared} for alias in served.aliases]}

    @router.post("/v1/chat/completions")
    def chat_completions(body: ChatBody, visit: ThisVisit) -> Response:
        """The bare model, with none of the judge's prompt."""
        return forwarded("chat/completions", body, visit)

    @router.post("/v1/completions")
    def completions(body: CompletionBody, visit: ThisVisit) -> Response:
        return forwarded("completions", body, visit)

    @router.post("/v1/responses")
    def responses(body: ResponseBody, visit: ThisVisit) -> Response:
        return forwarded("responses", body, visit)

    return router


class _Relayed(Response):
    """The engine's reply, passed on as it comes. Cancelling it hangs up on the engine, which then stops writing."""

    def __init__(self, socket: str, route: str, fields: dict[str, Any]) -> None:
        super().__init__()
        self._socket, self._url, self._fields = socket, f"{ROOT_URL}/v1/{route}", fields

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        transport = httpx2.AsyncHTTPTransport(uds=self._socket, verify=False)
        try:
            async with (
                httpx2.AsyncClient(transport=transport, timeout=TIMEOUT, trust_env=False) as client,
                client.stream("POST", self._url, json=self._fields) as reply,
            ):
                kind = reply.headers.get("Content-Type")
                await StreamingResponse(reply.aiter_bytes(), reply.status_code, media_type=kind)(scope, receive, send)
        except httpx2.TransportError as error:
            raise ServiceError(str(error)) from None

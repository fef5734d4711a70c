"""Failures that a user can act on. Each kind has its exit code."""

import errno
import os
import re
import tempfile
from urllib.parse import quote, unquote

_USER_INFO = re.compile(
    r"""(?<=://)
    (?![\w.-]+(:\d+)?/[^\s@]*\#)                  # Not a sound address, whose model's name may have an "@".
    ( \S*(?=@)                                    # A password may hold any character, so up to the last "@".
    | [^\s/:\[]*:(?![A-Z]+/|\d*([^\w%]|$))\S*     # Where a message was cut before that, what cannot be a port.
    )""",
    re.VERBOSE,
)
_QUERY = re.compile(r"(://[^\s?]*\?)\S*[^\s\"'),;:.]")
_SECRET_WORD = "key|token|secret|pass|pwd|sig|auth|credential"
_OUR_VARIABLES = ("FLEXJUDGE_", "MLFLOW_", "AWS_", "AZURE_", "GOOGLE_", "HF_")
_SECRET_VARIABLE = "API_KEY|((ACCESS|ACCOUNT|MASTER|SAS|STORAGE)_KEY|CLIENT_SECRET|CONNECTION_STRING|TOKEN|PASSWORD)$"
# A shorter value is a placeholder such as "none", and an ordinary word in a message.
_SHORTEST_SECRET = 8

EXTRAS = {
    "ops": ("boto3", "botocore", "cryptography", "google", "kfp", "kubernetes", "mlflow", "obstore"),
    "data": ("av", "httpx2", "huggingface_hub", "PIL", "pyarrow", "soundfile", "tokenizers"),
    "serve": ("anyio", "fastapi", "prometheus_client", "starlette", "uvicorn"),
    "train": (
        "accelerate",
        "cachetools",
        "datasets",
        "num2words",
        "onnx",
        "onnxruntime",
        "onnxscript",
        "peft",
        "safetensors",
        "torch",
        "torchvision",
        "transformers",
        "trl",
    ),
    "molecules": ("rdkit",),
    "dvc": ("dvc",),
    "deepspeed": ("deepspeed",),
    "vllm": ("vllm",),
}
"""The modules that each extra is the smallest to bring."""
WRITE_FAILURES = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_WAYS_ON = {
    (errno.ENOSPC, errno.EDQUOT): "Free some space, and run the command again. `flexjudge disk` shows what can go.",
    (errno.EACCES, errno.EPERM, errno.EROFS): "Allow this user there, or use another place.",
    (errno.EFBIG,): "Raise the limit on a file's size, or use another place.",
}


class FlexjudgeError(Exception):
    """A stage could not finish. The message names the place, the cause and the way out."""

    exit_code = 1

    def __init__(self, message: str) -> None:
        super().__init__(masked(message))


class ServiceError(FlexjudgeError):
    """A service could not be reached, or failed."""


class InputError(FlexjudgeError):
    """Bad input or usage."""

    exit_code = 2


class RefusedError(FlexjudgeError):
    """A digest, an approval or the champion does not match."""

    exit_code = 5


FAILURES = (FlexjudgeError, ModuleNotFoundError, OSError)
"""What gets a message rather than a traceback."""


def explained(error: Exception) -> FlexjudgeError:
    if isinstance(error, ModuleNotFoundError):
        return InputError(_how_to_install(error))
    if isinstance(error, OSError) and error.strerror:
        way_on = next((words for codes, words in _WAYS_ON.items() if error.errno in codes), "")
        return FlexjudgeError(f"{_place_of(error)}{error.strerror}. {way_on}".strip())
    return error if isinstance(error, FlexjudgeError) else FlexjudgeError(str(error))


def _place_of(error: OSError) -> str:
    if error.filename:
        return f"{error.filename}: "
    # Our own writes name their file. A temporary file has no name.
    if error.errno in WRITE_FAILURES:
        return f"A write failed, most likely under {tempfile.tempdir or 'TMPDIR'}: "
    return ""


def _how_to_install(error: ModuleNotFoundError) -> str:
    if not error.name:
        return " ".join(str(error).split())
    module = error.name.partition(".")[0]
    extra = next((extra for extra, modules in EXTRAS.items() if module in modules), None)
    if extra is None:
        return f"This needs the package {error.name}. Install it beside flexjudge."
    return f"This needs the package {module}. Install flexjudge again with its extra {extra}, as flexjudge[{extra}]."


def masked(text: str) -> str:
    """Libraries quote the URLs that they fail on, and the pieces of those that they could not parse."""
    secrets = _secrets_in(text)
    for name, value in os.environ.items():
        if name.startswith(_OUR_VARIABLES):
            secrets |= _secrets_of_variable(name, value.strip())
    for secret in sorted(secrets, key=len, reverse=True):
        text = re.sub(rf"(?<![A-Za-z0-9]){re.escape(secret)}(?![A-Za-z0-9])", "***", text)
    return _QUERY.sub(r"\1***", _USER_INFO.sub("***", text))


def _secrets_of_variable(name: str, value: str) -> set[str]:
    if re.search(_SECRET_VARIABLE, name):
        return {value} if len(value) >= _SHORTEST_SECRET else set()
    # It holds one URL at most, so a space does not end that.
    return _secrets_in(value.replace(" ", "%20"))


def _secrets_in(text: str) -> set[str]:
    """What a parser may hand on of a text's URLs: their tokens, and the pieces of a password that misleads it."""
    pieces = set(re.findall(rf"[?&][\w-]*(?:{_SECRET_WORD})[\w-]*=([^\s&\"')]+)", text, re.IGNORECASE))
    for found in _USER_INFO.finditer(text):
        password = found[0].partition(":")[2]
        if len(parts := re.split("[/?#@:]|%20", password)) > 1:
            pieces.update(parts)
    forms = {form for piece in pieces for form in (piece, piece.lower(), unquote(piece), quote(piece))}
    return forms - {"", "***"}

"""Load a model and its processor with transformers, the same way for training and for judging.

Code that comes with a model is never run, and weights are read from safetensors only.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers import AutoProcessor

from flexjudge.errors import InputError
from flexjudge.params.judge import MediaParams

_ONE_LOAD_AT_A_TIME = threading.RLock()
# On a GPU, transformers would otherwise fetch compiled kernels from the hub, and fail where it cannot be reached.
_NO_REMOTE_CODE = {"trust_remote_code": False, "use_safetensors": True, "use_kernels": False}


def load(folder: Path, media: MediaParams, full_precision: bool = False) -> tuple[Any, Any]:
    processor = load_processor(folder, media)
    # On a CPU, bf16 is several times slower than fp32.
    dtype = torch.bfloat16 if torch.cuda.is_available() and not full_precision else torch.float32
    with _loading(folder):
        model, loading = _model_class(judging_config(folder), hasattr(processor, "tokenizer")).from_pretrained(
            folder, dtype=dtype, output_loading_info=True, **_NO_REMOTE_CODE
        )
    if missing := loading["missing_keys"]:
        raise InputError(f"{folder} lacks {len(missing)} of the model's tensors, such as {min(missing)}.")
    return model, processor


def skeleton(folder: Path) -> Any:
    """The model's shapes, from its configuration alone. It takes no memory."""
    config = judging_config(folder)
    kind = _model_class(config, multimodal=bool(config.sub_configs))
    with _loading(folder), torch.device("meta"):
        return kind(config) if _is_thinker(config) else kind.from_config(config, trust_remote_code=False)


def load_processor(folder: Path, media: MediaParams) -> Any:
    """For a model of text alone, this is its tokenizer."""
    with _loading(folder):
        processor = AutoProcessor.from_pretrained(folder, trust_remote_code=False)
    images = getattr(processor, "image_processor", None)
    if images is not None and hasattr(images, "do_image_splitting"):
        images.do_image_splitting = media.split_images
        if not media.split_images:
            # Otherwise each image is first enlarged for tiling, and then shrunk again.
            images.size = images.size.__class__(**images.max_image_size)
    return processor


def judging_config(folder: Path) -> Any:
    """The configuration of the part that reads and writes. In an omni model that is the thinker: the talker speaks."""
    with _loading(folder):
        config = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
    return getattr(config, "thinker_config", config)


@contextmanager
def _loading(folder: Path) -> Iterator[None]:
    try:
        with _quiet():
            yield
    except (OSError, ValueError) as error:
        raise InputError(f"{folder} cannot be loaded as a model: {str(error).splitlines()[0]}") from None


@contextmanager
def _quiet() -> Iterator[None]:
    """These switches are the whole process's, which may be a user's trainer, so they are put back."""
    logging = transformers.logging
    with _ONE_LOAD_AT_A_TIME:
        verbosity = logging.get_verbosity()
        logging.set_verbosity_error()
        hook = logging.set_tqdm_hook(lambda make, given, named: make(*given, **named | {"disable": True}))
        try:
            yield
        finally:
            logging.set_tqdm_hook(hook)
            logging.set_verbosity(verbosity)


def _model_class(config: Any, multimodal: bool) -> Any:
    if _is_thinker(config):
        return transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING[type(config)]
    return transformers.AutoModelForMultimodalLM if multimodal else transformers.AutoModelForCausalLM


def _is_thinker(config: Any) -> bool:
    return bool(config.model_type.endswith("_thinker"))


def tokenizer_of(processor: Any) -> Any:
    return getattr(processor, "tokenizer", processor)


def encoder_parameters(model: Any) -> dict[str, Any]:
    """Everything outside the language model: the towers and their connectors."""
    language = {
        id(tensor) for part in (model.get_decoder(), model.get_output_embeddings()) for tensor in part.parameters()
    }
    return {name: tensor for name, tensor in model.named_parameters() if id(tensor) not in language}

"""`judge.precision: int8`: the image encoder and the decoder's linear layers run on ONNX Runtime's integer kernels.

Each part is exported from the model's own module, with a quantized linear layer in the place of each float one. Inputs
are scaled by image in the encoder and by token in the decoder, so that nothing else in a batch changes their rounding.
"""

import copy
import logging
import math
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import Any

import numpy as np
import onnxruntime
import torch
from transformers import AttentionInterface
from transformers.modeling_outputs import BaseModelOutput

from flexjudge import progress
from flexjudge.errors import InputError
from flexjudge.models.backend import INT8_FORMAT
from flexjudge.models.transformers.conversions import TensorDigests, converted, digest_of_tensors

_LARGEST = 127
_INPUT_ZERO = 128
_MIXED_CHANNELS = 32
_FEWEST_ROWS_FOR_A_THREAD = 16
_TOKENS_IN_FLOAT = 64
_TINY = torch.finfo(torch.float32).tiny
# Raise it whenever the same arithmetic is written to other files.
_LAYOUT = 3
# The parts in each group read the same input, so one session rounds it once for them all.
_DECODER_GROUPS = ("mlp",), ("self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"), ("self_attn.o_proj",)


def quantize_decoder(decoder: Any, head: Any, digests: TensorDigests) -> Callable[[Any], Any]:
    """Returns a quicker head, for picking a reply's next token.

    Attention stays in torch, where the prefix tree keeps its keys and values.
    """
    places = [(layer, names) for names in _DECODER_GROUPS for layer in decoder.layers]
    groups = [*(_SideBySide(map(layer.get_submodule, names)) for layer, names in places), _SideBySide([head])]

    def export() -> Iterator[Any]:
        for shapes, alike in groupby(groups, _shapes):
            _, (_, width) = shapes[0]
            yield from _graphs(alike, _ScaledByRow, torch.zeros(2, width), {0: torch.export.Dim.DYNAMIC})

    tensors = (tensor for group in groups for tensor in group.parameters())
    key = digests.of("decoder", tensors, decoder.config.hidden_act, *_versions())
    threads = ThreadPoolExecutor(torch.get_num_threads())
    with converted(key, partial(_save, "decoder", export)) as (*files, heads_file):
        for (layer, names), file in zip(places, files, strict=True):
            run = _RowsInThreads(file, threads)
            for place, name in enumerate(names):
                layer.set_submodule(name, _OneOutput(run, place))
        return partial(_logits, _RowsInThreads(heads_file, threads), head.weight)


def _logits(rounded_head: Callable[[Any], list[Any]], weight: Any, states: Any) -> Any:
    """The likeliest tokens are computed again in float, since rounded weights would tilt every Yes against No alike."""
    (logits,) = rounded_head(states)
    likeliest = logits.topk(min(_TOKENS_IN_FLOAT, len(weight))).indices
    return logits.scatter(1, likeliest, (weight[likeliest] * states[:, None]).sum(-1))


def quantize_encoder(model: Any, digest: str) -> None:
    """`digest` covers the encoder's tensors and its configuration."""
    vision = model.model.vision_model
    tile = torch.zeros(1, vision.embeddings.num_patches, vision.config.hidden_size)

    def export() -> Iterator[Any]:
        return _graphs([_HiddenStates(vision.encoder)], _ScaledTogether, tile, None)

    with converted(digest_of_tensors([], digest, *_versions()), partial(_save, "image encoder", export)) as (file,):
        vision.encoder = _TileByTile(file)


def _shapes(module: Any) -> list[tuple[str, tuple[int, ...]]]:
    """With their names, since an MLP and the three projections can have the very same shapes."""
    return [(name, tuple(tensor.shape)) for name, tensor in module.named_parameters()]


def _versions() -> tuple[object, ...]:
    return INT8_FORMAT, _LAYOUT, torch.__version__, onnxruntime.__version__


class _Quantized(torch.nn.Module):  # type: ignore[misc]
    """A linear layer that is only ever exported.

    A few channels of a transformer are far larger than the rest, and would leave those no bits. So inputs and weights
    are both turned by a Hadamard matrix, which spreads each channel over its neighbours and keeps their product.
    """

    def __init__(self, layer: Any) -> None:
        super().__init__()
        self.mixing = _hadamard(math.gcd(layer.in_features, _MIXED_CHANNELS))
        weight = self._mixed(layer.weight.detach())
        # A CPU without VNNI adds the products of two neighbours in 16 bits, so their sum must fit in a byte as well.
        neighbours = weight[:, :-1:2] + weight[:, 1::2]
        scale = torch.maximum(weight.abs().amax(1), neighbours.abs().amax(1)).clamp(min=_TINY) / _LARGEST
        self.register_buffer("weight", weight.div_(scale[:, None]).round_().to(torch.int8).T.contiguous())
        self.register_buffer("scale", scale)
        self.bias = layer.bias

    def _mixed(self, vectors: Any) -> Any:
        return (vectors.reshape(-1, len(self.mixing)) @ self.mixing).reshape(-1, *vectors.shape[1:])

    def _product(self, kernel: str, vectors: Any, *rest: Any) -> Any:
        return _kernel(kernel, (vectors, self.weight, *rest), (*vectors.shape[:-1], len(self.scale)))


class _ScaledTogether(_Quantized):
    def forward(self, vectors: Any) -> Any:
        return self._product("DynamicQuantizeMatMul", self._mixed(vectors), self.scale, None, self.bias)


class _ScaledByRow(_Quantized):
    def forward(self, vectors: Any) -> Any:
        mixed = self._mixed(vectors)
        step = mixed.abs().amax(1, keepdim=True).clamp(min=_TINY) / _LARGEST
        zero = torch.tensor(_INPUT_ZERO, dtype=torch.uint8)
        inputs = mixed / step, torch.tensor(1.0), zero
        rounded = torch.onnx.ops.symbolic("QuantizeLinear", inputs, dtype=torch.uint8, shape=mixed.shape)
        product = self._product("MatMulIntegerToFloat", rounded, step, self.scale, zero)
        return product if self.bias is None else product + self.bias


@cache
def _hadamard(size: int) -> Any:
    if size == 1:
        return torch.ones(1, 1)
    return torch.kron(torch.tensor([[1.0, 1.0], [1.0, -1.0]]) / math.sqrt(2), _hadamard(size // 2))


class _SideBySide(torch.nn.ModuleList):  # type: ignore[misc]
    def forward(self, vectors: Any) -> list[Any]:
        return [part(vectors) for part in self]


class _HiddenStates(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, encoder: Any) -> None:
        super().__init__()
        self.encoder = encoder
        AttentionInterface.register("flexjudge_fused", _fused_attention)
        for layer in encoder.layers:
            layer.self_attn.config = SimpleNamespace(_attn_implementation="flexjudge_fused")

    def forward(self, patches: Any) -> Any:
        return self.encoder(patches).last_hidden_state


def _fused_attention(layer: Any, *given: Any, scaling: float, **_: Any) -> tuple[Any, None]:
    """One kernel, which never holds the scores of all patches at once."""
    inputs = [by_head.transpose(1, 2).flatten(2) for by_head in given[:3]]
    return _kernel("MultiHeadAttention", inputs, inputs[0].shape, num_heads=layer.num_heads, scale=scaling), None


def _kernel(name: str, inputs: Sequence[Any], shape: Sequence[Any], **options: float) -> Any:
    """One of ONNX Runtime's own."""
    return torch.onnx.ops.symbolic(
        f"com.microsoft::{name}", inputs, options, dtype=torch.float32, shape=shape, version=1
    )


def _graphs(modules: Iterable[Any], kind: type[_Quantized], example: Any, free_axes: Any) -> Iterator[Any]:
    """The modules differ only in their tensors, so one export serves them all."""
    import onnx

    graph = None
    for module in modules:
        # deepcopy takes what it finds in its memo in the place of a copy.
        replaced = {id(layer): kind(layer) for layer in module.modules() if isinstance(layer, torch.nn.Linear)}
        quantized = copy.deepcopy(torch.nn.Sequential(module), replaced).eval()
        if graph is None:
            # The optimizer would merge tensors that happen to be equal in this one module.
            options = {"input_names": ["vectors"], "dynamic_shapes": [free_axes], "optimize": False, "verbose": False}
            graph = torch.onnx.export(quantized, (example,), **options).model_proto
        else:
            stored = {tensor.name: tensor for tensor in graph.graph.initializer}
            for name, tensor in quantized.state_dict().items():
                stored[name].raw_data = onnx.numpy_helper.tobytes_little_endian(tensor.numpy())
        yield graph


def _save(what: str, export: Callable[[], Iterator[Any]], path_of: Callable[[int], Path]) -> None:
    progress.note(f"Converting the {what} to int8, once for these weights")
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore", category=FutureWarning), torch.no_grad():
        for number, graph in enumerate(export()):
            path_of(number).write_bytes(_optimized(graph))


def _optimized(graph: Any) -> bytes:
    """Once, and not at each load. This level holds on any CPU, so a cache can be shared."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    with TemporaryDirectory() as folder:
        file = Path(folder, "optimized.onnx")
        options.optimized_model_filepath = str(file)
        _session(graph.SerializeToString(), options)
        return file.read_bytes()


def _session(graph: Path | bytes, options: Any) -> Any:
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


def _runner(file: Path, options: Any) -> Callable[[Any], list[Any]]:
    """From an array to an array for each output."""
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.enable_mem_pattern = False
    session = _session(file, options)
    outputs = [output.name for output in session.get_outputs()]
    return lambda vectors: session.run(outputs, {"vectors": vectors})


class _RowsInThreads:
    """A decoder has about a hundred sessions, too many for each to keep threads and memory of its own."""

    def __init__(self, file: Path, threads: ThreadPoolExecutor) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.enable_cpu_mem_arena = False
        self._run, self._threads = _runner(file, options), threads
        self._given: Any = None
        self._outputs: list[Any] = []

    def __call__(self, vectors: Any) -> list[Any]:
        """Each part of a group asks in turn, with the same tensor."""
        if vectors is not self._given:
            self._outputs = self._outputs_for(vectors.numpy())
            self._given = vectors
        return self._outputs

    def _outputs_for(self, vectors: Any) -> list[Any]:
        rows = vectors.reshape(-1, vectors.shape[-1])
        shares = min(torch.get_num_threads(), len(rows) // _FEWEST_ROWS_FOR_A_THREAD)
        if shares > 1:
            by_share = self._threads.map(self._run, np.array_split(rows, shares))
            outputs = list(map(np.concatenate, zip(*by_share, strict=True)))
        else:
            outputs = self._run(rows)
        return [torch.from_numpy(output.reshape(*vectors.shape[:-1], -1)) for output in outputs]


class _OneOutput(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, run: _RowsInThreads, place: int) -> None:
        super().__init__()
        self._run, self._place = run, place

    def forward(self, vectors: Any) -> Any:
        return self._run(vectors)[self._place]


class _TileByTile(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, file: Path) -> None:
        super().__init__()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()
        # Its idle threads would otherwise keep the cores from the decoder.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self._run = _runner(file, options)

    def forward(self, inputs_embeds: Any, attention_mask: Any = None) -> Any:
        if attention_mask is not None:
            raise InputError(
                "This model's processor pads its images, which int8 cannot read. Set judge.precision=float."
            )
        tiles = [torch.from_numpy(self._run(tile.contiguous().numpy())[0]) for tile in inputs_embeds.split(1)]
        return BaseModelOutput(last_hidden_state=torch.cat(tiles))

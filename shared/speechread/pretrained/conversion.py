"""Building a quantised ONNX graph from the weights of a wav2vec 2.0 CTC model, as Hugging Face stores them."""

import json
from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper

from speechread.features.mfcc import HOP_SAMPLES
from speechread.media.sound import SAMPLE_RATE_HZ

# Weights, and activations while it runs, are scaled to bytes in blocks of this many.
BLOCK = 128
RUNTIME_OPERATORS = "com.microsoft"


def convert(folder: Path) -> bytes:
    """The graph takes (1, samples) and gives (1, steps, tokens) log posteriors. Raises ValueError for other models."""
    config, vocabulary = (json.loads((folder / name).read_bytes()) for name in ("config.json", "vocab.json"))
    if (
        config.get("model_type") not in ("wav2vec2", "hubert")
        or config.get("add_adapter")
        or config.get("adapter_attn_dim")
        or config.get("conv_pos_batch_norm")
    ):
        raise ValueError("it is not a plain wav2vec 2.0 or HuBERT model")
    preparation = json.loads((folder / "preprocessor_config.json").read_bytes())
    if (preparation["sampling_rate"], np.prod(config["conv_stride"])) != (SAMPLE_RATE_HZ, 2 * HOP_SAMPLES):
        raise ValueError("it does not take 16 kHz and give 50 steps a second")
    with safetensors.safe_open(folder / "model.safetensors", "np") as file:
        names = {name.removeprefix(f"{config['model_type']}."): name for name in file.keys()}  # noqa: SIM118 (not a dict)
        graph = _Graph(lambda name: file.get_tensor(names[name]).astype(np.float32) if name in names else None, config)
        sound = graph.standardised("samples") if preparation["do_normalize"] else "samples"
        logits = graph.linear(graph.encoder(graph.convolutions(sound)), "lm_head")
    graph.nodes.append(helper.make_node("LogSoftmax", [logits], ["log_posteriors"], axis=-1))
    ends = [[helper.make_tensor_value_info(name, TensorProto.FLOAT, None)] for name in ("samples", "log_posteriors")]
    versions = [helper.make_opsetid("", 20), helper.make_opsetid(RUNTIME_OPERATORS, 1)]
    model = helper.make_model(
        helper.make_graph(graph.nodes, "ctc", ends[0], ends[1]), opset_imports=versions, ir_version=9
    )
    while graph.constants:
        model.graph.initializer.append(graph.constants.pop())
    tokens = {token.lower(): number for token, number in vocabulary.items()} | {"": config["pad_token_id"]}
    helper.set_model_props(model, {"tokens": json.dumps(tokens)})
    content: bytes = model.SerializeToString()
    return content


class _Graph:
    """Values are (1, time, channels) throughout, so that each convolution is a matrix product and can be quantised."""

    def __init__(self, find: Callable[[str], NDArray[Any] | None], config: dict[str, Any]) -> None:
        self._find, self._config, self._numbers = find, config, count()
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def convolutions(self, sound: str) -> str:
        config, values = self._config, self._node("Unsqueeze", sound, np.array([2]))
        for number, (width, stride) in enumerate(zip(config["conv_kernel"], config["conv_stride"], strict=True)):
            name = f"feature_extractor.conv_layers.{number}"
            length = self._node("Squeeze", self._node("Shape", values, start=1, end=2))
            starts = self._node("Range", np.array(0), self._node("Sub", length, np.array(width - 1)), np.array(stride))
            taps = self._node("Add", self._node("Unsqueeze", starts, np.array([1])), np.arange(width))
            windows = self._node("Reshape", self._node("Gather", values, taps, axis=1), np.array([0, 0, -1]))
            if config["feat_extract_norm"] == "layer":
                values = self._normalised(self.linear(windows, f"{name}.conv"), f"{name}.layer_norm")
            else:
                values = self.linear(windows, f"{name}.conv") if number else self._levelled_over_time(windows, name)
            values = self._node("Gelu", values)
        if config.get("feat_proj_layer_norm", True):
            values = self._normalised(values, "feature_projection.layer_norm")
        return self.linear(values, "feature_projection.projection")

    def encoder(self, values: str) -> str:
        norm_first = self._config["do_stable_layer_norm"]
        values = self._node("Add", values, self._positions(values))
        if not norm_first:
            values = self._normalised(values, "encoder.layer_norm")
        for number in range(self._config["num_hidden_layers"]):
            name = f"encoder.layers.{number}"
            for part, norm in (
                (self._attention, f"{name}.layer_norm"),
                (self._feed_forward, f"{name}.final_layer_norm"),
            ):
                values = self._node("Add", values, part(self._normalised(values, norm) if norm_first else values, name))
                if not norm_first:
                    values = self._normalised(values, norm)
        return self._normalised(values, "encoder.layer_norm") if norm_first else values

    def linear(self, values: str, name: str) -> str:
        weights = self._weights(f"{name}.weight")
        weights = weights.swapaxes(1, -1).reshape(len(weights), -1)
        outputs, inputs = weights.shape
        if inputs % BLOCK or name == "lm_head":
            product = self._node("MatMul", values, weights.T)
        else:
            blocks = weights.reshape(outputs, -1, BLOCK)
            scales = np.abs(blocks).max(axis=2, keepdims=True) / 127 + np.float32(1e-20)
            levels = (np.round(blocks / scales) + 128).astype(np.uint8)
            shape = {"K": inputs, "N": outputs, "bits": 8, "block_size": BLOCK, "accuracy_level": 4}
            product = self._node("MatMulNBits", values, levels, scales.ravel(), domain=RUNTIME_OPERATORS, **shape)
        bias = self._find(f"{name}.bias")
        return product if bias is None else self._node("Add", product, bias)

    def standardised(self, values: str) -> str:
        centred = self._node("Sub", values, self._node("ReduceMean", values, np.array([1])))
        variance = self._node("ReduceMean", self._node("Mul", centred, centred), np.array([1]))
        return self._node("Div", centred, self._node("Sqrt", self._node("Add", variance, np.array(1e-7, np.float32))))

    def _levelled_over_time(self, windows: str, name: str) -> str:
        """The first convolution, with each channel standardised. Its few inputs give the variances far more cheaply."""
        weights = self._weights(f"{name}.conv.weight")[:, 0].T
        centred = self._node("Sub", windows, self._node("ReduceMean", windows, np.array([1])))
        scatter = self._node("MatMul", self._node("Transpose", centred, perm=[0, 2, 1]), centred)
        squares = self._node(
            "ReduceSum", self._node("Mul", self._node("MatMul", scatter, weights), weights), np.array([1])
        )
        length = self._node("Cast", self._node("Shape", windows, start=1, end=2), to=TensorProto.FLOAT)
        spread = self._node("Sqrt", self._node("Add", self._node("Div", squares, length), np.array(1e-5, np.float32)))
        scaled = self._node("Div", weights * self._weights(f"{name}.layer_norm.weight"), spread)
        return self._node("Add", self._node("MatMul", centred, scaled), self._weights(f"{name}.layer_norm.bias"))

    def _positions(self, values: str) -> str:
        name = "encoder.pos_conv_embed.conv"
        parts = (
            ("weight_g", "weight_v")
            if self._find(f"{name}.weight_g") is not None
            else ("parametrizations.weight.original0", "parametrizations.weight.original1")
        )
        length, direction = (self._weights(f"{name}.{part}") for part in parts)
        weights = length * direction / np.sqrt(np.square(direction).sum(axis=(0, 1), keepdims=True))
        width, groups = weights.shape[2], self._config["num_conv_pos_embedding_groups"]
        across = self._node("Transpose", values, perm=[0, 2, 1])
        across = self._node(
            "Conv", across, weights, self._weights(f"{name}.bias"), group=groups, pads=[width // 2, (width - 1) // 2]
        )
        return self._node("Gelu", self._node("Transpose", across, perm=[0, 2, 1]))

    def _attention(self, values: str, layer: str) -> str:
        parts = [self.linear(values, f"{layer}.attention.{part}_proj") for part in "qkv"]
        attended = self._node(
            "MultiHeadAttention", *parts, domain=RUNTIME_OPERATORS, num_heads=self._config["num_attention_heads"]
        )
        return self.linear(attended, f"{layer}.attention.out_proj")

    def _feed_forward(self, values: str, layer: str) -> str:
        wide = self._node("Gelu", self.linear(values, f"{layer}.feed_forward.intermediate_dense"))
        return self.linear(wide, f"{layer}.feed_forward.output_dense")

    def _normalised(self, values: str, name: str) -> str:
        scale, shift = self._weights(f"{name}.weight"), self._weights(f"{name}.bias")
        return self._node("LayerNormalization", values, scale, shift, epsilon=self._config["layer_norm_eps"])

    def _weights(self, name: str) -> NDArray[Any]:
        if (weights := self._find(name)) is None:
            raise ValueError(f"it has no {name}")
        return weights

    def _node(self, operator: str, *inputs: str | NDArray[Any], **attributes: Any) -> str:
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        self.nodes.append(helper.make_node(operator, names, [output := f"v{next(self._numbers)}"], **attributes))
        return output

    def _constant(self, array: NDArray[Any]) -> str:
        self.constants.append(numpy_helper.from_array(array, f"c{next(self._numbers)}"))
        return self.constants[-1].name

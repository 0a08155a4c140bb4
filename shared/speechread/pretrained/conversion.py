"""Building an 8-bit ONNX graph from the weights of a Parakeet CTC model, as Hugging Face stores them."""

import json
from itertools import count
from pathlib import Path
from typing import IO, Any

import numpy as np
import safetensors
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper

WEIGHTS_FILE = "weights.bin"
# The longest input, at 12.5 steps a second.
MOST_STEPS = 400
NORM_EPSILON = 1e-5
RUNTIME_OPERATORS = "com.microsoft"
# Larger arrays go to the weights file as they are made, so that only one is ever in memory.
LARGEST_INLINE_BYTES, PAGE_BYTES = 2**14, 2**16


def convert(source: Path, graph_path: Path, pieces_path: Path) -> None:
    """The graph takes normalised log mels, (frames, bands), and gives log posteriors, (frames / 8, pieces + 1).

    Raises ValueError for a model of another kind.
    """
    config = json.loads((source / "config.json").read_bytes())
    if config.get("model_type") != "parakeet_ctc":
        raise ValueError("it is not a Parakeet CTC model")
    vocabulary = json.loads((source / "tokenizer.json").read_bytes())["model"]["vocab"]
    encoder = config["encoder_config"]
    if (encoder["num_mel_bins"], encoder["subsampling_factor"], config["pad_token_id"]) != (80, 8, len(vocabulary)):
        raise ValueError("it does not take 80 bands and give 12.5 steps a second, with the blank last")
    pieces_path.write_text(json.dumps(sorted(vocabulary, key=vocabulary.get)))
    with graph_path.with_name(WEIGHTS_FILE).open("wb") as weights:
        graph = _Graph(source / "model.safetensors", weights, encoder)
        output = graph.network("log_mels")
    ends = [[helper.make_tensor_value_info(name, TensorProto.FLOAT, None)] for name in ("log_mels", output)]
    model = helper.make_model(
        helper.make_graph(graph.nodes, "ctc", ends[0], ends[1], graph.constants),
        opset_imports=[helper.make_opsetid("", 20), helper.make_opsetid(RUNTIME_OPERATORS, 1)],
        ir_version=9,
    )
    graph_path.write_bytes(model.SerializeToString())


def _quantised(weights: NDArray[Any]) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    """(outputs, inputs) -> bytes of the same shape, and each output's scale."""
    # Without VNNI, processors add two neighbouring products in 16 bits, which overflow past a sum of 128 · 255.
    pairs = np.abs(weights[:, ::2] + weights[:, 1::2]).max(axis=1)
    scales = np.maximum(pairs, np.abs(weights).max(axis=1)) / np.float32(127) + np.float32(1e-20)
    return np.round(weights / scales[:, np.newaxis]).astype(np.int8), scales


class _Graph:
    """A FastConformer (Rekesh and others, 2023). Values are (steps, channels) unless a comment says otherwise."""

    def __init__(self, source: Path, weights: IO[bytes], config: dict[str, Any]) -> None:
        self._source, self._file, self._config, self._numbers = source, weights, config, count()
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def network(self, log_mels: str) -> str:
        values = self._subsampled(log_mels)
        steps = self._node("Shape", values, end=1)
        # Each layer has a table for every distance between two steps. These are the columns that this input needs.
        self._distances = (
            self._node("Sub", np.array([MOST_STEPS]), steps),
            self._node("Add", np.array([MOST_STEPS - 1]), steps),
            np.array([2]),
        )
        places = self._node("Range", np.array(0), self._node("Squeeze", steps), np.array(1))
        # In a flattened (steps, 2·steps − 1) matrix of such columns, the place of query i's score for key j.
        last = self._node("Sub", steps, np.array(1))
        rows = self._node("Mul", self._node("Unsqueeze", places, np.array([1])), self._node("Add", last, last))
        self._shift = self._node("Add", rows, self._node("Add", places, last))
        for number in range(self._config["num_hidden_layers"]):
            values = self._block(values, f"encoder.layers.{number}")
        head = self._weights("ctc_head.weight")[:, :, 0].T
        return self._node("LogSoftmax", self._node("Gemm", values, head, self._weights("ctc_head.bias")), axis=1)

    def _subsampled(self, log_mels: str) -> str:
        """Three convolutions over (1, channels, time, bands), each of which halves both."""
        values, channels = (
            self._node("Unsqueeze", log_mels, np.array([0, 1])),
            self._config["subsampling_conv_channels"],
        )
        halving = {"strides": [2, 2], "pads": [1] * 4}
        for number, options in {
            0: halving,
            2: halving | {"group": channels},
            3: {},
            5: halving | {"group": channels},
            6: {},
        }.items():
            name = f"encoder.subsampling.layers.{number}"
            values = self._node(
                "Conv", values, self._weights(f"{name}.weight"), self._weights(f"{name}.bias"), **options
            )
            if "group" not in options:
                values = self._node("Relu", values)
        values = self._node("Flatten", self._node("Transpose", values, perm=[0, 2, 1, 3]), axis=2)
        gain = np.float32(self._config["hidden_size"] ** 0.5 if self._config["scale_input"] else 1)
        weights, bias = (gain * self._weights(f"encoder.subsampling.linear.{part}") for part in ("weight", "bias"))
        return self._node("Gemm", values, weights.T, bias)

    def _block(self, values: str, layer: str) -> str:
        for part, name, norm in (
            (self._feed_forward, "feed_forward1", "norm_feed_forward1"),
            (self._attention, "self_attn", "norm_self_att"),
            (self._convolution, "conv", "norm_conv"),
            (self._feed_forward, "feed_forward2", "norm_feed_forward2"),
        ):
            values = self._node("Add", values, part(self._normalised(values, f"{layer}.{norm}"), f"{layer}.{name}"))
        return self._normalised(values, f"{layer}.norm_out")

    def _feed_forward(self, values: str, name: str) -> str:
        return self._linear(self._swish(self._linear(values, f"{name}.linear1")), f"{name}.linear2", gain=0.5)

    def _attention(self, values: str, name: str) -> str:
        """With relative positions, as in Transformer-XL. Inside, values are (heads, steps, channels)."""
        heads, width = self._config["num_attention_heads"], self._config["hidden_size"]
        scale = np.float32((width // heads) ** -0.5)

        def by_head(part: str, order: list[int], gain: float = 1.0) -> str:
            projected = self._linear(values, f"{name}.{part}_proj", gain)
            return self._node("Transpose", self._node("Reshape", projected, np.array([0, heads, -1])), perm=order)

        queries = by_head("q", [1, 0, 2], float(scale))
        for_content, for_position = (
            self._node("Add", queries, scale * self._weights(f"{name}.bias_{letter}")[:, np.newaxis]) for letter in "uv"
        )
        angles = np.outer(np.arange(MOST_STEPS - 1, -MOST_STEPS, -1), 1e4 ** -(np.arange(0, width, 2) / width))
        waves = np.stack([np.sin(angles), np.cos(angles)], axis=2).reshape(len(angles), width).astype(np.float32)
        table = (self._weights(f"{name}.relative_k_proj.weight") @ waves.T).reshape(heads, -1, len(angles))
        by_distance = self._node("MatMul", for_position, self._node("Slice", table, *self._distances))
        by_position = self._node("Gather", self._node("Flatten", by_distance), self._shift, axis=1)
        logits = self._node("Add", self._node("MatMul", for_content, by_head("k", [1, 2, 0])), by_position)
        attended = self._node("MatMul", self._node("Softmax", logits), by_head("v", [1, 0, 2]))
        return self._linear(self._node("Flatten", self._node("Transpose", attended, perm=[1, 0, 2])), f"{name}.o_proj")

    def _convolution(self, values: str, name: str) -> str:
        wide, width = self._linear(values, f"{name}.pointwise_conv1"), self._config["hidden_size"]
        signal, gate = (
            self._node("Slice", wide, np.array([at]), np.array([at + width]), np.array([1])) for at in (0, width)
        )
        gated = self._node("Transpose", self._node("Mul", signal, self._node("Sigmoid", gate)))
        # The batch normalisation is folded into the convolution before it.
        gains = self._weights(f"{name}.norm.weight") / np.sqrt(self._weights(f"{name}.norm.running_var") + NORM_EPSILON)
        weights = self._weights(f"{name}.depthwise_conv.weight") * gains[:, np.newaxis, np.newaxis]
        bias = gains * (self._weights(f"{name}.depthwise_conv.bias") - self._weights(f"{name}.norm.running_mean"))
        # The runtime's fast path is for two dimensions: (1, channels, 1, steps).
        smoothed = self._node(
            "Conv",
            self._node("Unsqueeze", gated, np.array([0, 2])),
            weights[:, :, np.newaxis],
            bias + self._weights(f"{name}.norm.bias"),
            group=width,
            pads=[0, weights.shape[2] // 2] * 2,
        )
        smoothed = self._node("Transpose", self._node("Squeeze", smoothed, np.array([0, 2])))
        return self._linear(self._swish(smoothed), f"{name}.pointwise_conv2")

    def _linear(self, values: str, name: str, gain: float = 1.0) -> str:
        weights, bias = (np.float32(gain) * self._weights(f"{name}.{part}") for part in ("weight", "bias"))
        levels, scales = _quantised(weights.reshape(len(weights), -1))
        return self._node("DynamicQuantizeMatMul", values, levels.T, scales, "", bias, domain=RUNTIME_OPERATORS)

    def _swish(self, values: str) -> str:
        return self._node("QuickGelu", values, alpha=1.0, domain=RUNTIME_OPERATORS)

    def _normalised(self, values: str, name: str) -> str:
        scale, shift = self._weights(f"{name}.weight"), self._weights(f"{name}.bias")
        return self._node("LayerNormalization", values, scale, shift, epsilon=NORM_EPSILON)

    def _weights(self, name: str) -> NDArray[np.float32]:
        # Opened for each array, or every page that has been read would count towards this process's memory.
        with safetensors.safe_open(self._source, "np") as file:
            return np.asarray(file.get_tensor(name), np.float32)

    def _node(self, operator: str, *inputs: str | NDArray[Any], **attributes: Any) -> str:
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        self.nodes.append(helper.make_node(operator, names, [output := f"v{next(self._numbers)}"], **attributes))
        return output

    def _constant(self, array: NDArray[Any]) -> str:
        name = f"c{next(self._numbers)}"
        if array.nbytes <= LARGEST_INLINE_BYTES:
            self.constants.append(numpy_helper.from_array(array, name))
            return name
        self._file.write(bytes(-self._file.tell() % PAGE_BYTES))
        place = {"location": WEIGHTS_FILE, "offset": self._file.tell(), "length": self._file.write(array.tobytes())}
        self.constants.append(
            TensorProto(
                name=name,
                dims=array.shape,
                data_type=helper.np_dtype_to_tensor_dtype(array.dtype),
                data_location=TensorProto.EXTERNAL,
                external_data=[{"key": key, "value": str(value)} for key, value in place.items()],
            )
        )
        return name

"""DINOv2 (Oquab et al. 2023) as an ONNX graph of ONNX Runtime's fused operators.

The hub publishes weights only. The graph takes one image of any size:

patches : uint8 (rows * columns, 14 * 14 * 3)
    Each patch's pixels in row, column, channel order.
row_mix, column_mix : float32 (rows, 37) and (columns, 37)
    The interpolation from the trained grid of position embeddings to this image's.

It gives `last`, `penultimate` and `middle` (layer 6), each float32 (1, 1 + rows * columns, width) with
the class token first. The first two have been through the final layer norm. The third is standardised,
and has lost the directions that say where a patch is.
"""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper
from safetensors.numpy import load_file

_LAYERS = 12
_MIDDLE = 6
_POSITION_AXES = 16  # The position embeddings vary little along any further ones.
_HEAD_WIDTH = 64
_PIXEL_MEAN = 255 * np.array([0.485, 0.456, 0.406], np.float32)
_PIXEL_STD = 255 * np.array([0.229, 0.224, 0.225], np.float32)
# x86 without VNNI adds two products in 16 bits: 2 * 255 * 64 still fits, so every CPU gets the same sums.
_LARGEST_CODE = 64
_FUSED = "com.microsoft"

Floats = NDArray[np.float32]


def build_graph(weights_file: Path, *, quantise: bool, keep_float: tuple[str, ...] = ()) -> bytes:
    """The serialised model. `quantise` makes attention scores and linear layers int8, bar `keep_float`."""
    graph = _Graph(load_file(weights_file), quantise, keep_float)
    layers = [graph.embed()]
    for layer in range(_LAYERS):
        layers.append(graph.block(layers[-1], f"encoder.layer.{layer}"))
    names = [
        graph.norm(layers[-1], *graph.parameters("layernorm"), output="last"),
        graph.norm(layers[-2], *graph.parameters("layernorm"), output="penultimate"),
        graph.without_position(layers[_MIDDLE], output="middle"),
    ]

    inputs = [
        helper.make_tensor_value_info("patches", TensorProto.UINT8, ["patches", "samples"]),
        helper.make_tensor_value_info("row_mix", TensorProto.FLOAT, ["rows", "trained"]),
        helper.make_tensor_value_info("column_mix", TensorProto.FLOAT, ["columns", "trained"]),
    ]
    outputs = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in names]
    return helper.make_model(
        helper.make_graph(graph.nodes, "dinov2", inputs, outputs, graph.constants),
        opset_imports=[helper.make_opsetid("", 17), helper.make_opsetid(_FUSED, 1)],
        ir_version=8,
    ).SerializeToString()


class _Graph:
    """Collects nodes. Methods take and give the names of tensors."""

    def __init__(self, weights: dict[str, Floats], quantise: bool, keep_float: tuple[str, ...]) -> None:
        self.weights = weights
        self.quantise = quantise
        self.keep_float = keep_float
        self.width = len(weights["layernorm.weight"])
        self.n_heads = self.width // _HEAD_WIDTH
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def node(self, operator: str, *inputs: str | NDArray[Any], output: str = "", **attributes: Any) -> str:
        names = [value if isinstance(value, str) else self.constant(value) for value in inputs]
        output = output or f"{operator}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def constant(self, value: NDArray[Any]) -> str:
        self.constants.append(numpy_helper.from_array(value, f"constant_{len(self.constants)}"))
        return self.constants[-1].name

    def embed(self) -> str:
        # The patches do not overlap, so the convolution is a matrix product. It absorbs the pixels' scaling.
        kernel = self.weights["embeddings.patch_embeddings.projection.weight"].transpose(2, 3, 1, 0)
        kernel = kernel / _PIXEL_STD[:, None]
        bias = self.weights["embeddings.patch_embeddings.projection.bias"]
        bias = bias - (kernel * _PIXEL_MEAN[:, None]).sum(axis=(0, 1, 2))
        pixels = self.node("Cast", "patches", to=TensorProto.FLOAT)
        patches = self.node("MatMul", pixels, kernel.reshape(-1, self.width))

        table = self.weights["embeddings.position_embeddings"][0]
        side = round((len(table) - 1) ** 0.5)
        positions = self.node("MatMul", "row_mix", (table[1:] + bias).reshape(side, -1))
        positions = self.node("Reshape", positions, np.array([-1, side, self.width]))
        positions = self.node("MatMul", "column_mix", positions)
        positions = self.node("Reshape", positions, np.array([1, -1, self.width]))
        first = self.weights["embeddings.cls_token"] + table[0]
        return self.node("Concat", first, self.node("Add", patches, positions), axis=1)

    def block(self, tokens: str, layer: str) -> str:
        projections = [f"{layer}.attention.attention.{name}" for name in ("query", "key", "value")]
        attended = self.attention(*self.norm_then_linear(tokens, f"{layer}.norm1", projections))
        update = self.linear_then_scale(attended, f"{layer}.attention.output.dense", f"{layer}.layer_scale1")
        tokens = self.node("Add", tokens, update)

        [hidden] = self.norm_then_linear(tokens, f"{layer}.norm2", [f"{layer}.mlp.fc1"])
        hidden = self.node("Gelu", hidden, domain=_FUSED)
        update = self.linear_then_scale(hidden, f"{layer}.mlp.fc2", f"{layer}.layer_scale2")
        return self.node("Add", tokens, update)

    def attention(self, *projections: str) -> str:
        """Of queries, keys and values. Only the scores are int8: most weights are far below 1 / 255."""
        if not self.quantise:
            return self.node("MultiHeadAttention", *projections, num_heads=self.n_heads, domain=_FUSED)
        queries, keys, values = (self.node("Flatten", tokens, axis=2) for tokens in projections)
        # Softmax ignores what all keys share, so the codes need not hold it.
        keys = self.node("Sub", keys, self.node("ReduceMean", keys, axes=[0]))
        largest = self.node("ReduceMax", self.node("Abs", keys), keepdims=0)
        step = self.node("Div", largest, np.array(_LARGEST_CODE, np.float32))
        codes = self.node("Transpose", self.node("QuantizeLinear", keys, step, np.array(0, np.int8)))
        scale = self.node("Mul", step, np.array(_HEAD_WIDTH**-0.5, np.float32))
        heads = []
        # One at a time, so that a head's scores stay in the core's own cache.
        for q, k, v in zip(self.split(queries, 1), self.split(codes, 0), self.split(values, 1), strict=True):
            scores = self.node("DynamicQuantizeMatMul", q, k, scale, domain=_FUSED)
            heads.append(self.node("MatMul", self.node("Softmax", scores), v))
        return self.node("Concat", *heads, axis=1)

    def split(self, tokens: str, axis: int) -> list[str]:
        heads = [f"{tokens}_head_{head}" for head in range(self.n_heads)]
        self.nodes.append(helper.make_node("Split", [tokens], heads, axis=axis))
        return heads

    def without_position(self, tokens: str, output: str) -> str:
        """Halfway through the model, where a patch is still makes up much of its token."""
        table = self.weights["embeddings.position_embeddings"][0, 1:].astype(np.float64)
        table -= table.mean(axis=0)
        table -= table.mean(axis=1, keepdims=True)
        axes = np.linalg.eigh(table.T @ table)[1][:, -_POSITION_AXES:].astype(np.float32)
        tokens = self.norm(tokens, np.ones(self.width, np.float32), np.zeros(self.width, np.float32))
        position = self.node("MatMul", self.node("MatMul", tokens, axes), axes.T)
        return self.node("Sub", tokens, position, output=output)

    def norm(self, tokens: str, scale: Floats, bias: Floats, output: str = "") -> str:
        return self.node("LayerNormalization", tokens, scale, bias, epsilon=1e-6, output=output)

    def norm_then_linear(self, tokens: str, norm: str, names: list[str]) -> list[str]:
        """Linear layers after a norm, with its bias and half of its scale moved into them.

        The function is the same, but the channels that get quantised have more even ranges.
        """
        scale, shift = self.parameters(norm)
        moved = np.sqrt(np.abs(scale) + 1e-3)
        normed = self.norm(tokens, np.divide(scale, moved), np.zeros_like(shift))
        layers = {name: self.parameters(name) for name in names}
        return [self.linear(normed, name, w * moved, b + w @ shift) for name, (w, b) in layers.items()]

    def linear_then_scale(self, tokens: str, name: str, layer_scale: str) -> str:
        (weight, bias), gain = self.parameters(name), self.weights[f"{layer_scale}.lambda1"]
        return self.linear(tokens, name, weight * gain[:, None], bias * gain)

    def linear(self, tokens: str, name: str, weight: Floats, bias: Floats) -> str:
        if not self.quantise or name.endswith(self.keep_float):
            return self.node("Add", self.node("MatMul", tokens, weight.T), bias)
        steps = np.maximum(np.abs(weight).max(axis=1) / _LARGEST_CODE, np.finfo(np.float32).tiny)
        codes = np.rint(weight.T / steps).astype(np.int8)
        return self.node("DynamicQuantizeMatMul", tokens, codes, steps, "", bias, domain=_FUSED)

    def parameters(self, name: str) -> tuple[Floats, Floats]:
        return self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]

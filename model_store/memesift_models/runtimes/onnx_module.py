"""Run an ONNX graph in PyTorch, so that a GPU needs no second runtime.

It knows the operators of the OCR models, as of opset 11. Shapes and other small constants stay on
the host, so that a call never waits for the device and can be captured as a CUDA graph.
"""

import operator
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import onnx
import torch
from torch import Tensor, nn
from torch.nn import functional


class OnnxModule(nn.Module):
    """A PyTorch module that runs an ONNX graph with one input and one output."""

    def __init__(self, file: Path) -> None:
        super().__init__()
        graph = onnx.load(file).graph
        self._input, self._output = graph.input[0].name, graph.output[0].name
        self._nodes = [
            (
                _OPERATORS[node.op_type],
                list(node.input),
                {each.name: onnx.helper.get_attribute_value(each) for each in node.attribute},
                node.output[0],
            )
            for node in graph.node
        ]
        self._last_use = {name: n for n, node in enumerate(graph.node) for name in node.input}
        scales = {name for node in graph.node if node.op_type == "Resize" for name in node.input}
        self._constants: dict[str, Any] = {}
        self._weight_names, self._weights = [], nn.ParameterList()
        for each in graph.initializer:
            value = torch.tensor(onnx.numpy_helper.to_array(each))
            if not value.is_floating_point() or each.name in scales:
                self._constants[each.name] = value
            elif value.numel() == 1 and value.dim() < 2:
                self._constants[each.name] = value.item()
            else:
                self._weight_names.append(each.name)
                self._weights.append(nn.Parameter(value, requires_grad=False))

    def forward(self, given: Tensor) -> Tensor:
        values = self._constants | dict(zip(self._weight_names, self._weights, strict=True))
        values[self._input] = given.to(self._weights[0].dtype)
        for n, (operate, inputs, attributes, output) in enumerate(self._nodes):
            values[output] = operate(*(values[name] for name in inputs), **attributes)
            for name in {name for name in inputs if self._last_use[name] == n}:
                del values[name]
        return values[self._output]


def _padded(x: Tensor, kernel: Sequence[int], auto_pad: bytes, value: float) -> Tensor:
    """Pad as ONNX's `SAME_UPPER` does at a stride of 1, if `auto_pad` asks for it."""
    if auto_pad != b"SAME_UPPER":
        return x
    pads = [each for size in kernel[::-1] for each in ((size - 1) // 2, size // 2)]
    return functional.pad(x, pads, value=value)


def _conv(x: Tensor, weight: Tensor, **given: Any) -> Tensor:
    x = _padded(x, given["kernel_shape"], given.get("auto_pad", b""), 0)
    pads = given.get("pads", [0, 0])[:2]
    return functional.conv2d(x, weight, None, given["strides"], pads, groups=given["group"])


def _max_pool(x: Tensor, **given: Any) -> Tensor:
    x = _padded(x, given["kernel_shape"], given.get("auto_pad", b""), -torch.inf)
    return functional.max_pool2d(x, given["kernel_shape"], given["strides"])


def _slice(x: Tensor, starts: Tensor, ends: Tensor, axes: Tensor, *_steps_of_one: Tensor) -> Tensor:
    return x.narrow(int(axes), int(starts), int(ends - starts))


def _reshape(x: Tensor, shape: Tensor) -> Tensor:
    return x.reshape([size or x.shape[axis] for axis, size in enumerate(shape.tolist())])


def _batch_norm(x: Tensor, *parts: Tensor, epsilon: float, momentum: float) -> Tensor:
    scale, bias, mean, variance = parts
    return functional.batch_norm(x, mean, variance, scale, bias, eps=epsilon)


_OPERATORS: dict[str, Callable[..., Tensor]] = {
    "Add": operator.add,
    "AveragePool": lambda x, **a: functional.avg_pool2d(x, a["kernel_shape"], a["strides"]),
    "BatchNormalization": _batch_norm,
    "Concat": lambda *parts, axis: torch.cat(parts, axis),
    "Conv": _conv,
    "ConvTranspose": lambda x, w, **a: functional.conv_transpose2d(x, w, stride=a["strides"]),
    "Div": operator.truediv,
    "Erf": torch.erf,
    "GlobalAveragePool": lambda x: x.mean((2, 3), keepdim=True),
    "HardSigmoid": lambda x, alpha, beta: (x * alpha + beta).clamp(0, 1),
    "Identity": lambda x: x,
    "MatMul": torch.matmul,
    "MaxPool": _max_pool,
    "Mul": operator.mul,
    "Pow": operator.pow,
    "ReduceMean": lambda x, axes, keepdims=1: x.mean(axes, keepdim=bool(keepdims)),
    "Relu": torch.relu,
    "Reshape": _reshape,
    "Resize": lambda x, _, by, **a: functional.interpolate(x, scale_factor=by[2:].tolist()),
    "Shape": lambda x: torch.tensor(x.shape),
    "Sigmoid": torch.sigmoid,
    "Slice": _slice,
    "Softmax": lambda x, axis: x.softmax(axis),
    "Sqrt": torch.sqrt,
    "Squeeze": lambda x, axes: x.squeeze(axes),
    "Sub": operator.sub,
    "Transpose": lambda x, perm: x.permute(perm),
    "Unsqueeze": lambda x, axes: x.unsqueeze(*axes),
}

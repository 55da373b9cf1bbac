"""Runs the encoder's products in int8.

A few channels are far larger than the rest, so each channel is first scaled down, and
its weights up by as much (Xiao et al., 2023). In ALBERT's feed-forward output that is
not enough: one channel peaks a hundred times above the median. There the largest take
a narrow floating-point path of their own (Dettmers et al., 2022).
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from albert_qa.hardware import cpu_has
from albert_qa.records import Floats, Ints
from albert_qa.weights.checkpoint import Arrays

_PRODUCT = re.compile(
    r"/block_[\d_]+/(?:attention/)?(query|key|value|output|expand|project)/"
)
_SMOOTHING = 0.65  # the share of a channel's size that moves to its weights
_WIDE_CHANNELS = 16


def products(graph: Any) -> Iterator[tuple[str, Any]]:
    """Each with its input's name, such as "3/expand" for the fourth layer's."""
    uses = Counter[str]()
    for node in graph.get_ordered_ops():
        if node.get_type_name() == "MatMul" and (
            found := _PRODUCT.search(node.friendly_name)
        ):
            kind = "attention" if found[1] in ("query", "key", "value") else found[1]
            yield f"{uses[found[1]]}/{kind}", node
            uses[found[1]] += 1


def range_graph(ov: Any, graph: Any) -> Any:
    """For each input of a product: [least or most, channel]."""
    ops, outputs = ov.opset13, []
    for name, node in dict(products(graph)).items():
        x = node.input_value(0)
        both = ops.concat(
            [ops.reduce_min(x, [0], True), ops.reduce_max(x, [0], True)], 0
        )
        both.output(0).get_tensor().set_names({name})
        outputs.append(both.output(0))
    return ov.Model(outputs, graph.get_parameters())


def ranges_over(model: Any, batches: Iterable[dict[str, Ints]]) -> Arrays:
    """`model` is the compiled `range_graph`."""
    ranges: Arrays = {}
    for batch in batches:
        for port, (low, high) in model(batch).items():
            old_low, old_high = ranges.get(port.any_name, (0, 0))
            ranges[port.any_name] = np.stack(
                [np.minimum(low, old_low), np.maximum(high, old_high)]
            )
    return ranges


def weight_levels() -> int:
    """Without VNNI, sums of two products saturate at 16 bits unless weights have 7."""
    return 127 if cpu_has("vnni", ("VNNI", "BF16", "FP16")) else 63


def quantize(ov: Any, graph: Any, ranges: Arrays) -> Any:
    """Changes the products whose inputs have ranges."""
    ops, by_input = ov.opset13, dict[str, list[Any]]()
    for name, node in products(graph):
        if name in ranges:
            by_input.setdefault(name, []).append(node)
    # Layers that share weights share the int8 ones too, which then stay in the cache.
    by_weights: dict[int, list[str]] = {}
    for name, nodes in by_input.items():
        by_weights.setdefault(hash(_kernel(nodes[0]).tobytes()), []).append(name)
    # The feed-forward outputs go first, while the products before them are floats.
    for names in sorted(by_weights.values(), key=lambda n: "project" not in n[0]):
        kernels = [_kernel(node) for node in by_input[names[0]]]
        sizes = np.abs([ranges[name] for name in names]).max((0, 1)).clip(1e-3)
        narrow = np.ones(len(sizes), bool)
        if names[0].endswith("project"):
            scales = np.float32(1)  # here the scaling costs what int8 would save
            narrow[np.argsort(-sizes)[: min(_WIDE_CHANNELS, len(sizes) // 4)]] = False
        else:
            weight_sizes = np.abs(np.concatenate(kernels)).max(0).clip(1e-5)
            scales = sizes**_SMOOTHING / weight_sizes ** (1 - _SMOOTHING)
        rounded = [_int8(kernel * scales * narrow) for kernel in kernels]
        constants = [(ops.constant(whole), steps) for whole, steps in rounded]
        for name in names:
            nodes = by_input[name]
            if not narrow.all():
                _add_float_path(ops, nodes[0], ~narrow)
            limits = _limits((ranges[name] / scales)[:, narrow])
            x = ops.fake_quantize(
                nodes[0].input_value(0), *(end * scales for end in limits), *limits, 256
            )
            for node, (whole, steps) in zip(nodes, constants, strict=True):
                weights = ops.multiply(ops.convert(whole, "f32"), steps)
                node.input(0).replace_source_output(x.output(0))
                node.input(1).replace_source_output(weights.output(0))
    return graph


def _source(node: Any, port: int = 0) -> Any:
    return node.input_value(port).get_node()


def _kernel(product: Any) -> Floats:
    kernel: Floats = _source(product, 1).data  # [out, in]
    return kernel


def _int8(kernel: Floats) -> tuple[Any, Floats]:
    steps = np.abs(kernel).max(1, keepdims=True).clip(1e-12) / weight_levels()
    return np.rint(kernel / steps).astype(np.int8), steps.astype(np.float32)


def _limits(ranges: Floats) -> Floats:
    bottom = ranges.min()
    step = max(ranges.max() - bottom, 1e-6) / 254
    bottom = np.floor(bottom / step) * step  # so that 0 is exact
    return np.array([bottom, bottom + 255 * step], np.float32)


def _add_float_path(ops: Any, project: Any, channels: Any) -> None:
    """Computes these channels of the feed-forward network once more, and adds them.

    To pick them from the int8 path would keep OpenVINO from fusing it.
    """
    activation = _source(project)
    biased = _source(activation)
    expand = _source(biased)
    x = ops.matmul(expand.input_value(0), _kernel(expand)[channels], False, True)
    x = ops.add(x, _source(biased, 1).data[..., channels])
    x = getattr(ops, activation.get_type_name().lower())(
        x, **activation.get_attributes()
    )
    x = ops.matmul(x, np.ascontiguousarray(_kernel(project)[:, channels]), False, True)
    (bias,) = project.output(0).get_target_inputs()
    output = bias.get_node().output(0)
    readers = output.get_target_inputs()
    total = ops.add(output, x)
    for reader in readers:
        reader.replace_source_output(total.output(0))

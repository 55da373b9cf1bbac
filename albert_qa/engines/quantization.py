"""Runs the encoder's products in int8.

A few channels are far larger than the rest, so each channel is first scaled down, and
its weights up by as much (Xiao et al., 2023). In ALBERT's feed-forward output even that
is not enough, and `optimize` leaves it as it is.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from albert_qa.records import Ints
from albert_qa.weights.checkpoint import Arrays

_PRODUCT = re.compile(
    r"/block_[\d_]+/(?:attention/)?(query|key|value|output|expand|project)/"
)
_SMOOTHING = 0.65  # the share of a channel's size that moves to its weights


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


def quantize(ov: Any, graph: Any, ranges: Arrays, weight_levels: int) -> Any:
    """Changes the products whose inputs have ranges."""
    ops, sharing = ov.opset13, dict[str, list[Any]]()
    for name, node in products(graph):
        if name in ranges:
            sharing.setdefault(name, []).append(node)
    for name, nodes in sharing.items():
        kernels = [node.input_value(1).get_node().data for node in nodes]  # [out, in]
        low, high = ranges[name]
        sizes = np.maximum(np.maximum(-low, high), 1e-3)
        weight_sizes = np.maximum(np.abs(np.concatenate(kernels)).max(0), 1e-5)
        scales = sizes**_SMOOTHING / weight_sizes ** (1 - _SMOOTHING)
        if name.endswith("project"):  # here the scaling costs what int8 would save
            scales = np.float32(1)
        bottom = (low / scales).min()
        step = max((high / scales).max() - bottom, 1e-6) / 254
        bottom = np.floor(bottom / step) * step  # so that 0 is exact
        limits = np.array([bottom, bottom + 255 * step], np.float32)
        x = ops.fake_quantize(
            nodes[0].input_value(0), *(limit * scales for limit in limits), *limits, 256
        )
        for node, kernel in zip(nodes, kernels, strict=True):
            scaled = kernel * scales
            steps = (
                np.maximum(np.abs(scaled).max(1, keepdims=True), 1e-12) / weight_levels
            )
            whole = ops.constant(np.rint(scaled / steps).astype(np.int8))
            weights = ops.multiply(ops.convert(whole, "f32"), steps.astype(np.float32))
            node.input(0).replace_source_output(x.output(0))
            node.input(1).replace_source_output(weights.output(0))
    return graph

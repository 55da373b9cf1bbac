"""Runs a reader on OpenVINO, and keeps what happens inside it."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from albert_qa.engines import compiled, quantization
from albert_qa.records import SpanLogits, Window
from albert_qa.text.windows import pack
from albert_qa.weights.checkpoint import Arrays, Checkpoint

_MOST_STATE_BYTES = 2 * 2**30


@dataclass(frozen=True, slots=True, eq=False)
class Trace:
    logits: SpanLogits
    states: Any  # float16, [depth asked for, token, width]

    def __len__(self) -> int:
        return len(self.logits.window)


def ranges(checkpoint: Checkpoint, windows: Iterable[Window], dtype: str) -> Arrays:
    """What each product's input ranges over."""
    graph = compiled.reader_graph(checkpoint)
    graph = quantization.range_graph(compiled.import_openvino(), graph)
    batches = (pack([window]) for window in windows)
    return quantization.ranges_over(compiled.compiled(graph, dtype), batches)


def traces(
    checkpoint: Checkpoint,
    windows: Iterable[Window],
    depths: Sequence[int],
    dtype: str,
    seconds: float,
) -> list[Trace]:
    """The states at these depths, for as many windows as time and memory allow."""
    graph = compiled.reader_graph(checkpoint.unoptimized())
    inputs = dict(quantization.products(graph))
    ports = [inputs[f"{depth}/attention"].input_value(0) for depth in depths]
    for depth, port in zip(depths, ports, strict=True):
        port.get_tensor().set_names({f"states_{depth}"})
    graph.add_outputs(ports)
    quantization.quantize(compiled.import_openvino(), graph, checkpoint.ranges)
    model, deadline = compiled.compiled(graph, dtype), time.monotonic() + seconds
    found, size = [], 0
    for window in windows:
        outputs, length = model(compiled.padded(pack([window]))), len(window)
        start, end = (
            outputs[f"{side}_logits"][0, :length] for side in ("start", "end")
        )
        states = np.array([outputs[f"states_{d}"][:length] for d in depths], np.float16)
        found.append(Trace(SpanLogits(window, start, end), states))
        size += states.nbytes
        if size > _MOST_STATE_BYTES or time.monotonic() > deadline:
            break
    return found

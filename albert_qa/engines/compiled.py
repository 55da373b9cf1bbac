"""Runs a Keras model's graph on OpenVINO, and keeps the graph for the next time."""

import logging
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from xml.etree import ElementTree

import numpy as np

from albert_qa import cache
from albert_qa.engines.quantization import quantize, weight_levels
from albert_qa.engines.stream import Engine, Run
from albert_qa.errors import InputError
from albert_qa.files import atomic_folder
from albert_qa.hardware import gpus, import_tensorflow, resolve_dtype
from albert_qa.records import Floats, Ints
from albert_qa.weights.checkpoint import Checkpoint

log = logging.getLogger(__name__)

_GRAPH_FILE = "graph.xml"
_MOST_LANES = 16  # each has buffers of its own
# Padding changes the rounding, so a window's must not depend on its neighbours. And
# OpenVINO prepares anew for each length.
_LENGTH_STEP = 8


def import_openvino() -> Any:
    # Without this, the import alone reports to an analytics service.
    os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
    import openvino

    return openvino


def is_best_here() -> bool:
    """On a GPU, and on a CPU that OpenVINO does not serve, TensorFlow is."""
    refused = os.environ.get("ALBERT_QA_ENGINE", "").lower() == "tensorflow"
    return not refused and find_spec("openvino") is not None and not gpus()


def converted(function: Any) -> Any:
    """The OpenVINO graph of a `tf.function` that has an input signature."""
    graph = import_openvino().convert_model(function.get_concrete_function())
    for port in graph.inputs:
        port.get_tensor().set_names({port.any_name.removesuffix(":0")})
    return graph


def cached_graph(make: Callable[[], Any], *settings: object) -> Any:
    """The graph that `make` returns, which is called only for new settings."""
    ov = import_openvino()
    entry = cache.entry("graphs", ov.__version__, *settings)
    with suppress(RuntimeError):  # absent or damaged
        return ov.Core().read_model(entry / _GRAPH_FILE)
    import_tensorflow()
    graph = make()
    cache.make_room(entry)
    try:
        with atomic_folder(entry) as draft:
            _save(graph, draft / _GRAPH_FILE)
        return ov.Core().read_model(entry / _GRAPH_FILE)
    except (OSError, RuntimeError, InputError) as error:
        log.debug("%s: the graph was not cached: %s", entry, error)
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        _save(graph, Path(scratch, _GRAPH_FILE))
        return ov.Core().read_model(Path(scratch, _GRAPH_FILE))


def _save(graph: Any, path: Path) -> None:
    """Marks what is float32 in Keras. Only the file can say that."""
    import_openvino().save_model(graph, path, compress_to_fp16=False)
    tree = ElementTree.parse(path)
    for outer in tree.findall("layers/layer"):
        if any(part in outer.attrib["name"] for part in ("/head/", "/dropping_")):
            for layer in outer.iter("layer"):
                if (notes := layer.find("rt_info")) is None:
                    notes = ElementTree.SubElement(layer, "rt_info")
                ElementTree.SubElement(notes, "attribute", name="precise", version="0")
    tree.write(path)


def compiled(graph: Any, dtype: str, lanes: int = 1) -> Any:
    precision = "bf16" if resolve_dtype(dtype) == "bfloat16" else "f32"
    options = {
        "INFERENCE_PRECISION_HINT": precision,
        "PERFORMANCE_HINT": "LATENCY" if lanes == 1 else "THROUGHPUT",
        "NUM_STREAMS": lanes,
        "ENABLE_CPU_PINNING": False,  # or two processes would share the same cores
    }
    return import_openvino().Core().compile_model(graph, "CPU", options)


def reader_graph(checkpoint: Checkpoint) -> Any:
    def make() -> Any:
        from albert_qa.engines.graph import serving_function
        from albert_qa.models.build import assemble

        graph = converted(serving_function(assemble(checkpoint, "float32")))
        return quantize(import_openvino(), graph, checkpoint.ranges)

    levels = weight_levels() if checkpoint.ranges else None
    return cached_graph(make, checkpoint.fingerprint(), levels)


def padded(batch: dict[str, Ints]) -> dict[str, Ints]:
    padding = (0, 0), (0, -batch["input_ids"].shape[1] % _LENGTH_STEP)
    return {name: np.pad(rows, padding) for name, rows in batch.items()}


class CompiledEngine(Engine):
    length_step = _LENGTH_STEP

    def __init__(self, graph: Any, dtype: str, *, batched: bool = True) -> None:
        self._graph, self._dtype = graph, dtype
        self.batch_tokens = 640 if batched else 1
        _, cores = import_openvino().Core().get_property("CPU", "RANGE_FOR_STREAMS")
        self.lanes = min(cores, _MOST_LANES)
        self._all_cores = self._compiled(1)

    def __call__(self, batch: dict[str, Ints]) -> tuple[Floats, Floats]:
        return self._all_cores(batch)

    @cached_property
    def side_by_side(self) -> Run:
        return self._compiled(self.lanes)

    def _compiled(self, lanes: int) -> Run:
        model = compiled(self._graph, self._dtype, lanes)
        idle: list[Any] = []  # requests, which hold buffers; one for each thread

        def run(batch: dict[str, Ints]) -> tuple[Floats, Floats]:
            try:
                request = idle.pop()
            except IndexError:
                request = model.create_infer_request()
            logits = request.infer(padded(batch))
            idle.append(request)
            length = batch["input_ids"].shape[1]
            return logits["start_logits"][:, :length], logits["end_logits"][:, :length]

        return run

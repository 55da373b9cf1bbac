"""Runs a Keras model's graph on OpenVINO, and keeps the graph for the next time."""

import logging
import os
from collections.abc import Callable
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from xml.etree import ElementTree

from albert_qa import cache
from albert_qa.engines.quantization import quantize
from albert_qa.errors import InputError
from albert_qa.files import atomic_folder
from albert_qa.hardware import cpu_has, gpus, import_tensorflow, resolve_dtype
from albert_qa.records import Floats, Ints
from albert_qa.weights.checkpoint import Checkpoint

log = logging.getLogger(__name__)

_GRAPH_FILE = "graph.xml"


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
    """Marks the head as float32, as it is in Keras. Only the file can say that."""
    import_openvino().save_model(graph, path, compress_to_fp16=False)
    tree = ElementTree.parse(path)
    for outer in tree.findall("layers/layer"):
        if "/head/" in outer.attrib["name"]:
            for layer in outer.iter("layer"):
                if (notes := layer.find("rt_info")) is None:
                    notes = ElementTree.SubElement(layer, "rt_info")
                ElementTree.SubElement(notes, "attribute", name="precise", version="0")
    tree.write(path)


def compiled(graph: Any, dtype: str) -> Any:
    precision = "bf16" if resolve_dtype(dtype) == "bfloat16" else "f32"
    options = {
        "INFERENCE_PRECISION_HINT": precision,
        "PERFORMANCE_HINT": "LATENCY",
        "ENABLE_CPU_PINNING": False,  # or two processes would share the same cores
    }
    return import_openvino().Core().compile_model(graph, "CPU", options)


def reader_graph(checkpoint: Checkpoint) -> Any:
    def make() -> Any:
        from albert_qa.engines.graph import serving_function
        from albert_qa.models.build import assemble

        graph = converted(serving_function(assemble(checkpoint, "float32")))
        return quantize(import_openvino(), graph, checkpoint.ranges, levels)

    # Without VNNI, sums of two products saturate at 16 bits unless weights have 7.
    levels = (
        127
        if not checkpoint.ranges or cpu_has("vnni", ("VNNI", "BF16", "FP16"))
        else 63
    )
    return cached_graph(make, checkpoint.fingerprint(), levels)


class CompiledEngine:
    batch_tokens = 1536
    # Padding changes the rounding, and an answer must not depend on its neighbours.
    pads = False

    def __init__(self, graph: Any, dtype: str) -> None:
        self._model = compiled(graph, dtype)
        self._idle: list[Any] = []  # requests, which hold buffers; one for each thread

    def __call__(self, batch: dict[str, Ints]) -> tuple[Floats, Floats]:
        try:
            request = self._idle.pop()
        except IndexError:
            request = self._model.create_infer_request()
        logits = request.infer(batch)
        self._idle.append(request)
        return logits["start_logits"], logits["end_logits"]

"""Runs a T5 decoder a token at a time, with the keys and values left in the engine."""

from collections.abc import Callable, Mapping
from functools import cache
from itertools import cycle
from typing import Any, Protocol

import numpy as np

from albert_qa.engines import compiled
from albert_qa.records import Ints
from albert_qa.weights.checkpoint import Checkpoint

_RESULTS = ("log_probs", "top", "top_ids")


class Step(Protocol):
    def __call__(self, tokens: Ints, parents: Ints, count: int) -> Mapping[str, Any]:
        """`log_probs` of the next token, and the best `count` as `top` and `top_ids`.

        The arrays last until the next call.
        """


Stepper = Callable[[Ints], Step]  # reads a batch of input ids


def graph_stepper(t5: Any) -> Stepper:
    from albert_qa.engines import generation

    start, advance = generation.start_function(t5), generation.step_function(t5)

    def read(input_ids: Ints) -> Step:
        state = start(input_ids)

        def step(tokens: Ints, parents: Ints, count: int) -> dict[str, Any]:
            asked = {"tokens": tokens, "parents": parents, "count": np.int32(count)}
            outputs = advance(state | asked)
            state.update(
                {name: outputs.get(f"next_{name}", old) for name, old in state.items()}
            )
            return {name: outputs[name].numpy() for name in _RESULTS}

        return step

    return read


def compiled_stepper(checkpoint: Checkpoint, dtype: str) -> Stepper:
    ov, fingerprint = compiled.import_openvino(), checkpoint.fingerprint()

    @cache
    def network() -> Any:
        from albert_qa.models.t5 import T5

        return T5(checkpoint, "float32")

    def graph(name: str) -> Any:
        def make() -> Any:
            from albert_qa.engines import generation

            return compiled.converted(getattr(generation, name)(network()))

        ports = ov.preprocess.PrePostProcessor(
            own := compiled.cached_graph(make, fingerprint, name)
        )
        if dtype == "bfloat16":  # or each step would convert all keys and values twice
            for side, found in ((ports.input, own.inputs), (ports.output, own.outputs)):
                for index, port in enumerate(found):
                    if "keys" in port.any_name or "values" in port.any_name:
                        side(index).tensor().set_element_type(ov.Type.bf16)
        return compiled.compiled(ports.build(), dtype)

    start, advance = graph("start_function"), graph("step_function")
    network.cache_clear()
    pasts = [
        port.any_name for port in advance.inputs if port.any_name.startswith("past_")
    ]

    def read(input_ids: Ints) -> Step:
        # A request overwrites its last outputs, so two take turns.
        last, *requests = (m.create_infer_request() for m in (start, advance, advance))
        last.infer([input_ids], share_outputs=True)
        for port in start.outputs:
            for request in requests:
                request.set_tensor(port.any_name, last.get_tensor(port))
        turns = cycle((requests, requests[::-1]))

        def step(tokens: Ints, parents: Ints, count: int) -> dict[str, Any]:
            request, following = next(turns)
            for name, value in (
                ("tokens", tokens),
                ("parents", parents),
                ("count", count),
            ):
                request.set_tensor(name, ov.Tensor(np.array(value, np.int32)))
            request.start_async()
            request.wait()
            for name in pasts:
                following.set_tensor(name, request.get_tensor(f"next_{name}"))
            return {name: request.get_tensor(name).data for name in _RESULTS}

        return step

    return read

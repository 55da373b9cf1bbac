"""T5's two graphs: one that reads the input, and one that takes a step."""

from typing import Any

import tensorflow as tf
from keras import ops

from albert_qa.answers import beams as beam_search
from albert_qa.models.t5 import T5

_IDS = tf.TensorSpec((None, None), tf.int32, "input_ids")


def start_function(t5: T5) -> Any:
    return tf.function(lambda input_ids: t5.start(input_ids), [_IDS], autograph=False)


def step_function(t5: T5) -> Any:
    """Outputs that are inputs of the next step have "next_" before their names."""

    def step(inputs: dict[str, Any]) -> dict[str, Any]:
        log_probs, past = _step(t5, inputs["tokens"], inputs["parents"], inputs)
        top, top_ids = tf.math.top_k(log_probs, inputs["count"])
        outputs = {"log_probs": log_probs, "top": top, "top_ids": top_ids}
        return outputs | {f"next_{name}": tensor for name, tensor in past.items()}

    signature = _state_signature(t5) | {
        "tokens": tf.TensorSpec((None,), tf.int32, "tokens"),
        "parents": tf.TensorSpec((None,), tf.int32, "parents"),
        "count": tf.TensorSpec((), tf.int32, "count"),
    }
    return tf.function(step, [signature], autograph=False)


def generation_function(t5: T5) -> Any:
    """The whole search, from input ids to output ids that end in padding."""

    def generate(input_ids: Any, max_new_tokens: Any, beams: Any) -> dict[str, Any]:
        state = t5.start(input_ids)

        def step(search: beam_search.Search, past: dict[str, Any]) -> tuple[Any, Any]:
            log_probs, past = _step(
                t5, search.tokens[:, -1], search.parents, state | past
            )
            top, ids = tf.math.top_k(log_probs, 2 * beams)
            return beam_search.advance(ops, search, top, ids, max_new_tokens), past

        search = beam_search.begin(ops, tf.shape(input_ids)[0], beams)
        past = {n: s for n, s in _state_signature(t5).items() if n.startswith("past_")}
        search, _ = tf.while_loop(
            lambda search, _: tf.reduce_any(search.is_open),
            step,
            (search, {name: state[name] for name in past}),
            (
                tf.nest.map_structure(
                    lambda x: tf.TensorShape([None] * x.ndim), search
                ),
                past,
            ),
        )
        return {"output_ids": search.best[:, 1:]}

    counts = [tf.TensorSpec((), tf.int32, name) for name in ("max_new_tokens", "beams")]
    return tf.function(generate, [_IDS, *counts], autograph=False)


def _step(t5: T5, tokens: Any, parents: Any, state: dict[str, Any]) -> Any:
    """Row `i` goes on from row `parents[i]` of the last step."""
    past = {n: tf.gather(x, parents) for n, x in state.items() if n.startswith("past_")}
    return t5.step(tokens, state | past)


def _state_signature(t5: T5) -> dict[str, Any]:
    config, dtype = t5.config, t5.model.get_layer("decoder").compute_dtype
    shape = (None, config.num_attention_heads, None, config.attention_head_size)
    shapes = {"memory_padding": (None, 1, 1, None)} | {
        f"{kind}_{index}": shape
        for kind in ("memory_keys", "memory_values", "past_keys", "past_values")
        for index in range(config.num_decoder_layers)
    }
    return {name: tf.TensorSpec(own, dtype, name) for name, own in shapes.items()}

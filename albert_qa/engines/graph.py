"""Runs a Keras model as one TensorFlow graph."""

from typing import Any

import keras
import tensorflow as tf

from albert_qa.engines.stream import Engine
from albert_qa.records import MODEL_INPUTS, Floats, Ints


def serving_function(model: keras.Model) -> Any:
    """The model as a `tf.function`, traced once for every batch and length."""
    signature = [tf.TensorSpec((None, None), tf.int32, name) for name in MODEL_INPUTS]

    def serve(input_ids: Any, token_type_ids: Any, attention_mask: Any) -> Any:
        inputs = (input_ids, token_type_ids, attention_mask)
        return model(dict(zip(MODEL_INPUTS, inputs, strict=True)), training=False)

    return tf.function(serve, input_signature=signature, autograph=False)


class GraphEngine(Engine):
    def __init__(self, model: keras.Model) -> None:
        self._serve = serving_function(model)
        # A CPU is fastest while a batch's states fit its cache.
        self.batch_tokens = 16384 if tf.config.get_visible_devices("GPU") else 1536

    def __call__(self, batch: dict[str, Ints]) -> tuple[Floats, Floats]:
        logits = self._serve(**batch)
        return logits["start_logits"].numpy(), logits["end_logits"].numpy()

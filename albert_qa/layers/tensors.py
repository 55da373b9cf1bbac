"""What the layers share."""

from typing import Any, TypeAlias

import keras
from keras import ops

Tensor: TypeAlias = Any  # a tensor of the Keras backend in use
Shape: TypeAlias = tuple[int | None, ...]

MASKED = -1e9  # a logit that takes no share of a softmax

serializable = keras.saving.register_keras_serializable(package="albert_qa")


def masked_softmax(scores: Tensor, allowed: Tensor | None, axis: int = -1) -> Tensor:
    if allowed is not None:
        scores = ops.where(allowed, scores, MASKED)
    return ops.softmax(scores, axis=axis)


def look_up(table: Tensor, ids: Tensor, training: bool) -> Tensor:
    # The product makes the gradient dense. TensorFlow's would be sparse, and Adam
    # squares that before it adds up the rows of a repeated token.
    return ops.take(table * 1.0 if training else table, ids, axis=0)

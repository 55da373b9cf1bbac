"""Heads: hidden states in, float32 start and end logits out."""

from typing import Any, ClassVar

import keras
from keras import ops

from albert_qa.layers.tensors import MASKED, Shape, Tensor
from albert_qa.weights.checkpoint import arrays_digest


def answer_mask(token_type_ids: Tensor, attention_mask: Tensor) -> Tensor:
    """True on the context's tokens and on position 0, the no-answer slot."""
    # The closing separator is the real token that no real token follows.
    followed = ops.pad(attention_mask[:, 1:], ((0, 0), (0, 1)))
    in_context = token_type_ids * attention_mask * followed > 0
    is_first = ops.equal(ops.arange(ops.shape(attention_mask)[1]), 0)
    return ops.logical_or(in_context, is_first)


class Head(keras.layers.Layer):
    """Knows whether its weights are still the random ones that it began with."""

    kind: ClassVar[str]
    _untrained_digest: str | None = None

    def mark_untrained(self) -> None:
        self._untrained_digest = self._digest()

    def is_untrained(self) -> bool:
        return self._untrained_digest == self._digest()

    def _digest(self) -> str:
        return arrays_digest({weight.path: weight.numpy() for weight in self.weights})


@keras.saving.register_keras_serializable(package="albert_qa")
class LinearHead(Head):
    """The paper's baseline: one dense layer."""

    kind = "linear"

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.span = keras.layers.Dense(
            2,
            kernel_initializer=keras.initializers.RandomNormal(stddev=0.02),
            dtype="float32",
            name="span",
        )

    def build(self, hidden_shape: Shape) -> None:
        self.span.build(hidden_shape)

    def call(
        self, hidden: Tensor, token_type_ids: Tensor, attention_mask: Tensor
    ) -> dict[str, Tensor]:
        allowed = answer_mask(token_type_ids, attention_mask)
        start, end = ops.unstack(self.span(hidden), 2, axis=-1)
        return {
            "start_logits": ops.where(allowed, start, MASKED),
            "end_logits": ops.where(allowed, end, MASKED),
        }


HEADS = {head.kind: head for head in (LinearHead,)}

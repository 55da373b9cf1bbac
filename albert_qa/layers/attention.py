"""The attention layers of the paper's heads. Masks are boolean, [batch, length].

A bias that adds the same to every score of a softmax changes nothing, and is left out.
"""

from typing import Any

import keras
from keras import ops

from albert_qa.layers.tensors import Shape, Tensor, masked_softmax, serializable


@serializable
class WeightedAverageAttention(keras.layers.Layer):
    """Appends to each vector its sum, weighted by a softmax over the positions."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.supports_masking = True

    def build(self, x_shape: Shape) -> None:
        self.kernel = self.add_weight(shape=(x_shape[-1], 1), name="kernel")

    def call(self, x: Tensor, mask: Tensor | None = None) -> Tensor:
        weights = masked_softmax(ops.matmul(x, self.kernel)[..., 0], mask)
        summary = weights * ops.sum(x, axis=-1)  # [batch, length]
        return ops.concatenate([x, summary[..., None]], axis=-1)

    def compute_output_shape(self, x_shape: Any) -> Shape:
        return (*x_shape[:-1], x_shape[-1] + 1)


@serializable
class BiDAFAttention(keras.layers.Layer):
    """Attention from context to question and back (Seo et al., 2017).

    Both lie in one sequence, and the masks tell them apart. The output is four times
    as wide as the input.
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.supports_masking = True

    def build(self, h_shape: Shape) -> None:
        self.kernel = self.add_weight(shape=(3, h_shape[-1]), name="kernel")

    def call(self, h: Tensor, in_question: Tensor, in_answer: Tensor) -> Tensor:
        u, v, w = ops.unstack(self.kernel, 3)
        scores = (  # [batch, i, j]
            ops.sum(h * u, axis=-1)[:, :, None]
            + ops.sum(h * v, axis=-1)[:, None, :]
            + ops.einsum("bid,bjd->bij", h * w, h)
        )
        to_question = masked_softmax(scores, in_question[:, None, :], axis=2)
        to_context = masked_softmax(scores, in_answer[:, :, None], axis=1)
        asked = ops.matmul(to_question, h)
        relevant = ops.matmul(to_question, ops.einsum("bij,bid->bjd", to_context, h))
        return ops.concatenate([h, asked, h * asked, h * relevant], axis=-1)

    def compute_output_shape(self, h_shape: Any) -> Shape:
        return (*h_shape[:-1], 4 * h_shape[-1])


@serializable
class SelfAttention(keras.layers.Layer):
    """Adds scaled dot-product attention, `units` wide, to its input."""

    def __init__(self, units: int = 400, causal: bool = True, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units, self.causal = units, causal
        self.supports_masking = True

    def build(self, x_shape: Shape) -> None:
        def dense(name: str, width: int | None, units: int | None) -> keras.Layer:
            layer = keras.layers.Dense(
                units, use_bias=name != "key", dtype=self.dtype_policy, name=name
            )
            layer.build((None, None, width))
            return layer

        self.query, self.key, self.value = (
            dense(name, x_shape[-1], self.units) for name in ("query", "key", "value")
        )
        self.merge = dense("output", self.units, x_shape[-1])

    def call(self, x: Tensor, in_keys: Tensor | None = None) -> Tensor:
        scores = ops.einsum("bid,bjd->bij", self.query(x), self.key(x))
        allowed = None if in_keys is None else in_keys[:, None, :]
        if self.causal:
            positions = ops.arange(ops.shape(x)[1])
            earlier = positions[None, None, :] <= positions[None, :, None]
            allowed = earlier if allowed is None else ops.logical_and(allowed, earlier)
        weights = masked_softmax(scores * self.units**-0.5, allowed)
        return x + self.merge(ops.matmul(weights, self.value(x)))

    def compute_output_shape(self, x_shape: Shape) -> Shape:
        return x_shape

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "units": self.units, "causal": self.causal}

"""Lets only the context near a likely answer go on to the later layers.

States are flat, as in the Transformer block. `roles` is [batch, length], and says of
each token whether it is `PADDING`, `FIXED` or `CONTEXT`.
"""

from typing import Any

import keras
from keras import ops
from keras.layers import Conv1D, Dense

from albert_qa.layers.tensors import MASKED, Shape, Tensor, serializable

PADDING, FIXED, CONTEXT = 0, 1, 2  # the question and the separators are fixed

_WIDTH = 32
_STEP = 8  # lengths are its multiples, as engines prepare for each length anew


def roles_of(token_type_ids: Tensor, attention_mask: Tensor) -> Tensor:
    # The closing separator is the real token that no real token follows.
    followed = ops.pad(attention_mask[:, 1:], ((0, 0), (0, 1)))
    return attention_mask * (1 + ops.minimum(token_type_ids, 1) * followed)


def _take_flat(x: Tensor, columns: Tensor, length: Tensor) -> Tensor:
    """From [batch * length, ...], each row's `columns`: [batch, columns, ...]."""
    firsts = ops.arange(ops.shape(columns)[0], dtype="int32") * length
    return ops.take(x, columns + firsts[:, None], axis=0)


def restored(
    x: Tensor, roles: Tensor, positions: Tensor, everywhere: Tensor
) -> tuple[Tensor, Tensor]:
    """The states back at their first positions, and which of those have one."""
    found = ops.equal(everywhere[:, :, None], positions[:, None, :])
    found = ops.cast(ops.logical_and(found, roles[:, None, :] > PADDING), "int32")
    columns = ops.argmax(found, axis=-1)
    return _take_flat(x, columns, ops.shape(roles)[1]), ops.max(found, axis=-1) > 0


@serializable
class TokenDropping(keras.layers.Layer):
    """A small probe guesses where the answer is, and far-off context is dropped.

    How much goes depends on how sure the probe is. With `least_need` at 0, none does.
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs | {"dtype": "float32"})
        own: dict[str, Any] = {"dtype": "float32"}
        self.narrow = Dense(_WIDTH, "relu", name="narrow", **own)
        self.convolutions = [
            Conv1D(_WIDTH, size, dilation_rate=gap, padding="same", name=name, **own)
            for name, size, gap in (("near", 5, 1), ("far", 7, 4))
        ]
        self.token = Dense(1, use_bias=False, name="token", **own)
        self.null = Dense(1, name="null", **own)

    def build(self, x_shape: Shape) -> None:
        self.narrow.build(x_shape)
        for layer in (*self.convolutions, self.token, self.null):
            layer.build((None, None, _WIDTH))
        # In tokens, over which an answer's need for its neighbours falls by e.
        self.reach = self.add_weight((1,), "ones", trainable=False, name="reach")
        self.least_need = self.add_weight(
            (1,), "zeros", trainable=False, name="least_need"
        )

    def guess(self, x: Tensor, roles: Tensor) -> Tensor:
        """Logits for the answer's position, where 0 is "no answer"."""
        real, fixed = (
            ops.cast(is_so, "float32")[..., None]
            for is_so in (roles > PADDING, ops.equal(roles, FIXED))
        )
        h = ops.reshape(self.narrow(x), (*ops.shape(roles), _WIDTH)) * real
        for convolution in self.convolutions:
            h = (h + ops.relu(convolution(h))) * real
        null = self.null(ops.sum(h * fixed, axis=1) / ops.sum(fixed, axis=1))
        tokens = self.token(h)[..., 0]
        context = ops.where(ops.equal(roles, CONTEXT), tokens, MASKED)
        return ops.concatenate([tokens[:, :1] + null, context[:, 1:]], axis=1)

    def need(self, x: Tensor, roles: Tensor, positions: Tensor) -> Tensor:
        """For each token, the chance of an answer, weighted by how near it lies."""
        chances = ops.softmax(self.guess(x, roles))[:, 1:, None]
        gaps = ops.abs(positions[:, :, None] - positions[:, None, 1:])
        return ops.matmul(ops.exp(ops.cast(gaps, "float32") / -self.reach), chances)[
            ..., 0
        ]

    def call(
        self, x: Tensor, roles: Tensor, positions: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The same three for the tokens that stay, in their order."""
        length, is_context = ops.shape(roles)[1], ops.equal(roles, CONTEXT)
        others = ops.cast(roles, "float32") * 3 - 1  # padding is last, fixed first
        rank = ops.where(is_context, self.need(x, roles, positions), others)
        wanted = ops.sum(ops.cast(rank >= self.least_need, "int32"), axis=1)
        counts = (wanted // _STEP + 1) * _STEP
        width = ops.minimum(ops.max(counts), length)
        # A row keeps its own count whatever its neighbours keep; the rest is padding.
        own = ops.arange(width, dtype="int32")[None] < counts[:, None]
        best = ops.where(own, ops.top_k(rank, width)[1], length - 1)
        columns = -ops.top_k(-best, width)[0]
        roles, positions = (
            _take_flat(ops.reshape(values, (-1,)), columns, length)
            for values in (roles, positions)
        )
        x = ops.reshape(_take_flat(x, columns, length), (-1, x.shape[-1]))
        return x, ops.where(own, roles, PADDING), positions

"""The Transformer block (Vaswani et al., 2017).

States are flat, [batch * length, width], because TensorFlow fuses a product with its
bias only for matrices. `key_bias` is [batch, 1, 1, length] and masks the padding.
"""

from functools import partial
from typing import Any

import keras
from keras import ops

from albert_qa.config import EncoderConfig
from albert_qa.layers.tensors import Shape, Tensor

_ACTIVATIONS = {
    "gelu_tanh": partial(ops.gelu, approximate=True),
    "gelu_erf": partial(ops.gelu, approximate=False),
    "relu": ops.relu,
}


def dense(config: EncoderConfig, units: int, name: str, dtype: Any) -> keras.Layer:
    initializer = keras.initializers.RandomNormal(stddev=config.initializer_range)
    return keras.layers.Dense(
        units, kernel_initializer=initializer, dtype=dtype, name=name
    )


class MultiHeadAttention(keras.layers.Layer):
    """Scaled dot-product attention of each token over its own window."""

    def __init__(self, config: EncoderConfig, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.heads, self.width = config.num_attention_heads, config.hidden_size
        self.query, self.key, self.value, self.merge = (
            dense(config, self.width, name, self.dtype_policy)
            for name in ("query", "key", "value", "output")
        )
        self.dropout = keras.layers.Dropout(
            config.attention_probs_dropout_prob, dtype=self.dtype_policy
        )

    def build(self, x_shape: Shape) -> None:
        for layer in (self.query, self.key, self.value, self.merge):
            layer.build(x_shape)

    def call(self, x: Tensor, key_bias: Tensor, training: bool = False) -> Tensor:
        batch, _, _, length = ops.shape(key_bias)
        size = self.width // self.heads
        query, key, value = (  # each [batch, heads, length, size]
            ops.transpose(
                ops.reshape(layer(x), (batch, length, self.heads, size)), (0, 2, 1, 3)
            )
            for layer in (self.query, self.key, self.value)
        )
        scores = ops.matmul(query, ops.transpose(key, (0, 1, 3, 2)))
        weights = ops.softmax(scores * size**-0.5 + key_bias)
        mixed = ops.matmul(self.dropout(weights, training=training), value)
        mixed = ops.transpose(mixed, (0, 2, 1, 3))
        return self.merge(ops.reshape(mixed, (-1, self.width)))


class TransformerBlock(keras.layers.Layer):
    """Attention, then a feed-forward network, each added on and normalised."""

    def __init__(self, config: EncoderConfig, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        dtype = self.dtype_policy
        self.activation = _ACTIVATIONS[config.hidden_act]
        self.attention = MultiHeadAttention(config, dtype=dtype, name="attention")
        self.expand = dense(config, config.intermediate_size, "expand", dtype)
        self.project = dense(config, config.hidden_size, "project", dtype)
        self.attention_norm, self.output_norm = (
            keras.layers.LayerNormalization(
                epsilon=config.layer_norm_eps, dtype=dtype, name=name
            )
            for name in ("attention_norm", "output_norm")
        )
        self.dropout = keras.layers.Dropout(config.hidden_dropout_prob, dtype=dtype)

    def build(self, x_shape: Shape) -> None:
        for layer in (
            self.attention,
            self.attention_norm,
            self.expand,
            self.output_norm,
        ):
            layer.build(x_shape)
        self.project.build((None, self.expand.units))

    def call(self, x: Tensor, key_bias: Tensor, training: bool = False) -> Tensor:
        attended = self.attention(x, key_bias, training=training)
        x = self.attention_norm(x + self.dropout(attended, training=training))
        transformed = self.project(self.activation(self.expand(x)))
        return self.output_norm(x + self.dropout(transformed, training=training))

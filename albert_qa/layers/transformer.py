"""The Transformer block (Vaswani et al., 2017).

States are flat, [batch * length, width], because TensorFlow fuses a product with its
bias only for matrices. `key_bias` is [batch, 1, 1, length] and masks the padding.
"""

from functools import partial
from typing import Any

import keras
from keras import ops

from albert_qa.config import EncoderConfig, T5Config
from albert_qa.layers.norm import LayerNorm
from albert_qa.layers.tensors import Shape, Tensor


def _gelu_erf(x: Tensor) -> Tensor:
    """TensorFlow's own is written with erfc, which OpenVINO does not fuse."""
    return x * 0.5 * (ops.erf(x / 2**0.5) + 1.0)


ACTIVATIONS = {
    "gelu_tanh": partial(ops.gelu, approximate=True),
    "gelu_erf": _gelu_erf,
    "relu": ops.relu,
}


def dense(
    config: EncoderConfig | T5Config, units: int, name: str, dtype: Any
) -> keras.Layer:
    return keras.layers.Dense(
        units,
        use_bias=not isinstance(config, T5Config),
        kernel_initializer=keras.initializers.RandomNormal(
            stddev=config.initializer_range
        ),
        dtype=dtype,
        name=name,
    )


class MultiHeadAttention(keras.layers.Layer):
    """Dot-product attention. T5's has no biases, and does not scale its scores."""

    def __init__(self, config: EncoderConfig | T5Config, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        dtype, self.scaled = self.dtype_policy, not isinstance(config, T5Config)
        self.heads, self.size = config.num_attention_heads, config.attention_head_size
        self.query, self.key, self.value = (
            dense(config, self.heads * self.size, name, dtype)
            for name in ("query", "key", "value")
        )
        self.merge = dense(config, config.hidden_size, "output", dtype)
        self.dropout = keras.layers.Dropout(
            config.attention_probs_dropout_prob, dtype=dtype
        )

    def build(self, x_shape: Shape) -> None:
        for layer in (self.query, self.key, self.value):
            layer.build(x_shape)
        self.merge.build((None, self.heads * self.size))

    def call(self, x: Tensor, key_bias: Tensor, training: bool = False) -> Tensor:
        """Of each token over its own window."""
        own = self.keys_and_values(x, ops.shape(key_bias)[0])
        return self.attend(x, own, key_bias, training)

    def keys_and_values(self, x: Tensor, batch: Tensor) -> tuple[Tensor, Tensor]:
        return self._split(self.key(x), batch), self._split(self.value(x), batch)

    def attend(
        self, x: Tensor, seen: tuple[Tensor, Tensor], bias: Tensor, training: bool
    ) -> Tensor:
        key, value = seen
        query = self._split(self.query(x), ops.shape(key)[0])
        scores = ops.matmul(query, ops.transpose(key, (0, 1, 3, 2)))
        weights = ops.softmax(
            (scores * self.size**-0.5 if self.scaled else scores) + bias
        )
        mixed = ops.matmul(self.dropout(weights, training=training), value)
        mixed = ops.transpose(mixed, (0, 2, 1, 3))
        return self.merge(ops.reshape(mixed, (-1, self.heads * self.size)))

    def _split(self, x: Tensor, batch: Tensor) -> Tensor:
        """To [batch, heads, length, size]."""
        return ops.transpose(
            ops.reshape(x, (batch, -1, self.heads, self.size)), (0, 2, 1, 3)
        )


class TransformerBlock(keras.layers.Layer):
    """Attention, then a feed-forward network, each added on and normalised."""

    def __init__(self, config: EncoderConfig, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        dtype = self.dtype_policy
        self.activation = ACTIVATIONS[config.hidden_act]
        self.attention = MultiHeadAttention(config, dtype=dtype, name="attention")
        self.expand = dense(config, config.intermediate_size, "expand", dtype)
        self.project = dense(config, config.hidden_size, "project", dtype)
        self.attention_norm, self.output_norm = (
            LayerNorm(config.layer_norm_eps, dtype=dtype, name=name)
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

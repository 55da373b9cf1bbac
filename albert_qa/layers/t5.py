"""T5's layers (Raffel et al., 2020; Shazeer, 2020). States are flat, as in ALBERT."""

from typing import Any, NamedTuple, TypeAlias

import keras
import numpy as np
from keras import ops

from albert_qa.config import T5Config
from albert_qa.layers.norm import RMSNorm
from albert_qa.layers.tensors import Shape, Tensor, look_up
from albert_qa.layers.transformer import ACTIVATIONS, MultiHeadAttention, dense

KeysAndValues: TypeAlias = tuple[Tensor, Tensor]  # each [batch, heads, length, size]


class Memory(NamedTuple):
    """What one decoder block sees of the encoder."""

    keys_and_values: KeysAndValues
    bias: Tensor


class SharedEmbedding(keras.layers.Layer):
    """Ids to vectors or, in `reverse`, vectors to a score for each id."""

    def __init__(self, config: T5Config, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.shape = (config.vocab_size, config.hidden_size)

    def build(self, _: Shape) -> None:
        initializer = keras.initializers.RandomNormal(stddev=1.0)
        self.table = self.add_weight(
            self.shape, initializer, autocast=False, name="table"
        )

    def call(self, x: Tensor, reverse: bool = False, training: bool = False) -> Tensor:
        if reverse:
            return ops.matmul(x, ops.transpose(ops.cast(self.table, x.dtype)))
        return ops.cast(look_up(self.table, x, training), self.compute_dtype)


class RelativePositions(keras.layers.Layer):
    """A learned bias for each head and each bucket of distances."""

    def __init__(self, config: T5Config, two_sided: bool, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.shape = (config.position_buckets, config.num_attention_heads)
        self.reach = config.position_reach
        offsets = np.arange(-self.reach, self.reach + 1)  # the key's less the query's
        count = config.position_buckets // (1 + two_sided)
        distance = np.abs(offsets) if two_sided else np.maximum(-offsets, 0)
        exact = count // 2  # farther buckets grow in proportion
        share = np.log(np.maximum(distance, 1) / exact) / np.log(self.reach / exact)
        far = np.minimum(
            exact + (share * (count - exact) + 1e-9).astype(int), count - 1
        )
        side = count * (offsets > 0) * two_sided
        self.buckets = (side + np.where(distance < exact, distance, far)).tolist()

    def build(self, _: Shape) -> None:
        self.table = self.add_weight(self.shape, "zeros", name="table")

    def call(self, offsets: Tensor, training: bool = False) -> Tensor:
        """[queries, keys] in, [1, heads, queries, keys] out."""
        by_offset = look_up(self.table, ops.array(self.buckets, "int32"), training)
        index = ops.clip(offsets, -self.reach, self.reach) + self.reach
        return ops.expand_dims(ops.take(ops.transpose(by_offset), index, axis=1), 0)


class T5Block(keras.layers.Layer):
    """Each sublayer reads the normalised states, and adds to the plain ones."""

    def __init__(self, config: T5Config, is_decoder: bool, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        dtype, self.config = self.dtype_policy, config

        def norm(name: str) -> RMSNorm:
            return RMSNorm(config.layer_norm_eps, dtype=dtype, name=name)

        self.attention = MultiHeadAttention(config, dtype=dtype, name="attention")
        self.attention_norm, self.output_norm = (
            norm("attention_norm"),
            norm("output_norm"),
        )
        # One position needs no transpose, which OpenVINO would apply to all the past.
        self._one_position = (-1, self.attention.heads, 1, self.attention.size)
        if is_decoder:
            self.cross = MultiHeadAttention(config, dtype=dtype, name="cross")
            self.cross_norm = norm("cross_norm")
        self.expand = dense(config, config.intermediate_size, "expand", dtype)
        if config.gated:
            self.linear = dense(config, config.intermediate_size, "linear", dtype)
        self.project = dense(config, config.hidden_size, "project", dtype)
        self.dropout = keras.layers.Dropout(config.hidden_dropout_prob, dtype=dtype)

    def build(self, x_shape: Shape) -> None:
        self.project.build((None, self.config.intermediate_size))
        for layer in self._flatten_layers(include_self=False, recursive=False):
            if not layer.built:
                layer.build(x_shape)

    def run(
        self,
        x: Tensor,
        rows: Tensor,
        bias: Tensor,
        memory: Memory | None,
        past: KeysAndValues | None,
        training: bool,
    ) -> tuple[Tensor, KeysAndValues]:
        """The new states, and the keys and values of all positions so far."""
        normal = self.attention_norm(x)
        if past:
            keys, values = (
                ops.concatenate(
                    [old, ops.reshape(layer(normal), self._one_position)], 2
                )
                for old, layer in zip(
                    past, (self.attention.key, self.attention.value), strict=True
                )
            )
            own = keys, values
        else:
            own = self.attention.keys_and_values(normal, rows)
        attended = self.attention.attend(normal, own, bias, training)
        x = x + self.dropout(attended, training=training)
        if memory:
            attended = self.cross.attend(self.cross_norm(x), *memory, training)
            x = x + self.dropout(attended, training=training)
        normal = self.output_norm(x)
        wide = ACTIVATIONS[self.config.hidden_act](self.expand(normal))
        if self.config.gated:
            wide = wide * self.linear(normal)
        narrow = self.project(self.dropout(wide, training=training))
        return x + self.dropout(narrow, training=training), own

"""Token vectors from spelling (Kim, 2014)."""

from typing import Any

import keras
from keras import ops

from albert_qa.layers.tensors import Shape, Tensor, look_up, serializable

_FILTER_WIDTH = 5


@serializable
class CharacterCNN(keras.layers.Layer):
    """From character ids, [batch, length, characters], to [batch, length, filters]."""

    def __init__(
        self,
        alphabet_size: int,
        width: int = 64,
        filters: int = 100,
        dropout: float = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.alphabet_size, self.width, self.filters = alphabet_size, width, filters
        self.dropout = keras.layers.Dropout(dropout, dtype=self.dtype_policy)

    def build(self, ids_shape: Shape) -> None:
        self.table = self.add_weight(
            shape=(self.alphabet_size, self.width),
            initializer=keras.initializers.RandomNormal(stddev=0.3),
            name="table",
        )
        self.kernel = self.add_weight(
            shape=(_FILTER_WIDTH, self.width, self.filters), name="kernel"
        )
        self.bias = self.add_weight(
            shape=(self.filters,), initializer="zeros", name="bias"
        )

    def call(self, ids: Tensor, training: bool = False) -> Tensor:
        batch, length, characters = ops.shape(ids)
        x = look_up(self.table, ops.reshape(ids, (-1, characters)), training)
        x = ops.conv(self.dropout(x, training=training), self.kernel) + self.bias
        return ops.reshape(ops.relu(ops.max(x, axis=1)), (batch, length, self.filters))

    def compute_output_shape(self, ids_shape: Shape) -> Shape:
        return (*ids_shape[:-1], self.filters)

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "alphabet_size": self.alphabet_size,
            "width": self.width,
            "filters": self.filters,
            "dropout": self.dropout.rate,
        }

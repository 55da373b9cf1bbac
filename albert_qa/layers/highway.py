"""Highway networks (Srivastava et al., 2015)."""

from typing import Any

import keras
from keras import ops

from albert_qa.layers.tensors import Shape, Tensor, serializable


@serializable
class Highway(keras.layers.Layer):
    """Mixes each vector with a transform of it, as much as a learned gate says."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.supports_masking = True

    def build(self, x_shape: Any) -> None:
        width = x_shape[-1]
        self.kernel = self.add_weight(shape=(width, 2 * width), name="kernel")
        self.bias = self.add_weight(
            shape=(2 * width,), initializer="zeros", name="bias"
        )

    def call(self, x: Tensor) -> Tensor:
        gate, update = ops.split(ops.matmul(x, self.kernel) + self.bias, 2, axis=-1)
        return x + ops.sigmoid(gate) * (ops.relu(update) - x)

    def compute_output_shape(self, x_shape: Shape) -> Shape:
        return x_shape

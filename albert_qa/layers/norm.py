"""Layer normalisation (Ba et al., 2016)."""

from typing import Any

import keras
from keras import ops

from albert_qa.layers.tensors import Shape, Tensor


class LayerNorm(keras.layers.Layer):
    """In the one form that OpenVINO fuses, down to the axis being a tuple."""

    def __init__(self, epsilon: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.epsilon = epsilon

    def build(self, x_shape: Shape) -> None:
        self.gamma, self.beta = (
            self.add_weight(x_shape[-1:], start, autocast=False, name=name)
            for name, start in (("gamma", "ones"), ("beta", "zeros"))
        )

    def call(self, x: Tensor) -> Tensor:
        x = ops.cast(x, "float32")
        centred = x - ops.mean(x, axis=(-1,), keepdims=True)
        variance = ops.mean(ops.square(centred), axis=(-1,), keepdims=True)
        normal = centred / ops.sqrt(variance + self.epsilon)
        return ops.cast(normal * self.gamma + self.beta, self.compute_dtype)


class RMSNorm(keras.layers.Layer):
    """T5's: without centring and without a bias."""

    def __init__(self, epsilon: float, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.epsilon = epsilon

    def build(self, x_shape: Shape) -> None:
        self.gamma = self.add_weight(x_shape[-1:], "ones", autocast=False, name="gamma")

    def call(self, x: Tensor) -> Tensor:
        x = ops.cast(x, "float32")
        mean_square = ops.mean(ops.square(x), axis=-1, keepdims=True)
        normal = x * ops.rsqrt(mean_square + self.epsilon)
        return ops.cast(normal * self.gamma, self.compute_dtype)

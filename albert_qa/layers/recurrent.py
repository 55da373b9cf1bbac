"""Bidirectional recurrent layers. `mask` is true on real tokens, [batch, length]."""

from typing import Any

import keras
from keras import ops

from albert_qa.layers.tensors import Shape, Tensor, serializable

_CELLS = {"lstm": keras.layers.LSTM, "gru": keras.layers.GRU}


@serializable
class BiRNN(keras.layers.Layer):
    """A stack of BiLSTM or BiGRU layers, with dropout after each.

    The paper's encoder is one layer deep and its decoder two. The output is
    `2 * units` wide.
    """

    def __init__(
        self,
        cell: str = "lstm",
        units: int = 200,
        depth: int = 1,
        dropout: float = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if cell not in _CELLS:
            raise ValueError(f"Expected the cell 'lstm' or 'gru', got {cell!r}.")
        self.cell, self.units = cell, units
        self.supports_masking = True
        dtype = self.dtype_policy
        self.stack = [
            keras.layers.Bidirectional(
                _CELLS[cell](units, return_sequences=True, dtype=dtype, name=cell),
                dtype=dtype,
                name=f"layer_{index}",
            )
            for index in range(depth)
        ]
        self.dropout = keras.layers.Dropout(dropout, dtype=dtype)
        # These do use the mask, but Keras 3.16 marks them otherwise and then warns.
        for both in self.stack:
            for layer in (both, both.forward_layer, both.backward_layer):
                layer.supports_masking = True

    def build(self, x_shape: Shape) -> None:
        for layer in self.stack:
            layer.build(x_shape)
            x_shape = self.compute_output_shape(x_shape)

    def call(
        self, x: Tensor, mask: Tensor | None = None, training: bool = False
    ) -> Tensor:
        for layer in self.stack:
            x = self.dropout(layer(x, mask=mask), training=training)
        return x

    def compute_output_shape(self, x_shape: Shape) -> Shape:
        return (*x_shape[:-1], 2 * self.units)

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "cell": self.cell,
            "units": self.units,
            "depth": len(self.stack),
            "dropout": self.dropout.rate,
        }


@serializable
class BiDAFOutput(keras.layers.Layer):
    """Start logits from [G, M], and end logits from G and one more pass over M.

    G is the attended sequence and M its decoding (Seo et al., 2017).
    """

    def __init__(
        self, cell: str = "lstm", units: int = 200, dropout: float = 0.0, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.supports_masking = True
        self.rnn = BiRNN(cell, units, 1, dropout, dtype=self.dtype_policy, name="rnn")

    def build(self, g_shape: Any, m_shape: Any) -> None:
        self.rnn.build(m_shape)
        widths = {"start": m_shape[-1], "end": 2 * self.rnn.units}
        self.start, self.end = (
            self.add_weight(shape=(g_shape[-1] + width, 1), name=name)
            for name, width in widths.items()
        )

    def call(
        self, g: Tensor, m: Tensor, real: Tensor | None = None, training: bool = False
    ) -> tuple[Tensor, Tensor]:
        n = self.rnn(m, mask=real, training=training)
        start = ops.matmul(ops.concatenate([g, m], axis=-1), self.start)
        end = ops.matmul(ops.concatenate([g, n], axis=-1), self.end)
        return start[..., 0], end[..., 0]

    def compute_output_shape(self, g_shape: Shape) -> tuple[Shape, Shape]:
        return g_shape[:-1], g_shape[:-1]

    def get_config(self) -> dict[str, Any]:
        own = self.rnn.get_config()
        shared = {key: own[key] for key in ("cell", "units", "dropout")}
        return {**super().get_config(), **shared}

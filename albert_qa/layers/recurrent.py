"""Bidirectional recurrent layers. `mask` is true on real tokens, [batch, length]."""

from typing import Any

import keras
from keras import ops

from albert_qa.layers.tensors import Shape, Tensor, serializable

_CELLS = {"lstm": keras.layers.LSTM, "gru": keras.layers.GRU}


class _Recurrence(keras.layers.Layer):
    """A Keras cell's step, on an input that is already multiplied by its kernel."""

    def __init__(self, cell: Any) -> None:
        super().__init__(dtype=cell.dtype_policy)
        self.cell, self.state_size, self.output_size = cell, cell.state_size, cell.units

    def call(self, given: Tensor, states: list[Tensor]) -> tuple[Tensor, list[Tensor]]:
        recalled = ops.matmul(states[0], self.cell.recurrent_kernel)
        if isinstance(self.cell, keras.layers.LSTMCell):
            enter, forget, news, show = ops.split(given + recalled, 4, axis=-1)
            memory = ops.sigmoid(forget) * states[1]
            memory += ops.sigmoid(enter) * ops.tanh(news)
            state = ops.sigmoid(show) * ops.tanh(memory)
            return state, [state, memory]
        keep, reset, news = ops.split(given, 3, axis=-1)
        old = ops.split(recalled + self.cell.bias[1], 3, axis=-1)
        news = ops.tanh(news + ops.sigmoid(reset + old[1]) * old[2])
        state = news + ops.sigmoid(keep + old[0]) * (states[0] - news)
        return state, [state]


def _one_way(layer: Any, x: Tensor, mask: Tensor | None) -> Tensor:
    """What Keras's layer computes, in up to half the time. It would multiply the input
    at each position in turn, and a CPU is slow at such small products."""
    cell = layer.cell
    bias = cell.bias if isinstance(cell, keras.layers.LSTMCell) else cell.bias[0]
    loop = keras.layers.RNN(
        _Recurrence(cell),
        return_sequences=True,
        go_backwards=layer.go_backwards,
        zero_output_for_mask=True,
        dtype=cell.dtype_policy,
    )
    loop.supports_masking = True  # it does, but Keras 3.16 says otherwise and warns
    states = loop(ops.matmul(x, cell.kernel) + bias, mask=mask)
    return ops.flip(states, 1) if layer.go_backwards else states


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

    def build(self, x_shape: Shape) -> None:
        for layer in self.stack:
            layer.build(x_shape)
            x_shape = self.compute_output_shape(x_shape)

    def call(
        self, x: Tensor, mask: Tensor | None = None, training: bool = False
    ) -> Tensor:
        for both in self.stack:
            ways = [
                _one_way(w, x, mask) for w in (both.forward_layer, both.backward_layer)
            ]
            x = self.dropout(ops.concatenate(ways, axis=-1), training=training)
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

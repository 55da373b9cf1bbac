"""T5.1.0, T5.1.1 and mT5. As in bert4keras, id 0 is padding and there is no mask."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from albert_qa.config import T5Config
from albert_qa.layers.norm import RMSNorm
from albert_qa.layers.t5 import (
    KeysAndValues,
    Memory,
    RelativePositions,
    SharedEmbedding,
    T5Block,
)
from albert_qa.layers.tensors import MASKED, Shape, Tensor
from albert_qa.layers.transformer import dense
from albert_qa.models.precision import policy_for
from albert_qa.models.variables import assign_arrays, named_variables
from albert_qa.weights.checkpoint import Checkpoint


class _Stack(keras.layers.Layer):
    def __init__(self, config: T5Config, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        dtype, self.config = self.dtype_policy, config
        is_decoder = isinstance(self, T5Decoder)
        depth = config.num_decoder_layers if is_decoder else config.num_hidden_layers
        self.positions = RelativePositions(
            config, not is_decoder, dtype=dtype, name="positions"
        )
        self.blocks = [
            T5Block(config, is_decoder, dtype=dtype, name=f"block_{index}")
            for index in range(depth)
        ]
        self.norm = RMSNorm(config.layer_norm_eps, dtype=dtype, name="norm")
        self.dropout = keras.layers.Dropout(config.hidden_dropout_prob, dtype=dtype)

    def build(self, x_shape: Shape) -> None:
        layers: list[keras.Layer] = [self.positions, *self.blocks, self.norm]
        for layer in layers:
            layer.build((None, self.config.hidden_size))

    def compute_output_shape(self, x_shape: Shape) -> Shape:
        return x_shape

    def run(
        self,
        x: Tensor,
        bias: Tensor,
        memories: Sequence[Memory] = (),
        pasts: Sequence[KeysAndValues] = (),
        training: bool = False,
    ) -> tuple[Tensor, list[KeysAndValues]]:
        shape, presents = ops.shape(x), []
        x = self.dropout(
            ops.reshape(x, (-1, self.config.hidden_size)), training=training
        )
        for index, block in enumerate(self.blocks):
            memory = memories[index] if memories else None
            past = pasts[index] if pasts else None
            x, present = block.run(x, shape[0], bias, memory, past, training)
            presents.append(present)
        return ops.reshape(
            self.dropout(self.norm(x), training=training), shape
        ), presents

    def key_bias(self, is_real: Tensor) -> Tensor:
        bias = ops.cast(ops.logical_not(is_real), self.compute_dtype) * MASKED
        return ops.expand_dims(ops.expand_dims(bias, 1), 1)


class T5Encoder(_Stack):
    """The states of padding are zero, which is how the decoder knows them."""

    def call(self, x: Tensor, input_ids: Tensor, training: bool = False) -> Tensor:
        places, is_real = ops.arange(ops.shape(x)[1]), input_ids > 0
        bias = self.positions(places - places[:, None], training=training)
        states, _ = self.run(x, bias + self.key_bias(is_real), training=training)
        return states * ops.cast(ops.expand_dims(is_real, -1), states.dtype)


class T5Decoder(_Stack):
    def call(self, x: Tensor, encoded: Tensor, training: bool = False) -> Tensor:
        padding = self.key_bias(ops.any(ops.not_equal(encoded, 0), axis=-1))
        return self.decode(x, self.memories(encoded), padding, training=training)[0]

    def memories(self, encoded: Tensor) -> list[KeysAndValues]:
        flat = ops.reshape(encoded, (-1, self.config.hidden_size))
        rows = ops.shape(encoded)[0]
        return [block.cross.keys_and_values(flat, rows) for block in self.blocks]

    def decode(
        self,
        x: Tensor,
        memories: Sequence[KeysAndValues],
        padding: Tensor,
        pasts: Sequence[KeysAndValues] = (),
        training: bool = False,
    ) -> tuple[Tensor, list[KeysAndValues]]:
        """With `pasts`, `x` is one position, and several rows may share a memory."""
        done = ops.shape(pasts[0][0])[2] if pasts else 0
        keys = ops.arange(done + ops.shape(x)[1])
        queries = ops.expand_dims(keys[done:], 1)
        bias = self.positions(keys - queries, training=training)
        if not pasts:
            bias += ops.cast(keys > queries, self.compute_dtype) * MASKED
        if self.config.cross_position_bias:
            offsets = ops.arange(ops.shape(padding)[3]) - queries
            padding = padding + self.positions(offsets, training=training)
        seen = [Memory(memory, padding) for memory in memories]
        x, presents = self.run(x, bias, seen, pasts, training)
        if self.config.scale_outputs:
            x = x * self.config.hidden_size**-0.5
        return x, presents


class T5:
    """Three Keras models on the same weights.

    `encoder(input_ids)` gives states, `decoder([states, decoder_input_ids])` float32
    logits, and `model([input_ids, decoder_input_ids])` does both.
    """

    def __init__(
        self, checkpoint: Checkpoint, dtype: str, name: str | None = None
    ) -> None:
        config, policy = checkpoint.encoder, policy_for(dtype)
        assert isinstance(config, T5Config)
        self.config = config
        self._embed = SharedEmbedding(config, dtype=policy, name="shared")
        self._encoder = T5Encoder(config, dtype=policy, name="encoder")
        self._decoder = T5Decoder(config, dtype=policy, name="decoder")
        self._logits = dense(config, config.vocab_size, "logits", policy)

        source = keras.Input((None,), dtype="int32", name="input_ids")
        target = keras.Input((None,), dtype="int32", name="decoder_input_ids")
        states = keras.Input((None, config.hidden_size), name="encoder_states")

        def logits(encoded: Tensor) -> Tensor:
            return self._scores(self._decoder(self._embed(target), encoded))

        encoded = self._encoder(self._embed(source), source)
        self.encoder = keras.Model(source, encoded, name="t5_encoder")
        self.decoder = keras.Model([states, target], logits(states), name="t5_decoder")
        self.model = keras.Model([source, target], logits(encoded), name=name or "t5")
        if not checkpoint.untrained:
            assign_arrays(named_variables(self.model), checkpoint.arrays)

    def start(self, input_ids: Tensor) -> dict[str, Tensor]:
        """What `step` needs: the encoder's keys and values, and an empty past."""
        state = {"memory_padding": self._decoder.key_bias(input_ids > 0)}
        for index, pair in enumerate(self._decoder.memories(self.encoder(input_ids))):
            for name, tensor in zip(("keys", "values"), pair, strict=True):
                state[f"memory_{name}_{index}"] = tensor
                state[f"past_{name}_{index}"] = tensor[:, :, :0]
        return state

    def step(
        self, tokens: Tensor, state: dict[str, Tensor]
    ) -> tuple[Tensor, dict[str, Tensor]]:
        """Log probabilities of the token after each of these, and the new past."""
        memories, pasts = (
            [
                (state[f"{kind}_keys_{index}"], state[f"{kind}_values_{index}"])
                for index in range(self.config.num_decoder_layers)
            ]
            for kind in ("memory", "past")
        )
        x = self._embed(ops.expand_dims(tokens, 1))
        x, presents = self._decoder.decode(x, memories, state["memory_padding"], pasts)
        logits = self._scores(ops.reshape(x, (-1, self.config.hidden_size)))
        past = {
            f"past_{name}_{index}": tensor
            for index, pair in enumerate(presents)
            for name, tensor in zip(("keys", "values"), pair, strict=True)
        }
        return ops.log_softmax(logits), past

    def _scores(self, x: Tensor) -> Tensor:
        scores = self._embed(x, reverse=True) if self.config.tied else self._logits(x)
        return ops.cast(scores, "float32")

"""The five heads of "Ensemble ALBERT on SQuAD 2.0", and its BiDAF baseline."""

from typing import Any

import keras
from keras import ops
from keras.layers import Dense, Dropout

from albert_qa.config import HeadConfig
from albert_qa.layers import (
    BiDAFAttention,
    BiDAFOutput,
    BiRNN,
    CharacterCNN,
    Highway,
    SelfAttention,
    WeightedAverageAttention,
)
from albert_qa.layers.tensors import Shape, Tensor, serializable
from albert_qa.models.head import Head, Masks

SPELLED_CHARACTERS = 16
_F32: dict[str, Any] = {"dtype": "float32"}  # whatever the user's global policy is

Logits = tuple[Tensor, Tensor]


def _highways(count: int) -> list[Highway]:
    return [Highway(name=f"highway_{index}", **_F32) for index in range(count)]


def _through(layers: list[Highway], x: Tensor) -> Tensor:
    for layer in layers:
        x = layer(x)
    return x


@serializable
class LinearHead(Head):
    def make_layers(self) -> None:
        small = keras.initializers.RandomNormal(stddev=0.02)
        self.span = Dense(2, kernel_initializer=small, name="span", **_F32)

    def score(self, hidden: Tensor, input_ids: Tensor, masks: Masks) -> Logits:
        if not self.span.built:
            self.span.build(hidden.shape)
        # OpenVINO would fuse a bias that came first, and round the logits to bfloat16.
        logits, bias = ops.matmul(hidden, self.span.kernel), self.span.bias
        return logits[:, :, 0] + bias[0], logits[:, :, 1] + bias[1]


@serializable
class HighwayHead(LinearHead):
    def make_layers(self) -> None:
        self.highways = _highways(3)
        super().make_layers()

    def score(self, hidden: Tensor, input_ids: Tensor, masks: Masks) -> Logits:
        return super().score(_through(self.highways, hidden), input_ids, masks)


class TokensAndCharacters(keras.layers.Layer):
    """The paper's "+char": each token's state beside its spelling, 202 wide."""

    def __init__(self, config: HeadConfig, vocab_size: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.vocab_size = vocab_size
        self.dropout = Dropout(config.dropout, **_F32)
        self.tokens = Dense(100, use_bias=False, name="tokens", **_F32)
        self.characters = CharacterCNN(
            config.alphabet_size,
            config.character_width,
            dropout=config.dropout,
            name="characters",
            **_F32,
        )
        self.token_attention = WeightedAverageAttention(name="token_attention", **_F32)
        self.character_attention = WeightedAverageAttention(
            name="character_attention", **_F32
        )
        self.highways = _highways(2)

    def build(self, hidden_shape: Shape) -> None:
        self.spelling = self.add_weight(
            shape=(self.vocab_size, SPELLED_CHARACTERS),
            initializer="zeros",
            dtype="int32",
            trainable=False,
            name="spelling",
        )
        self.tokens.build(hidden_shape)
        self.characters.build((None, None, SPELLED_CHARACTERS))
        for attention in (self.token_attention, self.character_attention):
            attention.build((None, None, 100))
        for highway in self.highways:
            highway.build(self.compute_output_shape(hidden_shape))

    def call(self, hidden: Tensor, input_ids: Tensor, real: Tensor) -> Tensor:
        tokens = self.tokens(self.dropout(hidden))
        characters = self.characters(ops.take(self.spelling, input_ids, axis=0))
        streams = [
            self.token_attention(tokens, mask=real),
            self.character_attention(characters, mask=real),
        ]
        return _through(self.highways, ops.concatenate(streams, axis=-1))

    def compute_output_shape(self, hidden_shape: Shape) -> Shape:
        return (*hidden_shape[:2], 202)


class RecurrentHead(Head):
    """Embed, encode, attend, decode, BiDAF-out. Subclasses choose the parts."""

    cell = "lstm"
    units = 200

    def make_layers(self) -> None:
        rnn: dict[str, Any] = {
            "cell": self.cell,
            "units": self.units,
            "dropout": self.config.dropout,
        }
        self.make_embedding()
        self.encode = BiRNN(depth=1, name="encode", **rnn, **_F32)
        self.make_attention()
        self.decode = BiRNN(depth=2, name="decode", **rnn, **_F32)
        self.span = BiDAFOutput(name="span", **rnn, **_F32)

    def score(self, hidden: Tensor, input_ids: Tensor, masks: Masks) -> Logits:
        h = self.encode(self.embed(hidden, input_ids, masks), mask=masks.real)
        g = self.attend(h, masks)
        m = self.decode(g, mask=masks.real)
        start, end = self.span(g, m, masks.real)
        return start, end

    def make_embedding(self) -> None:
        self.embedding = TokensAndCharacters(
            self.config, self.vocab_size, name="embedding", **_F32
        )

    def embed(self, hidden: Tensor, input_ids: Tensor, masks: Masks) -> Tensor:
        return self.embedding(hidden, input_ids, masks.real)

    def make_attention(self) -> None:
        self.attention = BiDAFAttention(name="attention", **_F32)

    def attend(self, h: Tensor, masks: Masks) -> Tensor:
        return self.attention(h, masks.question, masks.answer)


@serializable
class LstmAttentionHead(RecurrentHead):
    """+char, LSTM encoder, attention, LSTM decoder, BiDAF-out."""


@serializable
class GruHighwayHead(RecurrentHead):
    """+char, GRU encoder, two highway layers, GRU decoder, BiDAF-out."""

    cell = "gru"

    def make_attention(self) -> None:
        self.highways = _highways(2)

    def attend(self, h: Tensor, masks: Masks) -> Tensor:
        return _through(self.highways, h)


@serializable
class GruSelfAttentionHead(RecurrentHead):
    """+char, GRU encoder, attention, self-attention, GRU decoder, BiDAF-out."""

    cell = "gru"

    def make_attention(self) -> None:
        super().make_attention()
        self.self_attention = SelfAttention(
            2 * self.units, self.config.causal, name="self_attention", **_F32
        )

    def attend(self, h: Tensor, masks: Masks) -> Tensor:
        return self.self_attention(super().attend(h, masks), masks.answer)


@serializable
class BidafHead(RecurrentHead):
    """Word vectors, two highway layers, and then a narrower `lstm_attention`."""

    units = 100

    def make_embedding(self) -> None:
        self.dropout = Dropout(self.config.dropout, **_F32)
        self.words = Dense(self.units, use_bias=False, name="words", **_F32)
        self.highways = _highways(2)

    def embed(self, hidden: Tensor, input_ids: Tensor, masks: Masks) -> Tensor:
        return _through(self.highways, self.words(self.dropout(hidden)))


HEADS: dict[str, type[Head]] = {
    "linear": LinearHead,
    "highway": HighwayHead,
    "lstm_attention": LstmAttentionHead,
    "gru_highway": GruHighwayHead,
    "gru_self_attention": GruSelfAttentionHead,
    "bidaf": BidafHead,
}

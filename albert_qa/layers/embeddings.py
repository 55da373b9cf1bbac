"""The encoder's input layer."""

from typing import Any

import keras
from keras import ops

from albert_qa.config import EncoderConfig
from albert_qa.layers.norm import LayerNorm
from albert_qa.layers.tensors import Shape, Tensor, look_up


class Embeddings(keras.layers.Layer):
    """The normalised sum of word, token type and position vectors."""

    def __init__(self, config: EncoderConfig, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.config = config
        self.norm = LayerNorm(
            config.layer_norm_eps, dtype=self.dtype_policy, name="norm"
        )
        self.dropout = keras.layers.Dropout(
            config.hidden_dropout_prob, dtype=self.dtype_policy
        )

    def build(self, input_ids_shape: Shape) -> None:
        config = self.config

        def table(name: str, rows: int) -> keras.Variable:
            return self.add_weight(
                shape=(rows, config.embedding_size),
                initializer=keras.initializers.RandomNormal(
                    stddev=config.initializer_range
                ),
                name=name,
            )

        self.word = table("word", config.vocab_size)
        self.token_type = table("token_type", config.type_vocab_size)
        self.position = table("position", config.max_position_embeddings)
        self.norm.build((None, None, config.embedding_size))

    def call(
        self, input_ids: Tensor, token_type_ids: Tensor, training: bool = False
    ) -> Tensor:
        if self.config.architecture == "roberta":
            token_type_ids = ops.zeros_like(token_type_ids)
        positions = ops.arange(ops.shape(input_ids)[1]) + self.config.first_position
        x = (
            look_up(self.word, input_ids, training)
            + look_up(self.token_type, token_type_ids, training)
            + look_up(self.position, positions, training)
        )
        return self.dropout(self.norm(x), training=training)

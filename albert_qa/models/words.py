"""What the `bidaf` baseline has in place of an encoder."""

from dataclasses import asdict
from typing import Any

import keras

from albert_qa.config import WordsConfig
from albert_qa.layers.tensors import Shape, Tensor, look_up, serializable


@serializable
class WordVectors(keras.layers.Layer):
    def __init__(self, config: WordsConfig, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.config = config

    def build(self, input_ids_shape: Shape) -> None:
        self.table = self.add_weight(
            shape=(self.config.vocab_size, self.config.embedding_size),
            initializer=keras.initializers.RandomNormal(stddev=0.3),
            trainable=not self.config.frozen,
            name="table",
        )

    def call(self, input_ids: Tensor, training: bool = False) -> Tensor:
        return look_up(self.table, input_ids, training and not self.config.frozen)

    def compute_output_shape(self, input_ids_shape: Shape) -> Shape:
        return (*input_ids_shape, self.config.embedding_size)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "config": asdict(self.config)}

    @classmethod
    def from_config(cls, values: dict[str, Any]) -> "WordVectors":
        return cls(**{**values, "config": WordsConfig(**values["config"])})

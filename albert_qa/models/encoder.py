"""ALBERT (Lan et al., 2020), BERT and RoBERTa."""

from dataclasses import asdict
from typing import Any

import keras
from keras import ops

from albert_qa.config import EncoderConfig
from albert_qa.layers.embeddings import Embeddings
from albert_qa.layers.tensors import MASKED, Shape, Tensor, serializable
from albert_qa.layers.transformer import TransformerBlock, dense


@serializable
class Encoder(keras.layers.Layer):
    """Token ids in, hidden states out, [batch, length, hidden_size]."""

    def __init__(self, config: EncoderConfig, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.config = config
        self.embeddings = Embeddings(config, dtype="float32", name="embeddings")
        if config.embedding_mapping:
            self.mapping = dense(
                config, config.hidden_size, "mapping", self.dtype_policy
            )
        self.blocks = [
            TransformerBlock(config, dtype=self.dtype_policy, name=f"block_{index}")
            for index in range(config.num_blocks)
        ]

    def build(self, input_ids_shape: Shape) -> None:
        self.embeddings.build(input_ids_shape)
        if self.config.embedding_mapping:
            self.mapping.build((None, self.config.embedding_size))
        for block in self.blocks:
            block.build((None, self.config.hidden_size))

    def call(
        self,
        input_ids: Tensor,
        token_type_ids: Tensor,
        attention_mask: Tensor,
        training: bool = False,
    ) -> Tensor:
        config = self.config
        x = self.embeddings(input_ids, token_type_ids, training=training)
        x = ops.reshape(ops.cast(x, self.compute_dtype), (-1, config.embedding_size))
        if config.embedding_mapping:
            x = self.mapping(x)
        padding = ops.cast(1 - attention_mask, self.compute_dtype)
        key_bias = ops.expand_dims(ops.expand_dims(padding * MASKED, 1), 1)
        for index in config.block_order:
            x = self.blocks[index](x, key_bias, training=training)
        return ops.reshape(x, (*ops.shape(input_ids), config.hidden_size))

    def compute_output_shape(self, input_ids_shape: Shape) -> Shape:
        return (*input_ids_shape, self.config.hidden_size)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "config": asdict(self.config)}

    @classmethod
    def from_config(cls, values: dict[str, Any]) -> "Encoder":
        return cls(**{**values, "config": EncoderConfig(**values["config"])})

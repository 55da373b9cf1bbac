"""ALBERT (Lan et al., 2020), BERT and RoBERTa."""

from dataclasses import asdict
from typing import Any

import keras
from keras import ops

from albert_qa.config import EncoderConfig
from albert_qa.layers.dropping import PADDING, TokenDropping, restored, roles_of
from albert_qa.layers.embeddings import Embeddings
from albert_qa.layers.tensors import MASKED, Shape, Tensor, serializable
from albert_qa.layers.transformer import TransformerBlock, dense


@serializable
class Encoder(keras.layers.Layer):
    """Token ids in, hidden states out, [batch, length, hidden_size].

    One that drops tokens also returns which stayed. The others' states mean nothing.
    """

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
        self.droppings = [
            TokenDropping(trainable=False, name=f"dropping_{depth}")
            for depth in config.drop_depths
        ]

    def build(self, input_ids_shape: Shape) -> None:
        self.embeddings.build(input_ids_shape)
        if self.config.embedding_mapping:
            self.mapping.build((None, self.config.embedding_size))
        layers: list[keras.Layer] = [*self.blocks, *self.droppings]
        for layer in layers:
            layer.build((None, self.config.hidden_size))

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
        roles = roles_of(token_type_ids, attention_mask)
        everywhere = positions = ops.zeros_like(roles) + ops.arange(ops.shape(roles)[1])
        droppings = dict(zip(config.drop_depths, self.droppings, strict=True))
        key_bias = self._key_bias(roles)
        for depth, index in enumerate(config.block_order):
            if depth in droppings:
                x, roles, positions = droppings[depth](x, roles, positions)
                x, key_bias = ops.cast(x, self.compute_dtype), self._key_bias(roles)
            x = self.blocks[index](x, key_bias, training=training)
        if droppings:
            return restored(x, roles, positions, everywhere)
        return ops.reshape(x, (*ops.shape(input_ids), config.hidden_size))

    def _key_bias(self, roles: Tensor) -> Tensor:
        padding = ops.cast(ops.equal(roles, PADDING), self.compute_dtype)
        return ops.expand_dims(ops.expand_dims(padding * MASKED, 1), 1)

    def compute_output_spec(self, input_ids: Tensor, *_: Any, **__: Any) -> Any:
        shape = (*input_ids.shape, self.config.hidden_size)
        states = keras.KerasTensor(shape, self.compute_dtype)
        kept = keras.KerasTensor(input_ids.shape, "bool")
        return (states, kept) if self.droppings else states

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "config": asdict(self.config)}

    @classmethod
    def from_config(cls, values: dict[str, Any]) -> "Encoder":
        return cls(**{**values, "config": EncoderConfig(**values["config"])})

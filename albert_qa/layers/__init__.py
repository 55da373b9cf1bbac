"""Keras layers, written with `keras.ops` alone so that they run on any backend."""

from albert_qa.layers.attention import (
    BiDAFAttention,
    SelfAttention,
    WeightedAverageAttention,
)
from albert_qa.layers.characters import CharacterCNN
from albert_qa.layers.dropping import TokenDropping
from albert_qa.layers.highway import Highway
from albert_qa.layers.recurrent import BiDAFOutput, BiRNN

__all__ = [
    "BiDAFAttention",
    "BiDAFOutput",
    "BiRNN",
    "CharacterCNN",
    "Highway",
    "SelfAttention",
    "TokenDropping",
    "WeightedAverageAttention",
]

"""What every head does: hidden states in, masked float32 logits out."""

from dataclasses import asdict
from typing import Any, NamedTuple

import keras
from keras import ops

from albert_qa.config import HeadConfig
from albert_qa.layers.dropping import CONTEXT, roles_of
from albert_qa.layers.tensors import MASKED, Shape, Tensor
from albert_qa.weights.checkpoint import arrays_digest


class Masks(NamedTuple):
    """Each boolean, [batch, length]."""

    real: Tensor
    question: Tensor
    answer: Tensor  # the context's tokens, and position 0, the no-answer slot


def masks_of(token_type_ids: Tensor, attention_mask: Tensor) -> Masks:
    roles, real = roles_of(token_type_ids, attention_mask), attention_mask > 0
    is_first = ops.equal(ops.arange(ops.shape(attention_mask)[1]), 0)
    return Masks(real, real & (token_type_ids < 1), (roles >= CONTEXT) | is_first)


def _below_the_kept(logits: Tensor, kept: Tensor, masks: Masks) -> Tensor:
    """A dropped token is unlikely, but an ensemble may outvote that."""
    lowest = ops.min(ops.where(kept & masks.answer, logits, -MASKED), 1, keepdims=True)
    return ops.where(kept, logits, lowest - 5)


class Head(keras.layers.Layer):
    """Subclasses make their layers in `make_layers`, and wire them in `score`."""

    def __init__(self, config: HeadConfig, vocab_size: int, **kwargs: Any) -> None:
        super().__init__(**kwargs | {"dtype": "float32"})
        self.config, self.vocab_size = config, vocab_size
        self._untrained_digest: str | None = None
        self.make_layers()

    def make_layers(self) -> None:
        raise NotImplementedError

    def score(
        self, hidden: Tensor, input_ids: Tensor, masks: Masks
    ) -> tuple[Tensor, Tensor]:
        """Start and end logits, each [batch, length]."""
        raise NotImplementedError

    def build(self, hidden_shape: Shape) -> None:
        mask = keras.KerasTensor(hidden_shape[:2], "bool")
        ids = keras.KerasTensor(hidden_shape[:2], "int32")
        self.score(keras.KerasTensor(hidden_shape), ids, Masks(mask, mask, mask))

    def call(
        self,
        hidden: Tensor,
        input_ids: Tensor,
        token_type_ids: Tensor,
        attention_mask: Tensor,
        kept: Tensor | None = None,
        training: bool = False,  # Keras hands it on to the layers inside
    ) -> dict[str, Tensor]:
        masks = masks_of(token_type_ids, attention_mask)
        start, end = self.score(hidden, input_ids, masks)
        if kept is not None:
            start, end = (_below_the_kept(own, kept, masks) for own in (start, end))
        return {
            "start_logits": ops.where(masks.answer, start, MASKED),
            "end_logits": ops.where(masks.answer, end, MASKED),
        }

    def compute_output_shape(self, hidden_shape: Shape) -> dict[str, Shape]:
        return dict.fromkeys(("start_logits", "end_logits"), hidden_shape[:2])

    def mark_untrained(self) -> None:
        self._untrained_digest = self._digest()

    def is_untrained(self) -> bool:
        """Whether the weights are still the random ones that it began with."""
        return self._untrained_digest == self._digest()

    def _digest(self) -> str:
        return arrays_digest({weight.path: weight.numpy() for weight in self.weights})

    def get_config(self) -> dict[str, Any]:
        own = {"config": asdict(self.config), "vocab_size": self.vocab_size}
        return {**super().get_config(), **own}

    @classmethod
    def from_config(cls, values: dict[str, Any]) -> "Head":
        return cls(**{**values, "config": HeadConfig(**values["config"])})

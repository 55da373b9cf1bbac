"""Typed settings for the model, for reading and for training."""

import math
from dataclasses import dataclass, replace
from typing import Any

from albert_qa.errors import InputError

DEFAULT_BACKBONE = "albert/albert-base-v2"
DEFAULT_MAX_LENGTH = 384
ACTIVATIONS = ("gelu_tanh", "gelu_erf", "relu")


def _option(field: str) -> str:
    return "--" + field.replace("_", "-")


def _require_whole(name: str, value: object, least: int) -> None:
    if not isinstance(value, int) or value < least:
        raise InputError(
            f"{name} must be a whole number of at least {least}, got {value!r}"
        )


def _require_options(config: object, **least: int) -> None:
    """Checks the whole-number options that are set."""
    for field, bound in least.items():
        if (value := getattr(config, field)) is not None:
            _require_whole(_option(field), value, bound)


@dataclass(frozen=True, slots=True, kw_only=True)
class EncoderConfig:
    """The encoder's shape, under the names that ALBERT's config files use."""

    vocab_size: int
    embedding_size: int
    hidden_size: int
    intermediate_size: int
    num_hidden_layers: int
    num_attention_heads: int
    num_hidden_groups: int = 1
    inner_group_num: int = 1
    max_position_embeddings: int = 512
    type_vocab_size: int = 2
    hidden_act: str = "gelu_tanh"
    hidden_dropout_prob: float = 0.0
    attention_probs_dropout_prob: float = 0.0
    initializer_range: float = 0.02
    layer_norm_eps: float = 1e-12
    embedding_mapping: bool = True  # a dense layer from embeddings to hidden states

    def __post_init__(self) -> None:
        for field, kind in self.__annotations__.items():
            if kind is int:
                _require_whole(field, getattr(self, field), 1)
        if self.hidden_size % self.num_attention_heads:
            raise InputError(
                f"hidden_size {self.hidden_size} is not a multiple of "
                f"num_attention_heads {self.num_attention_heads}"
            )
        if self.hidden_act not in ACTIVATIONS:
            raise InputError(
                f"hidden_act must be one of {', '.join(ACTIVATIONS)}, "
                f"got {self.hidden_act!r}"
            )

    @property
    def num_blocks(self) -> int:
        """How many blocks have weights of their own."""
        return self.num_hidden_groups * self.inner_group_num

    @property
    def block_order(self) -> list[int]:
        """The blocks in the order that they run; a shared one repeats."""
        groups, inner = self.num_hidden_groups, self.inner_group_num
        return [
            layer * groups // self.num_hidden_layers * inner + index
            for layer in range(self.num_hidden_layers)
            for index in range(inner)
        ]


@dataclass(frozen=True, slots=True, kw_only=True)
class ReadingConfig:
    """How text is cut into windows and decoded. Lengths count tokens."""

    max_length: int = DEFAULT_MAX_LENGTH
    stride: int | None = None  # the step between windows; None overlaps them by 128
    max_answer_length: int = 30
    threshold: float = 0.0  # abstain when null score - best score exceeds this

    def __post_init__(self) -> None:
        _require_options(self, max_length=8, stride=1, max_answer_length=1)

    @classmethod
    def default_for(cls, encoder: EncoderConfig) -> "ReadingConfig":
        return cls(max_length=min(DEFAULT_MAX_LENGTH, encoder.max_position_embeddings))

    def fitted_to(self, encoder: EncoderConfig, **options: Any) -> "ReadingConfig":
        """These settings, with the options that are not None, if the model can."""
        given = {name: value for name, value in options.items() if value is not None}
        reading = replace(self, **given)
        if reading.max_length > encoder.max_position_embeddings:
            raise InputError(
                f"--max-length {reading.max_length} is past the model's limit of "
                f"{encoder.max_position_embeddings} positions"
            )
        return reading


@dataclass(frozen=True, slots=True, kw_only=True)
class TrainingConfig:
    """The settings that decide a run's result. None depends on the model or data."""

    epochs: int = 2
    batch_size: int = 16  # windows in one update, over all devices
    learning_rate: float | None = None
    warmup: float = 0.1  # share of all steps
    weight_decay: float = 0.01
    max_examples: int | None = None
    eval_every: int | None = None  # steps; None scores after each epoch
    seed: int = 0

    def __post_init__(self) -> None:
        _require_options(
            self, epochs=1, batch_size=1, max_examples=1, eval_every=1, seed=0
        )
        if self.learning_rate is not None and not 0 < self.learning_rate < math.inf:
            raise InputError(
                f"--learning-rate must be above 0, got {self.learning_rate}"
            )
        for field in ("warmup", "weight_decay"):
            if not 0 <= (value := getattr(self, field)) < 1:
                raise InputError(
                    f"{_option(field)} must be at least 0 and below 1, got {value}"
                )

    def peak_rate(self, encoder: EncoderConfig) -> float:
        # ALBERT's sizes above base often never learn at base's rate.
        return self.learning_rate or (5e-5 if encoder.hidden_size <= 768 else 1e-5)

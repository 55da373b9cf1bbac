"""Typed settings for the model, for reading and for training."""

import math
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from albert_qa.errors import InputError

DEFAULT_BACKBONE = "albert/albert-base-v2"
DEFAULT_MAX_LENGTH = 384
ARCHITECTURES = ("albert", "bert", "roberta", "t5", "mt5")
CHARACTER_HEADS = ("lstm_attention", "gru_highway", "gru_self_attention")
HEAD_KINDS = ("linear", "highway", *CHARACTER_HEADS, "bidaf")
ACTIVATIONS = ("gelu_tanh", "gelu_erf", "relu")


def _option(field: str) -> str:
    return "--" + field.replace("_", "-")


def _require_whole(name: str, value: object, least: int) -> None:
    if not isinstance(value, int) or value < least:
        raise InputError(
            f"{name} must be a whole number of at least {least}, got {value!r}"
        )


def _require_choice(name: str, value: object, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}, got {value!r}")


def require_architecture(name: object) -> None:
    if name not in ARCHITECTURES:
        raise InputError(
            f"the architecture {name!r} is not supported; "
            f"these are: {', '.join(ARCHITECTURES)}"
        )


def _require_shape(config: "EncoderConfig | T5Config") -> None:
    for field, kind in config.__annotations__.items():
        if kind is int:
            _require_whole(field, getattr(config, field), 1)
    _require_choice("hidden_act", config.hidden_act, ACTIVATIONS)


def _require_options(config: object, **least: int) -> None:
    """Checks the whole-number options that are set."""
    for field, bound in least.items():
        if (value := getattr(config, field)) is not None:
            _require_whole(_option(field), value, bound)


@dataclass(frozen=True, slots=True, kw_only=True)
class EncoderConfig:
    """The encoder's shape, under the names that ALBERT's config files use.

    BERT is ALBERT with a group for each layer and no factorised embedding, and RoBERTa
    is BERT with offset positions.
    """

    architecture: str = "albert"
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
    drop_depths: tuple[int, ...] = ()  # after these many layers, tokens are dropped

    def __post_init__(self) -> None:
        require_architecture(self.architecture)
        _require_shape(self)
        object.__setattr__(self, "drop_depths", tuple(self.drop_depths))  # from JSON
        if self.hidden_size % self.num_attention_heads:
            raise InputError(
                f"hidden_size {self.hidden_size} is not a multiple of "
                f"num_attention_heads {self.num_attention_heads}"
            )

    @property
    def attention_head_size(self) -> int:
        return self.hidden_size // self.num_attention_heads

    @property
    def first_position(self) -> int:
        return 2 if self.architecture == "roberta" else 0

    @property
    def position_limit(self) -> int:
        return self.max_position_embeddings - self.first_position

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
class WordsConfig:
    """Plain word vectors, which the `bidaf` baseline has in place of an encoder."""

    architecture: str = "words"
    vocab_size: int
    embedding_size: int = 300
    frozen: bool = False
    position_limit: int = 4096  # its attention takes memory by the square


@dataclass(frozen=True, slots=True, kw_only=True)
class T5Config:
    """T5.1.0 is tied and scaled. T5.1.1 and mT5 are gated, and neither."""

    architecture: str = "t5"
    vocab_size: int
    hidden_size: int
    intermediate_size: int
    num_hidden_layers: int
    num_decoder_layers: int
    num_attention_heads: int
    attention_head_size: int
    hidden_act: str = "gelu_tanh"
    gated: bool = True
    tied: bool = False  # the embedding is also the output matrix
    scale_outputs: bool = False
    cross_position_bias: bool = False  # as bert4keras has it, and T5 does not
    hidden_dropout_prob: float = 0.1
    initializer_range: float = 0.02
    layer_norm_eps: float = 1e-6
    position_buckets: int = 32
    position_reach: int = 128
    position_limit: int = 4096  # its attention takes memory by the square

    def __post_init__(self) -> None:
        _require_shape(self)

    @property
    def attention_probs_dropout_prob(self) -> float:
        return self.hidden_dropout_prob


Backbone: TypeAlias = EncoderConfig | WordsConfig | T5Config


@dataclass(frozen=True, slots=True, kw_only=True)
class HeadConfig:
    """Which head. Only the recurrent ones use the other fields."""

    kind: str = "linear"
    dropout: float = 0.2
    causal: bool = True  # whether self-attention looks only backwards
    alphabet_size: int = 0
    character_width: int = 64

    def __post_init__(self) -> None:
        _require_choice("--head", self.kind, HEAD_KINDS)


@dataclass(frozen=True, slots=True, kw_only=True)
class Calibration:
    """Logistic weights on `SpanPool`'s evidence for an answer and for abstaining."""

    answer: tuple[float, ...]
    abstention: tuple[float, ...]
    least_confidence: float = 0.0  # abstain below this


@dataclass(frozen=True, slots=True, kw_only=True)
class ReadingConfig:
    """How text is cut into windows and decoded. Lengths count tokens."""

    max_length: int = DEFAULT_MAX_LENGTH
    stride: int | None = None  # the step between windows; None overlaps them by 128
    max_answer_length: int = 30
    max_windows: int = 8  # for one question; BM25 picks them. 0 reads all
    threshold: float = 0.0  # abstain when null score - best score exceeds this
    calibration: Calibration | None = None

    def __post_init__(self) -> None:
        _require_options(
            self, max_length=8, stride=1, max_answer_length=1, max_windows=0
        )

    @classmethod
    def default_for(cls, encoder: Backbone) -> "ReadingConfig":
        return cls(max_length=min(DEFAULT_MAX_LENGTH, encoder.position_limit))

    def uncalibrated(self) -> "ReadingConfig":
        """For other weights than those that the threshold was fitted to."""
        return replace(self, threshold=0.0, calibration=None)

    def fitted_to(self, encoder: Backbone, **options: Any) -> "ReadingConfig":
        """These settings, with the options that are not None, if the model can."""
        given = {name: value for name, value in options.items() if value is not None}
        reading = replace(self, **given)
        if reading.max_length > encoder.position_limit:
            raise InputError(
                f"--max-length {reading.max_length} is past the model's limit of "
                f"{encoder.position_limit} positions"
            )
        return reading


@dataclass(frozen=True, slots=True, kw_only=True)
class TrainingConfig:
    """The settings that decide a run's result. None depends on the model or data."""

    epochs: int = 2
    batch_size: int = 16  # windows in one update, over all devices
    optimizer: str = "adamw"
    learning_rate: float | None = None
    head_learning_rate: float | None = None
    warmup: float = 0.1  # share of all steps
    schedule: str = "linear"  # after the warm-up
    weight_decay: float = 0.01
    clip_norm: float = 1.0
    average_decay: float = 0.0  # above 0, a moving average is scored and saved
    max_examples: int | None = None
    max_empty_windows: int = 3  # of a question's windows without its answer, each epoch
    # These two are left to `with_recipe`.
    unrelated: float | None = None  # share of questions also asked of another context
    excerpts: float | None = None  # share of all steps, the first, on excerpts only
    eval_every: int | None = None  # steps; None scores after each epoch
    seed: int = 0

    def __post_init__(self) -> None:
        _require_options(
            self,
            epochs=1,
            batch_size=1,
            max_examples=1,
            eval_every=1,
            seed=0,
            max_empty_windows=1,
        )
        _require_choice("optimizer", self.optimizer, ("adamw", "adadelta"))
        _require_choice("schedule", self.schedule, ("linear", "constant"))
        for field in ("learning_rate", "head_learning_rate", "clip_norm"):
            if (value := getattr(self, field)) is not None and not 0 < value < math.inf:
                raise InputError(f"{_option(field)} must be above 0, got {value}")
        for field in (
            "warmup",
            "weight_decay",
            "average_decay",
            "unrelated",
            "excerpts",
        ):
            if not 0 <= (value := getattr(self, field) or 0) < 1:
                raise InputError(
                    f"{_option(field)} must be at least 0 and below 1, got {value}"
                )

    def with_rates(self, encoder: Backbone, *, new_head: bool) -> "TrainingConfig":
        """Fills in the rates that were not given."""
        if isinstance(encoder, WordsConfig):
            usual, factor = 1e-3, 1
        elif isinstance(encoder, T5Config):
            usual, factor = 3e-4, 1
        else:  # the sizes above base often never learn at base's rate
            usual, factor = 5e-5 if encoder.hidden_size <= 768 else 1e-5, 10
        rate = self.learning_rate or usual
        head_rate = self.head_learning_rate or rate * (factor if new_head else 1)
        return replace(self, learning_rate=rate, head_learning_rate=head_rate)

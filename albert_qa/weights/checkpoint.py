"""What every format is read into and written from."""

import hashlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import MISSING, dataclass, field, fields, replace
from typing import Any, TypeAlias, TypeVar

import numpy as np

from albert_qa.config import (
    Backbone,
    EncoderConfig,
    HeadConfig,
    ReadingConfig,
    T5Config,
    WordsConfig,
)
from albert_qa.errors import InputError, list_some
from albert_qa.records import Floats
from albert_qa.text.tokenizer import Tokenizer

Arrays: TypeAlias = dict[str, Floats]
_Config = TypeVar("_Config", EncoderConfig, T5Config)

DROPPING = "encoder/dropping_"  # how the names of the probes' weights begin

_VOCABULARY_AXES = {
    "encoder/embeddings/word": 0,
    "encoder/table": 0,
    "head/embedding/spelling": 0,
    "shared/table": 0,
    "logits/kernel": 1,
}


@dataclass(frozen=True, slots=True, eq=False)
class Checkpoint:
    """A model without its code. Arrays have our names; kernels are [in, out]."""

    encoder: Backbone
    arrays: Arrays
    head: HeadConfig | None = None
    tokenizer: Tokenizer | None = None
    reading: ReadingConfig | None = None
    untrained: tuple[str, ...] = ()  # under these names, absent weights start random
    ranges: Arrays = field(default_factory=dict)  # of the inputs that run in int8

    def linear_encoder(self, library: str) -> EncoderConfig:
        """The encoder, if this is a reader that another library can hold."""
        kind = self.head and self.head.kind
        if isinstance(self.encoder, T5Config):
            raise InputError(f"T5 is not exported for {library}; export a savedmodel")
        if kind != "linear" or not isinstance(self.encoder, EncoderConfig):
            raise InputError(
                f"{library} has only the linear head, not {kind}; export a savedmodel"
            )
        return self.encoder

    def require_tokenizer(self) -> Tokenizer:
        tokenizer = require_found(self.tokenizer)
        if tokenizer.vocab_size > self.encoder.vocab_size:
            raise InputError(
                f"the tokenizer has {tokenizer.vocab_size} tokens, "
                f"but the model has only {self.encoder.vocab_size}"
            )
        return tokenizer

    def keeping(self, tokens: Sequence[int]) -> "Checkpoint":
        """With only these old ids, in this order. The tokenizer is left alone."""
        size = self.encoder.vocab_size
        if outside := [str(token) for token in tokens if not 0 <= token < size]:
            raise InputError(
                f"keep_tokens must lie below {size}, got {list_some(outside)}"
            )
        sliced = {
            name: self.arrays[name].take(tokens, axis)
            for name, axis in _VOCABULARY_AXES.items()
            if name in self.arrays
        }
        encoder = replace(self.encoder, vocab_size=len(tokens))
        return replace(self, encoder=encoder, arrays=self.arrays | sliced)

    def unoptimized(self) -> "Checkpoint":
        """As it was before `optimize`."""
        encoder = self.encoder
        if isinstance(encoder, EncoderConfig):
            encoder = replace(encoder, drop_depths=())
        arrays = {n: a for n, a in self.arrays.items() if not n.startswith(DROPPING)}
        return replace(self, encoder=encoder, arrays=arrays, ranges={})

    def fingerprint(self) -> str:
        """Of all that decides what the model computes from token ids."""
        shapes = sorted((name, array.shape) for name, array in self.arrays.items())
        digests = arrays_digest(self.arrays), arrays_digest(self.ranges)
        return f"{self.encoder} {self.head} {shapes} {digests}"

    def reading_with(self, **options: int | None) -> ReadingConfig:
        stored = self.reading or ReadingConfig.default_for(self.encoder)
        return stored.fitted_to(self.encoder, **options)


def require_found(tokenizer: Tokenizer | None) -> Tokenizer:
    if tokenizer is None:
        raise InputError(
            "no tokenizer lies beside the weights: add spiece.model, "
            "vocab.txt or tokenizer.json"
        )
    return tokenizer


def arrays_digest(arrays: Arrays) -> str:
    digest = hashlib.sha256()
    for name in sorted(arrays):
        digest.update(np.ascontiguousarray(arrays[name]).data)
    return digest.hexdigest()


def parse_encoder_config(values: Mapping[str, Any]) -> EncoderConfig:
    """Takes the keys that it knows from a config file."""
    if values.get("architecture", "albert") != "albert":
        values = {
            **values,
            "embedding_size": values.get("hidden_size"),
            "embedding_mapping": False,
            "num_hidden_groups": values.get("num_hidden_layers"),
        }
    return config_from(EncoderConfig, values)


def config_from(kind: type[_Config], values: Mapping[str, Any]) -> _Config:
    known = fields(kind)
    if missing := [
        f.name for f in known if f.default is MISSING and values.get(f.name) is None
    ]:
        raise InputError(f"the config lacks {list_some(missing)}")
    return kind(**{f.name: values[f.name] for f in known if f.name in values})


def parse_backbone(values: Mapping[str, Any]) -> Backbone:
    """Reads the "encoder" entry of our own config."""
    if values.get("architecture") == "words":
        return WordsConfig(**values)
    if values.get("architecture") == "t5":
        return config_from(T5Config, values)
    return parse_encoder_config(values)


def require_same_names(found: Collection[str], expected: Collection[str]) -> None:
    faults = {
        "missing": sorted(set(expected) - set(found)),
        "unexpected": sorted(set(found) - set(expected)),
    }
    if any(faults.values()):
        raise InputError(
            "; ".join(
                f"{fault} weights: {list_some(names, 3)}"
                for fault, names in faults.items()
                if names
            )
        )


def checked_array(name: str, array: Any, shape: tuple[int, ...]) -> Any:
    if array.shape != shape:
        raise InputError(
            f"weight {name} has shape {array.shape}, but the config needs {shape}"
        )
    return as_precision(array, np.float32)


def as_precision(array: Any, kind: type) -> Any:
    """Converts an array's floats, and leaves whole numbers whole."""
    return array if array.dtype.kind == "i" else np.asarray(array, kind)

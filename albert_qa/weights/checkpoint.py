"""What every format is read into and written from."""

import hashlib
from collections.abc import Collection, Mapping
from dataclasses import MISSING, dataclass, fields
from typing import Any, TypeAlias

import numpy as np

from albert_qa.config import (
    Backbone,
    EncoderConfig,
    HeadConfig,
    ReadingConfig,
    WordsConfig,
)
from albert_qa.errors import InputError, list_some
from albert_qa.records import Floats
from albert_qa.text.tokenizer import Tokenizer

Arrays: TypeAlias = dict[str, Floats]


@dataclass(frozen=True, slots=True, eq=False)
class Checkpoint:
    """A model without its code. Arrays have our names; kernels are [in, out]."""

    encoder: Backbone
    arrays: Arrays
    head: HeadConfig | None = None
    tokenizer: Tokenizer | None = None
    reading: ReadingConfig | None = None
    untrained: tuple[str, ...] = ()  # under these names, absent weights start random

    def linear_encoder(self, library: str) -> EncoderConfig:
        """The encoder, if this is a reader that another library can hold."""
        kind = self.head and self.head.kind
        if kind != "linear" or not isinstance(self.encoder, EncoderConfig):
            raise InputError(
                f"{library} has only the linear head, not {kind}; export a savedmodel"
            )
        return self.encoder

    def require_tokenizer(self) -> Tokenizer:
        if self.tokenizer is None:
            raise InputError(
                "no tokenizer lies beside the weights: add spiece.model, "
                "vocab.txt or tokenizer.json"
            )
        if self.tokenizer.vocab_size > self.encoder.vocab_size:
            raise InputError(
                f"the tokenizer has {self.tokenizer.vocab_size} tokens, "
                f"but the model has only {self.encoder.vocab_size}"
            )
        return self.tokenizer

    def reading_with(self, **options: int | None) -> ReadingConfig:
        stored = self.reading or ReadingConfig.default_for(self.encoder)
        return stored.fitted_to(self.encoder, **options)


def arrays_digest(arrays: Arrays) -> str:
    digest = hashlib.sha256()
    for name in sorted(arrays):
        digest.update(arrays[name].tobytes())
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
    known = fields(EncoderConfig)
    if missing := [
        f.name for f in known if f.default is MISSING and f.name not in values
    ]:
        raise InputError(f"the config lacks {list_some(missing)}")
    return EncoderConfig(**{f.name: values[f.name] for f in known if f.name in values})


def parse_backbone(values: Mapping[str, Any]) -> Backbone:
    """Reads the "encoder" entry of our own config."""
    if values.get("architecture") == "words":
        return WordsConfig(**values)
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

"""The one table of weight names, for import and export."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from albert_qa.config import EncoderConfig, HeadConfig
from albert_qa.weights.checkpoint import Arrays, checked_array, require_same_names

Format = Literal["google", "huggingface"]

HEAD_KERNEL = "head/span/kernel"

_ALBERT_BLOCK = {  # ours: Google's, Hugging Face's
    "attention/query": ("attention_1/self/query", "attention.query"),
    "attention/key": ("attention_1/self/key", "attention.key"),
    "attention/value": ("attention_1/self/value", "attention.value"),
    "attention/output": ("attention_1/output/dense", "attention.dense"),
    "attention_norm": ("LayerNorm", "attention.LayerNorm"),
    "expand": ("ffn_1/intermediate/dense", "ffn"),
    "project": ("ffn_1/intermediate/output/dense", "ffn_output"),
    "output_norm": ("LayerNorm_1", "full_layer_layer_norm"),
}
_BERT_BLOCK = {  # ours: Google's, which Hugging Face writes with dots
    "attention/query": "attention/self/query",
    "attention/key": "attention/self/key",
    "attention/value": "attention/self/value",
    "attention/output": "attention/output/dense",
    "attention_norm": "attention/output/LayerNorm",
    "expand": "intermediate/dense",
    "project": "output/dense",
    "output_norm": "output/LayerNorm",
}


@dataclass(frozen=True, slots=True)
class Weight:
    ours: str
    google: str
    huggingface: str
    shape: tuple[int, ...]

    def is_transposed_in(self, format: Format) -> bool:
        if format == "google":
            return self.ours == HEAD_KERNEL or self.ours.endswith("positions/table")
        return self.ours.endswith("/kernel")


def _dense(ours: str, google: str, hf: str, rows: int, columns: int) -> list[Weight]:
    return [
        Weight(f"{ours}/kernel", f"{google}/kernel", f"{hf}.weight", (rows, columns)),
        Weight(f"{ours}/bias", f"{google}/bias", f"{hf}.bias", (columns,)),
    ]


def _norm(ours: str, google: str, hf: str, width: int) -> list[Weight]:
    return [
        Weight(f"{ours}/beta", f"{google}/beta", f"{hf}.bias", (width,)),
        Weight(f"{ours}/gamma", f"{google}/gamma", f"{hf}.weight", (width,)),
    ]


def _embeddings(config: EncoderConfig) -> Iterator[Weight]:
    ours, google = "encoder/embeddings", "bert/embeddings"
    hf = f"{config.architecture}.embeddings"
    width = config.embedding_size
    for table, rows in (
        ("word", config.vocab_size),
        ("token_type", config.type_vocab_size),
        ("position", config.max_position_embeddings),
    ):
        theirs = f"{table}_embeddings"
        yield Weight(
            f"{ours}/{table}",
            f"{google}/{theirs}",
            f"{hf}.{theirs}.weight",
            (rows, width),
        )
    yield from _norm(f"{ours}/norm", f"{google}/LayerNorm", f"{hf}.LayerNorm", width)
    if config.embedding_mapping:
        yield from _dense(
            "encoder/mapping",
            "bert/encoder/embedding_hidden_mapping_in",
            "albert.encoder.embedding_hidden_mapping_in",
            width,
            config.hidden_size,
        )


def _block(config: EncoderConfig, index: int) -> Iterator[Weight]:
    if config.architecture == "albert":
        group, inner = divmod(index, config.inner_group_num)
        google = f"bert/encoder/transformer/group_{group}/inner_group_{inner}"
        hf = f"albert.encoder.albert_layer_groups.{group}.albert_layers.{inner}"
        layers = _ALBERT_BLOCK
    else:
        google = f"bert/encoder/layer_{index}"
        hf = f"{config.architecture}.encoder.layer.{index}"
        layers = {ours: (p, p.replace("/", ".")) for ours, p in _BERT_BLOCK.items()}
    narrow, wide = config.hidden_size, config.intermediate_size
    shapes = {"expand": (narrow, wide), "project": (wide, narrow)}
    for ours, (in_google, in_hf) in layers.items():
        names = (
            f"encoder/block_{index}/{ours}",
            f"{google}/{in_google}",
            f"{hf}.{in_hf}",
        )
        if ours.endswith("norm"):
            yield from _norm(*names, narrow)
        else:
            yield from _dense(*names, *shapes.get(ours, (narrow, narrow)))


def encoder_weights(config: EncoderConfig) -> list[Weight]:
    """In the order of bert4keras's layers and of the weights inside them."""
    blocks = (_block(config, index) for index in range(config.num_blocks))
    return [*_embeddings(config), *(weight for block in blocks for weight in block)]


def pooler_weights(config: EncoderConfig) -> list[Weight]:
    width = config.hidden_size
    suffix = "" if config.architecture == "albert" else ".dense"
    hf = f"{config.architecture}.pooler{suffix}"
    return _dense("pooler", "bert/pooler/dense", hf, width, width)


def head_weights(config: EncoderConfig) -> list[Weight]:
    shape = (config.hidden_size, 2)
    return [
        Weight(HEAD_KERNEL, "cls/squad/output_weights", "qa_outputs.weight", shape),
        Weight("head/span/bias", "cls/squad/output_bias", "qa_outputs.bias", (2,)),
    ]


def from_format(
    theirs: Mapping[str, Any], config: EncoderConfig, format: Format
) -> Arrays:
    """Renames a file's arrays. The pooler and the head are optional, the rest not."""
    weights = encoder_weights(config)
    for optional in (pooler_weights(config), head_weights(config)):
        if any(getattr(weight, format) in theirs for weight in optional):
            weights += optional
    return renamed(theirs, weights, format)


def renamed(theirs: Mapping[str, Any], weights: list[Weight], format: Format) -> Arrays:
    """Exactly these weights, under our names and in our shapes."""
    require_same_names(theirs, [getattr(weight, format) for weight in weights])
    arrays = {}
    for weight in weights:
        name, flipped = getattr(weight, format), weight.is_transposed_in(format)
        shape = weight.shape[::-1] if flipped else weight.shape
        array = checked_array(name, theirs[name], shape)
        arrays[weight.ours] = array.T if flipped else array
    return arrays


def to_format(ours: Arrays, config: EncoderConfig, format: Format) -> Arrays:
    """A reader's arrays as the format names and shapes them."""
    return as_format(ours, [*encoder_weights(config), *head_weights(config)], format)


def as_format(ours: Arrays, weights: list[Weight], format: Format) -> Arrays:
    return {
        getattr(w, format): np.ascontiguousarray(
            ours[w.ours].T if w.is_transposed_in(format) else ours[w.ours]
        )
        for w in weights
    }


def head_in(arrays: Arrays) -> HeadConfig | None:
    """Other formats know one head."""
    return HeadConfig() if HEAD_KERNEL in arrays else None

"""The HDF5 files that a bert4keras model's `save_weights` and `save` write."""

import logging
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import h5py

from albert_qa.config import EncoderConfig
from albert_qa.errors import InputError, list_some
from albert_qa.weights import google, names, t5
from albert_qa.weights.checkpoint import (
    Arrays,
    Checkpoint,
    checked_array,
    require_same_names,
)
from albert_qa.weights.hdf5 import open_hdf5

log = logging.getLogger(__name__)

# Each layer holds, in order, those of our weights whose names have these parts.
_EMBEDDING_LAYERS = {
    "Embedding-Token": ("embeddings/word",),
    "Embedding-Segment": ("embeddings/token_type",),
    "Embedding-Position": ("embeddings/position",),
    "Embedding-Norm": ("embeddings/norm/",),
    "Embedding-Mapping": ("/mapping/",),
}
_BLOCK_LAYERS = {
    "MultiHeadSelfAttention": ("attention/",),
    "MultiHeadSelfAttention-Norm": ("attention_norm/",),
    "FeedForward": ("expand/", "project/"),
    "FeedForward-Norm": ("output_norm/",),
}
_T5_LAYER = re.compile(r"(?:^|/)(Embedding-Token|(?:En|De)coder-[\w-]+)/")
_PRETRAINING_HEADS = ("MLM-", "NSP-")


def read(path: Path, values: Mapping[str, Any]) -> Checkpoint:
    stored = _read_layers(path)
    if t5.is_config(values):
        return _read_t5(stored, values)
    config = google.parse_config(values)
    table = names.encoder_weights(config)
    expected = {
        layer: weights
        for layer, parts in _layers_of(config).items()
        if (weights := [w for w in table if any(part in w.ours for part in parts)])
    }
    if "Pooler-Dense" in stored:
        expected["Pooler-Dense"] = names.pooler_weights(config)

    # Users name their own layers. One dense layer with two outputs is a span head.
    own = [
        n for n in stored if not n.startswith(("Embedding-", "Transformer-", "Pooler-"))
    ]
    head = names.head_weights(config)
    if [[a.shape for a in stored[n]] for n in own] == [[w.shape for w in head]]:
        expected[own[0]] = head
    elif own:
        log.warning(
            "%s: only the encoder was loaded, not the layers %s", path, list_some(own)
        )
        stored = {name: arrays for name, arrays in stored.items() if name not in own}

    arrays = _in_order(stored, expected)
    return Checkpoint(config, arrays, names.head_in(arrays))


def _read_t5(stored: dict[str, list[Any]], values: Mapping[str, Any]) -> Checkpoint:
    """Weights that were trained there need its two departures from T5."""
    quirks = {"scale_outputs": True, "cross_position_bias": True}
    config = t5.parse_config(
        {**quirks, "tied": "Decoder-Output-LM" not in stored, **values}
    )
    if table := stored.get("Embedding-Token"):  # smaller, if saved with keep_tokens
        config = replace(config, vocab_size=min(config.vocab_size, len(table[0])))
    return Checkpoint(config, _in_order(stored, t5.layers_of(config)))


def _in_order(
    stored: Mapping[str, list[Any]], expected: Mapping[str, list[names.Weight]]
) -> Arrays:
    require_same_names(stored, expected)
    arrays = {}
    for layer, weights in expected.items():
        if len(stored[layer]) != len(weights):
            raise InputError(
                f"layer {layer} has {len(stored[layer])} weights, "
                f"but the config needs {len(weights)}"
            )
        for weight, array in zip(weights, stored[layer], strict=True):
            arrays[weight.ours] = checked_array(layer, array, weight.shape)
    return arrays


def _layers_of(config: EncoderConfig) -> dict[str, tuple[str, ...]]:
    layers: dict[str, tuple[str, ...]] = dict(_EMBEDDING_LAYERS)
    for index in range(config.num_blocks):
        shared = config.architecture == "albert" and index == 0
        block = "Transformer" if shared else f"Transformer-{index}"
        for layer, parts in _BLOCK_LAYERS.items():
            layers[f"{block}-{layer}"] = tuple(f"block_{index}/{p}" for p in parts)
    return layers


def _read_layers(path: Path) -> dict[str, list[Any]]:
    with open_hdf5(path) as file:
        root = file.get("model_weights", file)
        if "layer_names" not in root.attrs:
            raise InputError(
                "its layers have no names; in bert4keras, save it again as "
                "'model.h5' (a name that ends in '.weights.h5' selects another layout)"
            )
        layers: dict[str, list[Any]] = {}
        for layer in _texts(root, "layer_names"):
            own: dict[str, list[Any]] = {}
            for name in _texts(root[layer], "weight_names"):
                # T5's encoder and decoder are models inside its model.
                inner = _T5_LAYER.search(name)
                own.setdefault(inner[1] if inner else layer, []).append(
                    root[layer][name][()]
                )
            layers |= own
    return {n: a for n, a in layers.items() if not n.startswith(_PRETRAINING_HEADS)}


def _texts(group: h5py.Group, attribute: str) -> list[str]:
    return [v.decode() if isinstance(v, bytes) else v for v in group.attrs[attribute]]

"""Hugging Face folders: config.json and safetensors."""

import json
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401  (gives NumPy the bfloat16 that some files hold)
import numpy as np
import safetensors
from safetensors.numpy import load_file, save_file

from albert_qa.config import EncoderConfig
from albert_qa.errors import InputError
from albert_qa.files import read_json_object, write_json
from albert_qa.weights import names
from albert_qa.weights.checkpoint import Checkpoint, parse_encoder_config

WEIGHTS_FILE = "model.safetensors"
_INDEX_FILE = "model.safetensors.index.json"
_ACTIVATIONS = {
    "gelu_new": "gelu_tanh",
    "gelu_pytorch_tanh": "gelu_tanh",
    "gelu_fast": "gelu_tanh",
    "gelu": "gelu_erf",
}
_PRETRAINING_HEADS = ("predictions.", "sop_classifier.")
_BUFFERS = (".position_ids", ".token_type_ids")


def has_weights(folder: Path) -> bool:
    return (folder / WEIGHTS_FILE).exists() or (folder / _INDEX_FILE).exists()


def require_supported(values: Mapping[str, Any]) -> None:
    if (kind := values.get("model_type", "albert")) != "albert":
        raise InputError(f"the architecture {kind!r} is not supported; only albert is")


def parse_config(values: Mapping[str, Any]) -> EncoderConfig:
    require_supported(values)
    activation = values.get("hidden_act", "gelu_new")
    activation = _ACTIVATIONS.get(activation, activation)
    return parse_encoder_config({**values, "hidden_act": activation})


def read(folder: Path, values: Mapping[str, Any]) -> Checkpoint:
    config = parse_config(values)
    theirs = {
        name if name.startswith(("albert.", "qa_outputs.")) else f"albert.{name}": array
        for name, array in _read_tensors(folder).items()
        if not name.startswith(_PRETRAINING_HEADS) and not name.endswith(_BUFFERS)
    }
    arrays = names.from_format(theirs, config, "huggingface")
    return Checkpoint(config, arrays, names.head_in(arrays))


def _read_tensors(folder: Path) -> dict[str, Any]:
    files = {WEIGHTS_FILE}
    if not (folder / WEIGHTS_FILE).exists():
        files = set(read_json_object(folder / _INDEX_FILE)["weight_map"].values())
    tensors = {}
    for name in files:
        try:
            tensors.update(load_file(folder / name))
        except safetensors.SafetensorError as error:
            raise InputError(f"{name} is cut short or damaged ({error})") from error
    return tensors


def write(checkpoint: Checkpoint, folder: Path) -> None:
    """Writes what Transformers loads as `AlbertForQuestionAnswering`."""
    config, arrays = checkpoint.encoder, checkpoint.arrays
    if not config.embedding_mapping:  # Transformers always has this layer
        config = replace(config, embedding_mapping=True)
        arrays = arrays | {
            "encoder/mapping/kernel": np.eye(config.hidden_size, dtype=np.float32),
            "encoder/mapping/bias": np.zeros(config.hidden_size, np.float32),
        }
    tensors = names.to_format(arrays, config, "huggingface")
    save_file(tensors, folder / WEIGHTS_FILE, metadata={"format": "pt"})

    values = asdict(config)
    del values["embedding_mapping"]
    spellings = (
        theirs for theirs, ours in _ACTIVATIONS.items() if ours == config.hidden_act
    )
    values["hidden_act"] = next(spellings, config.hidden_act)
    write_json(
        folder / "config.json",
        {"model_type": "albert", "architectures": ["AlbertForQuestionAnswering"]}
        | values,
    )

    tokenizer = checkpoint.require_tokenizer()
    tokenizer.save(folder)
    options = json.loads(tokenizer.files.get("tokenizer_config.json", b"{}"))
    options |= tokenizer.special_tokens | {
        "tokenizer_class": "BertTokenizer"
        if tokenizer.is_wordpiece
        else "AlbertTokenizer",
        "model_input_names": ["input_ids", "token_type_ids", "attention_mask"],
        "model_max_length": config.max_position_embeddings,
    }
    write_json(folder / "tokenizer_config.json", options)

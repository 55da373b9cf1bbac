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

from albert_qa.config import EncoderConfig, T5Config, require_architecture
from albert_qa.errors import InputError
from albert_qa.files import read_json_object, write_json
from albert_qa.records import MODEL_INPUTS
from albert_qa.text.pieces import PieceTokenizer
from albert_qa.weights import names, t5
from albert_qa.weights.checkpoint import Checkpoint, parse_encoder_config

WEIGHTS_FILE = "model.safetensors"
_INDEX_FILE = "model.safetensors.index.json"
_ACTIVATIONS = {
    "gelu_new": "gelu_tanh",
    "gelu_pytorch_tanh": "gelu_tanh",
    "gelu_fast": "gelu_tanh",
    "gelu": "gelu_erf",
}
_PRETRAINING_HEADS = ("predictions.", "sop_classifier.", "cls.", "lm_head.")
_FIXED = {"position_embedding_type": "absolute", "is_decoder": False}
_BUFFERS = (".position_ids", ".token_type_ids")


def has_weights(folder: Path) -> bool:
    return (folder / WEIGHTS_FILE).exists() or (folder / _INDEX_FILE).exists()


def parse_config(values: Mapping[str, Any]) -> EncoderConfig:
    architecture = values.get("model_type", "albert")
    require_architecture(architecture)
    for key, supported in _FIXED.items():
        if values.get(key, supported) != supported:
            raise InputError(f"{key} {values[key]!r} is not supported")
    activation = values.get(
        "hidden_act", "gelu_new" if architecture == "albert" else "gelu"
    )
    activation = _ACTIVATIONS.get(activation, activation)
    return parse_encoder_config(
        {**values, "architecture": architecture, "hidden_act": activation}
    )


def read(folder: Path, values: Mapping[str, Any]) -> Checkpoint:
    if t5.is_config(values):
        return t5.from_format(_read_tensors(folder), values, "huggingface")
    config = parse_config(values)
    theirs = {
        _full_name(name, config.architecture): array
        for name, array in _read_tensors(folder).items()
        if not name.startswith(_PRETRAINING_HEADS) and not name.endswith(_BUFFERS)
    }
    arrays = names.from_format(theirs, config, "huggingface")
    return Checkpoint(config, arrays, names.head_in(arrays))


def _full_name(name: str, architecture: str) -> str:
    """A bare encoder has no prefix, and the oldest files say gamma and beta."""
    name = name.replace("Norm.gamma", "Norm.weight").replace("Norm.beta", "Norm.bias")
    whole = name.startswith((f"{architecture}.", "qa_outputs."))
    return name if whole else f"{architecture}.{name}"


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
    """Writes what Transformers loads with its Auto classes."""
    if isinstance(checkpoint.encoder, T5Config):
        return _write_t5(checkpoint, checkpoint.encoder, folder)
    config, arrays = checkpoint.linear_encoder("Transformers"), checkpoint.arrays
    tokenizer = checkpoint.require_tokenizer()
    is_albert = config.architecture == "albert"
    if is_albert and not config.embedding_mapping:  # Transformers always has the layer
        config = replace(config, embedding_mapping=True)
        arrays = arrays | {
            "encoder/mapping/kernel": np.eye(config.hidden_size, dtype=np.float32),
            "encoder/mapping/bias": np.zeros(config.hidden_size, np.float32),
        }
    tensors = names.to_format(arrays, config, "huggingface")
    save_file(tensors, folder / WEIGHTS_FILE, metadata={"format": "pt"})

    family = config.architecture.capitalize()
    spellings = (hf for hf, ours in _ACTIVATIONS.items() if ours == config.hidden_act)
    values = asdict(config) | {
        "model_type": config.architecture,
        "architectures": [f"{family}ForQuestionAnswering"],
        "hidden_act": next(spellings, config.hidden_act),
    }
    del values["embedding_mapping"], values["architecture"]
    write_json(folder / "config.json", values)

    tokenizer.save(folder)
    options = json.loads(tokenizer.files.get("tokenizer_config.json", b"{}"))
    inputs = list(MODEL_INPUTS)
    if config.architecture == "roberta":
        inputs.remove("token_type_ids")
    options |= tokenizer.special_tokens | {
        "tokenizer_class": f"{'Bert' if tokenizer.is_wordpiece else family}Tokenizer",
        "model_input_names": inputs,
        "model_max_length": config.position_limit,
    }
    write_json(folder / "tokenizer_config.json", options)


def _write_t5(checkpoint: Checkpoint, config: T5Config, folder: Path) -> None:
    write_json(folder / "config.json", t5.huggingface_config(config))
    tensors = names.as_format(checkpoint.arrays, t5.weights_of(config), "huggingface")
    save_file(tensors, folder / WEIGHTS_FILE, metadata={"format": "pt"})
    tokenizer = checkpoint.require_tokenizer()
    tokenizer.save(folder)
    assert isinstance(tokenizer, PieceTokenizer)
    beyond = tokenizer.rows_beyond(config.vocab_size)
    options = {"tokenizer_class": "T5Tokenizer", "extra_ids": len(beyond)}
    write_json(folder / "tokenizer_config.json", options)

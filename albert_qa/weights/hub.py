"""Fetches a model by name. This is the only use of the network."""

import os
from contextlib import suppress
from pathlib import Path

from albert_qa.config import require_architecture
from albert_qa.errors import InputError
from albert_qa.files import read_json_object
from albert_qa.text.tokenizer import FILE_NAMES, Tokenizer
from albert_qa.weights import huggingface


def download(name: str) -> Path:
    """The model's folder in the Hugging Face cache. A cached model needs no request."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import hf_hub_download, snapshot_download

    with suppress(OSError, ValueError):
        cached = Path(
            hf_hub_download(name, "config.json", local_files_only=True)
        ).parent
        if huggingface.has_weights(cached) and Tokenizer.has_files(cached):
            return cached
    try:
        values = read_json_object(hf_hub_download(name, "config.json"))
        require_architecture(values.get("model_type", "albert"))  # before the weights
        patterns = ["config.json", "model*.safetensors*", *FILE_NAMES]
        return Path(snapshot_download(name, allow_patterns=patterns))
    except InputError:
        raise
    except Exception as error:  # the client's errors share no base class
        raise InputError(
            "no such file or folder, and no model of that name could be fetched "
            f"from Hugging Face ({type(error).__name__})"
        ) from error

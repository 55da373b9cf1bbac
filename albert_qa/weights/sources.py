"""Finds out what a MODEL is, by its content, and reads it."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import h5py

from albert_qa.errors import InputError, list_some, located
from albert_qa.files import PathLike, read_json_object
from albert_qa.text.pieces import PieceTokenizer
from albert_qa.text.tokenizer import Tokenizer
from albert_qa.weights import (
    bert4keras,
    folder,
    google,
    hub,
    huggingface,
    savedmodel,
    t5,
)
from albert_qa.weights.checkpoint import Checkpoint, parse_backbone, require_found

SHIPPED = "shipped"
_SHIPPED_FOLDER = "checkpoints/albert-base-squad2"
_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")
_CHECKPOINT_PART = re.compile(r"\.(index|meta|data-\d+-of-\d+)$")
_WEIGHT_FILE = re.compile(r"\.(h5|hdf5|weights|safetensors|json|ckpt[\w-]*)$")
_OUR_FILES = (folder.CONFIG_FILE, savedmodel.GRAPH_FILE, huggingface.WEIGHTS_FILE)

_MODEL_FILES = (
    *("*config*.json", "training.json", "tokenizer.json", "vocab*", "*.model"),
    *("*.h5", "*.safetensors*", "*.index", "*.data-*", "*.pb", "variables/*"),
    *("merges.txt", "member-*/*"),
)

_Read = Callable[[Path, Mapping[str, Any]], Checkpoint]


def load_checkpoint(
    source: PathLike,
    config_path: PathLike | None = None,
    overrides: Mapping[str, Any] | None = None,
) -> Checkpoint:
    """Reads any MODEL. `overrides` replace entries of its config."""
    with located(source):
        path = locate(source)
        home = _home_of(path)
        config_file = Path(config_path) if config_path else _config_in(home)
    values = read_json_object(config_file)
    with located(source):
        read, target = _format_of(path, values)
        if "format_version" in values:
            encoder = {**values.get("encoder", {}), **(overrides or {})}
            values = values | {"encoder": encoder}
        else:
            values = {**values, **(overrides or {})}
        kind = _tokenizer_kind(values)
        tokenizer = kind.find(home) or kind.find(config_file.parent)
        return replace(read(target, values), tokenizer=tokenizer)


def load_reader_checkpoint(source: PathLike, **options: int | None) -> Checkpoint:
    """A MODEL that can answer, with the window options that are not None."""
    checkpoint = load_checkpoint(source)
    reading = checkpoint.reading_with(**options)
    with located(source):
        if checkpoint.head is None and checkpoint.encoder.architecture != "t5":
            raise InputError(
                "its answer head is untrained; fine-tune it first with "
                f"albert-qa train DATA --model {source} --out DIR"
            )
        checkpoint.require_tokenizer()
    return replace(checkpoint, reading=reading)


def is_ensemble(source: PathLike) -> bool:
    config = Path(source) / folder.CONFIG_FILE
    return config.is_file() and "members" in read_json_object(config)


def load_config(path: PathLike, overrides: Mapping[str, Any]) -> Checkpoint:
    """The config of any format, and the tokenizer beside it, without weights."""
    values = read_json_object(path)
    parse = huggingface.parse_config if "model_type" in values else google.parse_config
    with located(path):
        if "format_version" in values:
            encoder = parse_backbone({**values.get("encoder", {}), **overrides})
        elif t5.is_config(values := {**values, **overrides}):
            encoder = t5.parse_config(values)
        else:
            encoder = parse(values)
        tokenizer = _tokenizer_kind(values).find(Path(path).parent)
    return Checkpoint(encoder, {}, tokenizer=tokenizer, untrained=("",))


def load_tokenizer(source: PathLike) -> Tokenizer:
    """The tokenizer of any MODEL."""
    with located(source):
        home = _home_of(locate(source))
        kind = _tokenizer_kind(read_json_object(_config_in(home)))
        return require_found(kind.find(home))


def _tokenizer_kind(values: Mapping[str, Any]) -> type[Tokenizer]:
    return PieceTokenizer if t5.is_config(values.get("encoder", values)) else Tokenizer


def files_of(source: PathLike) -> list[Path]:
    """The files that loading a MODEL may read."""
    with located(source):
        path = locate(source)
    home = _home_of(path)
    return [path, *(file for pattern in _MODEL_FILES for file in home.glob(pattern))]


def locate(source: PathLike) -> Path:
    """The file, checkpoint prefix or folder on this machine."""
    if source == SHIPPED:
        package = Path(__file__).parents[1]
        in_wheel = package / _SHIPPED_FOLDER
        return in_wheel if in_wheel.exists() else package.parent / _SHIPPED_FOLDER
    path = Path(source).expanduser()
    prefix = Path(_CHECKPOINT_PART.sub("", str(path)))
    if _is_prefix(prefix):
        return prefix
    if path.exists():
        return path.parent if path.name in _OUR_FILES else path
    # What looks like a mistyped path must not be sent to the Hub as a name.
    if (
        isinstance(source, str)
        and _HUB_NAME.fullmatch(source)
        and not _WEIGHT_FILE.search(source)
        and not Path(path.parts[0]).exists()
    ):
        return hub.download(source)
    raise InputError("no such file or folder")


def _home_of(path: Path) -> Path:
    return path if path.is_dir() else path.parent


def _is_prefix(path: Path) -> bool:
    return Path(f"{path}.index").exists()


def _config_in(home: Path) -> Path:
    if (home / folder.CONFIG_FILE).exists():
        return home / folder.CONFIG_FILE
    found = sorted([*home.glob("*bert_config*.json"), *home.glob("*t5_config*.json")])
    if not found:
        raise InputError("not a model: found no config.json or albert_config.json")
    return _only(found, "configs")


def _format_of(path: Path, values: Mapping[str, Any]) -> tuple[_Read, Path]:
    if "format_version" in values:
        folder.require_known_version(values["format_version"])
        if "members" in values:
            raise InputError("this is an ensemble; name one of the members inside it")
        home = _home_of(path)
        exported = (home / savedmodel.GRAPH_FILE).exists()
        return savedmodel.read if exported else folder.read, home
    if path.is_dir():
        if huggingface.has_weights(path):
            return huggingface.read, path
        if "model_type" in values:
            raise InputError(
                f"found no {huggingface.WEIGHTS_FILE}; pytorch_model.bin is a pickle "
                "and is never read, so save the model again with Transformers"
            )
        found = [index.with_suffix("") for index in path.glob("*.index")]
        found += [
            file
            for file in path.iterdir()
            if file.suffix in (".h5", ".hdf5") or h5py.is_hdf5(file)
        ]
        if not found:
            raise InputError("found a config but no weights")
        path = _only(sorted(found), "sets of weights")
    return google.read if _is_prefix(path) else bert4keras.read, path


def _only(paths: list[Path], kind: str) -> Path:
    if len(paths) > 1:
        listed = list_some([path.name for path in paths])
        raise InputError(f"found several {kind} ({listed}); name or keep just one")
    return paths[0]

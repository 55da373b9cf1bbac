"""Our model folder: config.json, model.weights.h5 and the tokenizer's files."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from albert_qa.config import Calibration, HeadConfig, ReadingConfig
from albert_qa.errors import InputError
from albert_qa.files import write_json
from albert_qa.weights import hdf5
from albert_qa.weights.checkpoint import (
    Arrays,
    Checkpoint,
    as_precision,
    parse_backbone,
)

FORMAT_VERSION = 1
CONFIG_FILE = "config.json"
WEIGHTS_FILE = "model.weights.h5"
_RANGES = "int8_ranges/"


def require_known_version(version: object) -> None:
    if version != FORMAT_VERSION:
        raise InputError(
            f"written in format {version}, but this albert_qa reads format "
            f"{FORMAT_VERSION}; upgrade albert_qa"
        )


@contextmanager
def _complete() -> Iterator[None]:
    try:
        yield
    except (KeyError, TypeError) as error:
        raise InputError(
            f"{CONFIG_FILE} has a missing or wrong entry: {error}"
        ) from error


def parse_reading(values: Mapping[str, Any]) -> ReadingConfig:
    with _complete():
        reading = ReadingConfig(**values)
        if fitted := values.get("calibration"):
            weights = {key: tuple(fitted[key]) for key in ("answer", "abstention")}
            reading = replace(reading, calibration=Calibration(**fitted | weights))
        return reading


def described(values: Mapping[str, Any], arrays: Arrays) -> Checkpoint:
    """The arrays with what our config.json says of them."""
    with _complete():
        encoder = parse_backbone(values["encoder"])
        head = values["head"] and HeadConfig(**values["head"])
        reading = values["reading"] and parse_reading(values["reading"])
        return Checkpoint(encoder, arrays, head, reading=reading)


def write_description(checkpoint: Checkpoint, folder: Path) -> None:
    checkpoint.require_tokenizer().save(folder)
    write_json(
        folder / CONFIG_FILE,
        {
            "format_version": FORMAT_VERSION,
            "head": checkpoint.head and asdict(checkpoint.head),
            "encoder": asdict(checkpoint.encoder),
            "reading": asdict(checkpoint.reading_with()),
        },
    )


def read(folder: Path, values: Mapping[str, Any]) -> Checkpoint:
    stored, _ = hdf5.read_arrays(folder / WEIGHTS_FILE)
    arrays = {name: as_precision(array, np.float32) for name, array in stored.items()}
    ranges = {
        name.removeprefix(_RANGES): arrays.pop(name)
        for name in stored
        if name.startswith(_RANGES)
    }
    return replace(described(values, arrays), ranges=ranges)


def write(checkpoint: Checkpoint, folder: Path, *, float16: bool = False) -> None:
    """Writes the config last, so that a folder that has one is whole."""
    kind = np.float16 if float16 else np.float32
    arrays = {name: as_precision(a, kind) for name, a in checkpoint.arrays.items()}
    arrays |= {_RANGES + name: own for name, own in checkpoint.ranges.items()}
    hdf5.write_arrays(folder / WEIGHTS_FILE, arrays)
    write_description(checkpoint, folder)

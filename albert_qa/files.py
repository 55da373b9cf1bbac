"""Reads users' files, and writes ours so that a failure loses nothing."""

import gzip
import json
import os
import re
import secrets
import shutil
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

from albert_qa.errors import InputError, located

PathLike: TypeAlias = str | os.PathLike[str]

MAX_FILE_BYTES = 2**30
_VALUE_START = re.compile(r"[^\s\ufeff]")
_GZIP_MAGIC = b"\x1f\x8b"


def read_bytes(path: PathLike) -> bytes:
    """A file's content, unpacked if it is gzipped."""
    try:
        with open(path, "rb") as file:
            zipped = file.peek(2).startswith(_GZIP_MAGIC)
            stream = gzip.GzipFile(fileobj=file) if zipped else file
            data = stream.read(MAX_FILE_BYTES + 1)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path}: the gzip file is cut short or damaged") from error
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    if len(data) > MAX_FILE_BYTES:
        raise InputError(f"{path}: larger than the limit of {MAX_FILE_BYTES:,} bytes")
    return data


def decode(data: bytes) -> str:
    """UTF-8, UTF-16 or UTF-32 text, with its line ends as they are."""
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        # Bytes do not say which older code page they are in, and a guess can misread.
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"line {line}: not UTF-8 or UTF-16 text, or cut short; "
            "save the file as UTF-8"
        ) from error


def parse_json(text: str) -> list[tuple[int, Any]]:
    """The JSON values of a text, such as one a line, with the lines they start on."""
    decoder = json.JSONDecoder(strict=False)
    values: list[tuple[int, Any]] = []
    line, counted, position = 1, 0, 0
    try:
        while (found := _VALUE_START.search(text, position)) or not values:
            start = found.start() if found else position
            line, counted = line + text.count("\n", counted, start), start
            value, position = decoder.raw_decode(text, start)
            values.append((line, value))
    except json.JSONDecodeError as error:
        raise InputError(
            f"line {error.lineno}, column {error.colno}: not valid JSON, "
            f"or cut short ({error.msg.removesuffix(' at')})"
        ) from error
    except (RecursionError, ValueError):
        raise InputError("the JSON is nested too deeply or has a huge number") from None
    return values


def read_json_object(path: PathLike) -> dict[str, Any]:
    data = read_bytes(path)
    with located(path):
        (_, content), *more = parse_json(decode(data))
        if more or not isinstance(content, dict):
            raise InputError("expected one JSON object")
    return content


def write_json(path: PathLike, content: object) -> None:
    with atomic_file(path) as draft:
        draft.write_text(json.dumps(content, indent=2) + "\n", encoding="ascii")


def _draft_beside(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f".{path.name}.{secrets.token_hex(4)}.part")


@contextmanager
def atomic_file(path: PathLike) -> Iterator[Path]:
    """Yields a path to write, which replaces `path` only if all goes well."""
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise InputError(f"{path}: exists and is not a regular file")
    draft = _draft_beside(target)
    draft.touch()
    try:
        if target.exists():
            shutil.copymode(target, draft)
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def require_unused_folder(path: PathLike) -> None:
    target = Path(path)
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise InputError(f"{path}: already exists; choose a new or empty folder")


@contextmanager
def atomic_folder(path: PathLike) -> Iterator[Path]:
    """Yields a folder to fill, which becomes `path` only if all goes well."""
    require_unused_folder(path)
    target = Path(path).resolve()
    draft = _draft_beside(target)
    draft.mkdir()
    try:
        yield draft
        if target.exists():
            target.rmdir()
        draft.rename(target)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def require_apart(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Refuses an output that is also an input or another output."""
    taken = list(inputs)
    for output in outputs:
        if any(_is_same(output, other) for other in taken):
            raise InputError(f"{output}: this command already reads or writes it")
        taken.append(output)


def _is_same(one: Path, other: Path) -> bool:
    if one.exists() and other.exists():
        return one.samefile(other)
    return one.resolve() == other.resolve()

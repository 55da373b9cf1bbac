"""Reads users' files, and writes ours so that a failure loses nothing."""

import gzip
import json
import logging
import os
import re
import secrets
import shutil
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeAlias

import chardet

from albert_qa.errors import InputError, located

log = logging.getLogger(__name__)

PathLike: TypeAlias = str | os.PathLike[str]

MAX_FILE_BYTES = 2**30
_VALUE_START = re.compile(r"[^\s\ufeff]")
_CODE_PAGES = (  # those of Windows
    *(f"cp{number}" for number in (874, 932, 949, *range(1250, 1257))),
    *("gb18030", "big5hkscs"),
)
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *_CODE_PAGES,
)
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


@lru_cache(maxsize=1)  # some files are read twice
def _note_code_page(path: str, name: str) -> None:
    log.warning("%s: read as %s. If letters look wrong, save it as UTF-8", path, name)


def _is_damaged_utf8(data: bytes) -> bool:
    text = data.decode(errors="replace")
    beyond_ascii = len(text) - len(text.encode("ascii", "ignore"))
    return beyond_ascii > 3 * text.count("\ufffd")


def decode(data: bytes, path: PathLike) -> str:
    """The text of a file, with its line ends as they are."""
    found = chardet.detect(
        data, max_bytes=MAX_FILE_BYTES, include_encodings=_ENCODINGS, compat_names=False
    )
    encoding = found["encoding"] or "utf-8"
    if encoding in _CODE_PAGES and _is_damaged_utf8(data):
        encoding = "utf-8"  # to name the damage, and not to misread every other letter
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"line {line}: not text, or cut short") from error
    if encoding in _CODE_PAGES and not text.isascii():  # bytes cannot prove a code page
        _note_code_page(str(path), encoding)
    return text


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
        (_, content), *more = parse_json(decode(data, path))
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

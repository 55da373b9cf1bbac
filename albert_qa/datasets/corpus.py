"""The lines of a corpus of any size."""

import gzip
import io
import json
import zlib
from collections.abc import Iterator
from pathlib import Path

from albert_qa.datasets.documents import files_in, read_documents
from albert_qa.errors import InputError, located
from albert_qa.files import decode, parse_json, read_bytes

_LONGEST_LINE = 100_000  # characters; a longer one is read in parts


def lines_of(path: Path) -> Iterator[str]:
    """Of a text file, gzipped or not, or a folder. Of JSON, its strings."""
    suffixes = {suffix.lower() for suffix in path.suffixes}
    if path.is_dir():
        for file in files_in(path):
            yield from lines_of(file)
    elif ".pdf" in suffixes:
        yield from read_documents([path])[str(path)].splitlines()
    elif ".json" in suffixes:
        data = read_bytes(path)
        with located(path):
            yield from _strings([value for _, value in parse_json(decode(data, path))])
    else:
        is_json = ".jsonl" in suffixes
        for number, line in enumerate(
            _lines(path, -1 if is_json else _LONGEST_LINE), 1
        ):
            if is_json and line.strip():
                with located(f"{path}: record {number}"):
                    yield from _strings(parse_json(line)[0][1])
            elif line.strip():
                yield line


def _lines(path: Path, longest: int) -> Iterator[str]:
    try:
        with (
            gzip.open(path)
            if path.suffix.lower() == ".gz"
            else open(path, "rb") as file
        ):
            text = io.TextIOWrapper(file, json.detect_encoding(file.peek(4)[:4]))
            while line := text.readline(longest):
                yield line
    except (UnicodeDecodeError, EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{path}: not UTF-8 or UTF-16 text, or cut short") from error


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _strings(item)
    elif isinstance(value, dict):
        yield from _strings([item for key, item in value.items() if key != "id"])

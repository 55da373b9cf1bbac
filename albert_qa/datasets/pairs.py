"""What only T5 trains on: source and target columns, or plain text."""

from pathlib import Path

from albert_qa.datasets import read_examples, tables
from albert_qa.datasets.documents import TEXT_SUFFIXES, read_documents
from albert_qa.datasets.fields import Record
from albert_qa.datasets.questions import entries_of
from albert_qa.errors import InputError, located
from albert_qa.files import PathLike, read_bytes
from albert_qa.records import Example, TextPair

_SOURCE = ("source", "source_text", "input", "input_text")
_TARGET = ("target", "target_text", "output")


def read_for_t5(path: PathLike) -> list[TextPair] | list[Example] | list[str]:
    """Pairs or questions, by the file's columns. Else the texts of a file or folder."""
    path = Path(path)
    if not path.is_dir() and not (data := read_bytes(path)).startswith(b"%PDF-"):
        if pairs := _pairs(data, path):
            return pairs
        try:
            return read_examples(path)
        except InputError as error:
            if tables.NO_HEADER not in str(error):
                raise
            if not {suffix.lower() for suffix in path.suffixes} & {*TEXT_SUFFIXES}:
                raise InputError(f'{error}, or "source" and "target"') from error
    return list(read_documents([path]).values())


def _pairs(data: bytes, path: Path) -> list[TextPair]:
    pairs: list[TextPair] = []
    with located(path):
        try:
            entries = list(entries_of(data, path, (_SOURCE, _TARGET)))
        except InputError as error:
            if tables.NO_HEADER in str(error):
                return []
            raise
        for entry in entries:
            with located(entry.place):
                record = Record(entry.values)
                if not pairs and None in (record.get(*_SOURCE), record.get(*_TARGET)):
                    return []
                pairs.append(
                    TextPair(
                        record.require(str, *_SOURCE), record.require(str, *_TARGET)
                    )
                )
    return pairs

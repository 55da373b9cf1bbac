"""Finds the questions in a file of any supported format, with labels as given."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from albert_qa.datasets import tables
from albert_qa.datasets.annotations import labels_of
from albert_qa.datasets.fields import CONTEXT, ID, QUESTION, Record
from albert_qa.errors import InputError, list_some, located
from albert_qa.files import PathLike, decode, parse_json, read_bytes
from albert_qa.records import Example, is_blank

_ZIP_MAGIC = b"PK\x03\x04"
_OLD_EXCEL_MAGIC = b"\xd0\xcf\x11\xe0"


@dataclass(frozen=True, slots=True)
class _Entry:
    """One question's record, and what the records around it said."""

    place: str
    values: Any
    title: str = ""
    context: str | None = None


def read_questions(path: PathLike) -> list[Example]:
    """A question without an id gets its number in the file."""
    data = read_bytes(path)
    with located(path):
        entries = entries_of(data, path, (CONTEXT, QUESTION))
        examples = [_example(entry) for entry in entries]
        if not examples:
            raise InputError("the file has no questions")
        taken = {example.id for example in examples}
        for index, example in enumerate(examples):
            if not example.id:
                key = str(index + 1)
                examples[index] = replace(
                    example, id=f"#{key}" if key in taken else key
                )
        if all(is_blank(example.question) for example in examples):
            ids = list_some([example.id for example in examples])
            raise InputError(f"question {ids}: the question is blank")
    return examples


def entries_of(
    data: bytes, path: PathLike, columns: tables.Columns
) -> Iterator[_Entry]:
    """The records of a file. A table must have the columns."""
    suffixes = {suffix.lower() for suffix in Path(path).suffixes}
    if data.startswith(_OLD_EXCEL_MAGIC):
        raise InputError("an old or encrypted Excel file; save it as .xlsx or CSV")
    if data.startswith(_ZIP_MAGIC):
        rows = tables.workbook_records(data, columns)
    else:
        text = decode(data, path)
        is_json = suffixes & {".json", ".jsonl"} or text.lstrip().startswith(("{", "["))
        if is_json and not suffixes & {".csv", ".tsv", ".md"}:
            return _json_entries(text)
        rows = tables.text_records(text, columns)
    return (_Entry(place, values) for place, values in rows)


def _json_entries(text: str) -> Iterator[_Entry]:
    documents = parse_json(text)
    for line, document in documents:
        yield from _inside(
            _Entry(f"line {line}" if len(documents) > 1 else "", document)
        )


def _inside(entry: _Entry) -> Iterator[_Entry]:
    """Walks lists, and SQuAD's data, paragraphs and qas, down to the questions."""
    name, items, shared = "", entry.values, entry
    if not isinstance(items, list):
        with located(entry.place or "the file"):
            record = Record(entry.values)
            if record.values.keys() == {"header"}:  # MRQA's first line
                return
            nested = ("qas", "paragraphs", "data")
            name = next((name for name in nested if name in record.values), "")
            if not name or (name == "data" and isinstance(record.get(name), dict)):
                if not entry.place and record.get(*QUESTION, "data") is None:
                    raise InputError('"data" is missing; see docs/data.md for formats')
                yield entry
                return
            items = record.require(list, name)
            context = record.require(str, *CONTEXT) if name == "qas" else None
        shared = replace(
            entry, title=str(record.get("title") or entry.title), context=context
        )
    place = ".".join(filter(None, (entry.place, name)))
    if place.count("[") > 8:
        raise InputError(f"{place}: the JSON is nested too deeply")
    for index, item in enumerate(items):
        yield from _inside(
            _Entry(f"{place}[{index}]", item, shared.title, shared.context)
        )


def _example(entry: _Entry) -> Example:
    record = Record(entry.values)
    given = record.get(*ID)
    key = str(int(given) if isinstance(given, float) and given.is_integer() else given)
    key = "" if given is None else key.strip()
    with located(f"question {key}" if key else entry.place or "the file"):
        # Label Studio keeps a task's own fields one level down.
        task = Record(record.get("data")) if "data" in record.values else record
        question = task.require(str, *QUESTION)
        context = (
            task.require(str, *CONTEXT) if entry.context is None else entry.context
        )
        title = str(task.get("title") or entry.title)
        return Example(key, question, context, labels_of(record, context), title)

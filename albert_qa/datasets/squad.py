"""SQuAD 1.1 and 2.0 JSON."""

from collections.abc import Iterator
from typing import Any

from albert_qa.errors import InputError, list_some, located
from albert_qa.records import Example, Label, is_blank

_KINDS: dict[type, str] = {list: "a list", str: "text"}


def parse_squad(content: Any) -> list[Example]:
    examples: dict[str, Example] = {}
    for place, context, record in _questions(content):
        with located(place):
            given_id = _object(record).get("id")
        key = str(len(examples) + 1 if given_id is None else given_id)
        with located(place if given_id is None else f"question {key}"):
            if key in examples:
                raise InputError("another question has the same id")
            question = _field(record, "question", str)
            examples[key] = Example(key, question, context, _labels(record))
    if not examples:
        raise InputError("the file has no questions")
    if all(is_blank(example.question) for example in examples.values()):
        raise InputError(f"question {list_some(list(examples))}: the question is blank")
    return list(examples.values())


def _questions(content: Any) -> Iterator[tuple[str, str, Any]]:
    with located("not in SQuAD's format"):
        articles = _field(content, "data", list)
    for a, article in enumerate(articles):
        with located(f"data[{a}]"):
            paragraphs = _field(article, "paragraphs", list)
        for p, paragraph in enumerate(paragraphs):
            place = f"data[{a}].paragraphs[{p}]"
            with located(place):
                context = _field(paragraph, "context", str)
                records = _field(paragraph, "qas", list)
            for q, record in enumerate(records):
                yield f"{place}.qas[{q}]", context, record


def _labels(record: dict[str, Any]) -> tuple[Label, ...] | None:
    listed = record.get("answers") is not None
    answers = _field(record, "answers", list) if listed else []
    labels = tuple(label for label in map(_label, answers) if label.text.strip())
    if labels:
        return labels
    impossible = record.get("is_impossible")
    if impossible is None:
        return () if listed and not answers else None
    # Said to be answerable, yet without an answer: unlabelled, never "no answer".
    return () if str(impossible).lower() in ("true", "1") else None


def _label(answer: Any) -> Label:
    with located("answers"):
        text = _field(answer, "text", str)
    start = str(answer.get("answer_start")).removesuffix(".0")
    return Label(text, int(start) if start.isdecimal() else None)


def _object(record: Any) -> dict[str, Any]:
    if not isinstance(record, dict):
        raise InputError(f"expected a JSON object, got {record!r:.40}")
    return record


def _field(record: Any, name: str, kind: type) -> Any:
    if name not in _object(record):
        raise InputError(f'"{name}" is missing')
    if not isinstance(value := record[name], kind):
        raise InputError(f'"{name}" must be {_KINDS[kind]}, got {value!r:.40}')
    return value

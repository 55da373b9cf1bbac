"""The official prediction file, and our file of details."""

import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from albert_qa.errors import InputError, located
from albert_qa.files import PathLike, decode, parse_json, read_bytes
from albert_qa.records import Answer, answer_fields


def read_predictions(path: PathLike) -> dict[str, Answer]:
    """Either kind of file. The official one has no offsets, and NaN for confidence."""
    data = read_bytes(path)
    with located(path):
        (_, first), *more = rows = parse_json(decode(data, path))
        if more or (isinstance(first, dict) and {"id", "confidence"} <= first.keys()):
            return _details(rows)
        if not isinstance(first, dict):
            raise InputError("expected one JSON object of answers by question id")
        for key, text in first.items():
            if not isinstance(text, str):
                raise InputError(
                    f"question {key}: expected the answer's text, got {text!r:.40}"
                )
    return {key: Answer(text, None, None, math.nan) for key, text in first.items()}


def _details(rows: list[tuple[int, Any]]) -> dict[str, Answer]:
    answers = {}
    for line, row in rows:
        match row:
            case {
                "id": str(key) | int(key),
                "text": str(text),
                "start": int() | None as start,
                "end": int() | None as end,
                "confidence": float() | int() as confidence,
            } if str(key) not in answers and 0 <= confidence <= 1:
                answers[str(key)] = Answer(text, start, end, confidence)
            case _:
                raise InputError(
                    f"line {line}: expected a new id, with text, start, end and a "
                    "confidence from 0 to 1"
                )
    return answers


def write_predictions(path: Path, answers: Mapping[str, Answer]) -> None:
    texts = {key: answer.text for key, answer in answers.items()}
    path.write_text(json.dumps(texts, indent=0) + "\n", encoding="ascii")


def write_details(path: Path, answers: Mapping[str, Answer]) -> None:
    with path.open("w", encoding="ascii") as file:
        for key, answer in answers.items():
            print(json.dumps({"id": key} | answer_fields(answer)), file=file)

"""The official prediction file, and our file of details."""

import json
from collections.abc import Mapping
from pathlib import Path

from albert_qa.errors import InputError
from albert_qa.files import PathLike, read_json_object
from albert_qa.records import Answer


def read_predictions(path: PathLike) -> dict[str, str]:
    predictions = read_json_object(path)
    for key, text in predictions.items():
        if not isinstance(text, str):
            raise InputError(
                f"{path}: question {key}: expected the answer's text, got {text!r:.40}"
            )
    return predictions


def write_predictions(path: Path, answers: Mapping[str, Answer]) -> None:
    texts = {key: answer.text for key, answer in answers.items()}
    path.write_text(json.dumps(texts, indent=0) + "\n", encoding="ascii")


def write_details(path: Path, answers: Mapping[str, Answer]) -> None:
    fields = ("text", "start", "end", "confidence")
    with path.open("w", encoding="ascii") as file:
        for key, answer in answers.items():
            details = {"id": key} | {field: getattr(answer, field) for field in fields}
            print(json.dumps(details), file=file)

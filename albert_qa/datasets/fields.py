"""A record of a user's file, whose fields go by several names."""

import re
from collections.abc import Mapping
from functools import cache
from typing import Any

from albert_qa.errors import InputError

CONTEXT = ("context", "passage", "paragraph", "text", "document")
QUESTION = ("question", "query", "question_text")
ANSWER = ("answers", "answer", "answer_text")
ID = ("id", "qid", "question_id")

_KINDS: dict[type, str] = {list: "a list", str: "text"}


@cache
def plain_name(name: str) -> str:
    """`Answer Start` and `answerStart` are both `answer_start`."""
    return "_".join(
        re.findall(r"[^\W_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name))
    ).lower()


class Record:
    def __init__(self, values: Any) -> None:
        if not isinstance(values, Mapping):
            raise InputError(f"expected a JSON object, got {values!r:.40}")
        self.values = {plain_name(name): value for name, value in values.items()}

    def get(self, *names: str) -> Any:
        """The first of these fields that is there, or None."""
        found = (self.values.get(name) for name in names)
        return next((value for value in found if value is not None), None)

    def require(self, kind: type, *names: str) -> Any:
        if (value := self.get(*names)) is None:
            raise InputError(f'"{names[0]}" is missing')
        if not isinstance(value, kind):
            raise InputError(f'"{names[0]}" must be {_KINDS[kind]}, got {value!r:.40}')
        return value

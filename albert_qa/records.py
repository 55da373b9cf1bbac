"""Text flows one way through these: Example, Window, SpanLogits, Answer, Scores."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from albert_qa.errors import InputError

Ints: TypeAlias = NDArray[np.int32]
Floats: TypeAlias = NDArray[np.float32]

MODEL_INPUTS = ("input_ids", "token_type_ids", "attention_mask")


@dataclass(frozen=True, slots=True)
class Label:
    """A gold answer. `start` is None when its place in the context is unknown."""

    text: str
    start: int | None = None


@dataclass(frozen=True, slots=True)
class Example:
    """A question on a context.

    `answers` is empty when the context has no answer, and None when the question
    has no label.
    """

    id: str
    question: str
    context: str
    answers: tuple[Label, ...] | None = None
    title: str = field(default="", compare=False)


@dataclass(frozen=True, slots=True)
class TextPair:
    """What a T5 model is to write for a source."""

    source: str
    target: str


def examples_digest(examples: Iterable[Example | TextPair | str]) -> str:
    digest = hashlib.sha256()
    for e in examples:
        if isinstance(e, Example):
            labels = e.answers and [(label.text, label.start) for label in e.answers]
            content: object = [e.id, e.question, e.context, labels]
        else:
            content = e if isinstance(e, str) else [e.source, e.target]
        digest.update(json.dumps(content).encode())
    return digest.hexdigest()


def is_blank(text: str) -> bool:
    """Whether the text shows nothing."""
    return not any(c.isprintable() for c in text if not c.isspace())


def require_question(question: str) -> None:
    if is_blank(question):
        raise InputError("the question is blank")


@dataclass(frozen=True, slots=True, eq=False)
class Tokens:
    """Token `i` has id `ids[i]` and covers `text[starts[i]:ends[i]]`."""

    ids: Ints
    starts: Ints
    ends: Ints

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, part: slice | NDArray[np.intp]) -> "Tokens":
        return Tokens(self.ids[part], self.starts[part], self.ends[part])


@dataclass(frozen=True, slots=True, eq=False)
class Window:
    """One model input: `prefix`, a stretch of the context, and a separator."""

    example: Example
    prefix: Ints  # [CLS] question [SEP]
    context: Tokens
    separator: int
    index: int  # among the example's windows
    count: int  # of the example's windows

    def __len__(self) -> int:
        return len(self.prefix) + len(self.context) + 1


@dataclass(frozen=True, slots=True, eq=False)
class SpanLogits:
    """A model's scores for each position of a window. Position 0 is "no answer"."""

    window: Window
    start: Floats
    end: Floats


@dataclass(frozen=True, slots=True)
class Answer:
    """`context[start:end] == text`. An abstention has no text and no offsets."""

    text: str
    start: int | None
    end: int | None
    confidence: float
    source: str | None = None  # from `search`: the document's name
    sentence: str | None = None  # from `search`: the sentence around the answer


def answer_fields(answer: Answer) -> dict[str, object]:
    """What files and replies say of an answer."""
    return {key: getattr(answer, key) for key in ("text", "start", "end", "confidence")}


NOTHING_TO_READ = Answer("", None, None, 1.0)


class Scores(Mapping[str, float]):
    """Percentages and counts, under the keys of the official SQuAD 2.0 scorer."""

    def __init__(self, values: Mapping[str, float]) -> None:
        self._values = dict(values)

    @property
    def exact(self) -> float:
        return self["exact"]

    @property
    def f1(self) -> float:
        return self["f1"]

    def __getitem__(self, key: str) -> float:
        return self._values[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return f"Scores({self._values})"

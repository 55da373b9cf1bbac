"""Where a system is right and wrong, and how well it knows."""

import math
import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any

import numpy as np

from albert_qa.answers.metrics import RIGHT_F1, score_answer
from albert_qa.answers.uncertainty import interval, p_value
from albert_qa.records import Answer, Example

ERROR_KINDS = {
    "False answer": "The text has no answer, but the system gave one.",
    "Missed answer": "The text has an answer, but the system abstained.",
    "Wrong boundary": "The answer shares words with a right one, but is not the same.",
    "Wrong span": "The answer shares no word with a right one.",
}
_QUESTION_WORD = re.compile(r"\b(what|who|when|where|which|why|how)(?:m|se)?\b")
_RELIABILITY_BINS = 10


@dataclass(frozen=True, slots=True)
class Outcome:
    """One question's result. A confidence that is not known is NaN."""

    example: Example
    answer: Answer
    exact: float
    f1: float

    @property
    def error_kind(self) -> str | None:
        if self.exact:
            return None
        false, missed, boundary, span = ERROR_KINDS
        if not self.example.answers:
            return false
        if not self.answer.text:
            return missed
        return boundary if self.f1 else span


@dataclass(frozen=True, slots=True)
class Estimate:
    """A percentage, and its 95% interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True, slots=True)
class Row:
    name: str
    questions: int
    exact: Estimate
    f1: Estimate


@dataclass(frozen=True, slots=True)
class Difference:
    """One system's F1 less another's, on the same questions."""

    f1: Estimate
    p_value: float
    better: int
    worse: int


def outcomes_of(
    examples: Iterable[Example], answers: Mapping[str, Answer]
) -> list[Outcome]:
    outcomes = []
    for example in examples:
        answer, context = answers[example.id], example.context
        if answer.text and answer.start is None and answer.text in context:
            # Without offsets, the occurrence at or after the gold answer is likeliest.
            near = next((label.start or 0 for label in example.answers or ()), 0)
            start = context.find(answer.text, max(near - len(answer.text), 0))
            start = start if start >= 0 else context.find(answer.text)
            answer = replace(answer, start=start, end=start + len(answer.text))
        outcomes.append(Outcome(example, answer, *score_answer(example, answer.text)))
    return outcomes


def row_of(name: str, outcomes: Sequence[Outcome]) -> Row:
    exact = _estimate([outcome.exact for outcome in outcomes], outcomes)
    return Row(
        name, len(outcomes), exact, _estimate([o.f1 for o in outcomes], outcomes)
    )


def breakdowns(outcomes: Sequence[Outcome]) -> dict[str, list[Row]]:
    """Scores by each property of a question."""
    properties: dict[str, Callable[[Example], tuple[int, str] | None]] = {
        "Answerability": lambda e: (0, "answerable" if e.answers else "unanswerable"),
        "Question word": _question_word,
        "Question length, in words": lambda e: _band(e.question, (6, 10, 14)),
        "Answer length, in words": lambda e: (
            _band(e.answers[0].text, (1, 3, 6, 12)) if e.answers else None
        ),
        "Context length, in words": lambda e: _band(e.context, (100, 150, 300, 2000)),
    }
    tables = {}
    for title, group_of in properties.items():
        groups: dict[tuple[int, str], list[Outcome]] = {}
        for outcome in outcomes:
            if group := group_of(outcome.example):
                groups.setdefault(group, []).append(outcome)
        tables[title] = [row_of(key[1], groups[key]) for key in sorted(groups)]
    return {title: rows for title, rows in tables.items() if rows}


def difference(ours: Sequence[Outcome], theirs: Sequence[Outcome]) -> Difference:
    gains = [a.f1 - b.f1 for a, b in zip(ours, theirs, strict=True)]
    return Difference(
        _estimate(gains, ours),
        p_value(gains, [outcome.example.context for outcome in ours]),
        sum(gain > 0 for gain in gains),
        sum(gain < 0 for gain in gains),
    )


def errors_by_kind(outcomes: Sequence[Outcome]) -> dict[str, list[Outcome]]:
    """The most confident first."""
    ranked = sorted(outcomes, key=lambda o: -np.nan_to_num(o.answer.confidence))
    return {kind: [o for o in ranked if o.error_kind == kind] for kind in ERROR_KINDS}


class Reliability:
    """Of the answers that were given, and that have a confidence."""

    def __init__(self, outcomes: Sequence[Outcome]) -> None:
        given = [
            o for o in outcomes if o.answer.text and not math.isnan(o.answer.confidence)
        ]
        given.sort(key=lambda outcome: -outcome.answer.confidence)
        self.answers, self._questions = len(given), len(outcomes)
        self._confidence = np.array([outcome.answer.confidence for outcome in given])
        self._right = np.array([outcome.f1 >= RIGHT_F1 for outcome in given], float)

    def precision_by_coverage(self) -> tuple[Any, Any]:
        """The share of all questions answered, and the precision, as the bar falls."""
        counts = np.arange(1, self.answers + 1)
        return counts / self._questions, self._right.cumsum() / counts

    def bins(self) -> tuple[Any, Any, Any]:
        """Mean confidence, share right and count, in tenths of confidence."""
        tenth = np.minimum(self._confidence * _RELIABILITY_BINS, _RELIABILITY_BINS - 1)
        _, group, sizes = np.unique(
            np.floor(tenth), return_inverse=True, return_counts=True
        )
        means = (np.bincount(group, v) / sizes for v in (self._confidence, self._right))
        return next(means), next(means), sizes

    @property
    def calibration_error(self) -> float:
        confidence, right, sizes = self.bins()
        return float(np.average(np.abs(confidence - right), weights=sizes))


def _estimate(values: Sequence[float], outcomes: Sequence[Outcome]) -> Estimate:
    low, high = interval(values, [outcome.example.context for outcome in outcomes])
    return Estimate(100 * fmean(values), 100 * low, 100 * high)


def _question_word(example: Example) -> tuple[int, str]:
    found = _QUESTION_WORD.search(example.question.lower())
    return (0, found[1]) if found else (1, "other")


def _band(text: str, tops: tuple[int, ...]) -> tuple[int, str]:
    index = bisect_left(tops, len(text.split(maxsplit=tops[-1])))
    if index == len(tops):
        return index, f"over {tops[-1]}"
    least = tops[index - 1] + 1 if index else 1
    return index, f"{least} to {tops[index]}" if least < tops[index] else str(least)

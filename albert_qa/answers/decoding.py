"""Turns the logits of a question's windows into answers, or an abstention."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import accumulate

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from albert_qa.config import ReadingConfig
from albert_qa.errors import InputError
from albert_qa.records import NOTHING_TO_READ, Answer, SpanLogits
from albert_qa.text.words import widen

_RIVALS = 10  # the answers that share the confidence with "no answer"
_SURE = 1e-3  # shares nearer than this to 0 or 1 say no more


@dataclass(frozen=True, slots=True)
class Span:
    """A candidate answer in the context of the example whose id is `source`."""

    text: str
    start: int
    end: int
    score: float
    source: str


class SpanPool:
    """The best distinct answers over any number of windows, in constant memory.

    Scores are raw logits: a softmax per window could not rank windows.
    """

    def __init__(self, reading: ReadingConfig, top_k: int = 1) -> None:
        self.reading = reading
        self._top_k = top_k
        self._size = max(top_k, _RIVALS)
        self.candidates: list[Span] = []  # best first
        self.null_score = math.inf

    @classmethod
    def of(
        cls, stream: Iterable[SpanLogits], reading: ReadingConfig, top_k: int = 1
    ) -> "SpanPool":
        pool = cls(reading, top_k)
        for logits in stream:
            pool.add(logits)
        return pool

    def add(self, logits: SpanLogits) -> None:
        null_score = float(logits.start[0] + logits.end[0])
        if not math.isfinite(null_score):
            raise InputError("the model gives scores that are not finite")
        spans = _best_first(logits, self.reading.max_answer_length)
        self.offer(_first_distinct(spans, self._size), null_score)

    def offer(self, spans: Iterable[Span], null_score: float) -> None:
        self.null_score = min(self.null_score, null_score)
        ranked = sorted([*self.candidates, *spans], key=_rank)
        self.candidates = _first_distinct(ranked, self._size)

    def answers(self) -> list[Answer]:
        """The `top_k` best answers, or none if the reader abstains."""
        spans, fitted = self.candidates[: self._top_k], self.reading.calibration
        if not spans or self.null_score - spans[0].score > self.reading.threshold:
            return []
        if fitted:
            chances = (_chance(fitted.answer, self.evidence(span)) for span in spans)
            confidences = list(accumulate(chances, min))  # none above a better span's
            if confidences[0] < fitted.least_confidence:
                return []
        else:
            confidences = [self._share([span.score]) for span in spans]
        return [
            Answer(span.text, span.start, span.end, confidence, span.source)
            for span, confidence in zip(spans, confidences, strict=True)
        ]

    def best(self, *, with_source: bool = False) -> Answer:
        """The best answer, or an abstention."""
        if answers := self.answers():
            return answers[0] if with_source else replace(answers[0], source=None)
        if not self.candidates:
            return NOTHING_TO_READ
        if fitted := self.reading.calibration:
            return Answer(
                "", None, None, _chance(fitted.abstention, self.null_evidence())
            )
        return Answer("", None, None, self._share([self.null_score]))

    def evidence(self, span: Span) -> tuple[float, ...]:
        """The span's lead over "no answer", and the log odds of any span that overlaps
        it, as most right answers do. Stored calibrations depend on this definition."""
        near = {
            rival
            for rival in (span, *self.candidates[:_RIVALS])
            if rival.source == span.source
            and rival.start < span.end
            and span.start < rival.end
        }
        share = self._share([rival.score for rival in near])
        return 1.0, span.score - self.null_score, _log_odds(share)

    def null_evidence(self) -> tuple[float, ...]:
        return 1.0, _log_odds(self._share([self.null_score]))

    def _share(self, scores: list[float]) -> float:
        """Of one softmax over "no answer" and the best spans."""
        rivals = [self.null_score, *(span.score for span in self.candidates[:_RIVALS])]
        top = max(rivals)
        own, total = (math.fsum(math.exp(s - top) for s in g) for g in (scores, rivals))
        return min(own / total, 1.0)


def _log_odds(share: float) -> float:
    return math.log((share + _SURE) / (1 - share + _SURE))


def _chance(weights: tuple[float, ...], evidence: tuple[float, ...]) -> float:
    return (1 + math.tanh(float(np.dot(weights, evidence)) / 2)) / 2  # the logistic


def _first_distinct(spans: Iterable[Span], count: int) -> list[Span]:
    found: dict[str, Span] = {}
    for span in spans:
        found.setdefault(span.text, span)
        if len(found) == count:
            break
    return list(found.values())


def decode_stream(
    stream: Iterable[SpanLogits], reading: ReadingConfig
) -> Iterator[tuple[str, Answer]]:
    """Yields each example's id and answer once the last of its windows has come."""
    pools: dict[str, SpanPool] = {}
    unread: dict[str, int] = {}
    for logits in stream:
        key = logits.window.example.id
        if key not in pools:
            pools[key], unread[key] = SpanPool(reading), logits.window.count
        pools[key].add(logits)
        unread[key] -= 1
        if not unread[key]:
            del unread[key]
            yield key, pools.pop(key).best()


def _rank(span: Span) -> tuple[float, str, int]:
    return -span.score, span.source, span.start


def _best_first(logits: SpanLogits, max_answer_length: int) -> Iterator[Span]:
    window = logits.window
    tokens, context = window.context, window.example.context
    inside = slice(len(window.prefix), len(window) - 1)
    width = min(max_answer_length, len(tokens))
    ends = np.concatenate([logits.end[inside], np.full(width - 1, -np.inf, np.float32)])
    scores = logits.start[inside, None] + sliding_window_view(ends, width)
    flat = scores.ravel()  # [first token * width + extra tokens]
    while (score := float(flat[index := int(flat.argmax())])) > -math.inf:
        flat[index] = -np.inf
        first, extra = divmod(index, width)
        start, end = widen(
            context, int(tokens.starts[first]), int(tokens.ends[first + extra])
        )
        if start < end:
            yield Span(context[start:end], start, end, score, window.example.id)

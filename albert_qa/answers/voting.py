"""Weighted voting on answers."""

from collections.abc import Sequence
from dataclasses import replace

from albert_qa.answers.metrics import normalized_words
from albert_qa.records import Answer


def ballot(answer: Answer) -> str:
    """What an answer votes for. An abstention votes for ""."""
    return " ".join(normalized_words(answer.text))


def vote(answers: Sequence[Answer], weights: Sequence[float]) -> list[Answer]:
    """The answers voted for, the winner first, each as its heaviest voter gave it.

    A tie goes to the heaviest voter. An answer's confidence is its voters', weighted
    by their share of all votes.
    """
    heaviest_first = sorted(zip(answers, weights, strict=True), key=lambda v: -v[1])
    voters: dict[str, list[tuple[Answer, float]]] = {}
    for answer, weight in heaviest_first:
        voters.setdefault(ballot(answer), []).append((answer, weight))
    # Rounded, so that 0.1 + 0.2 ties with 0.3.
    ranked = sorted(voters.values(), key=lambda v: -round(sum(w for _, w in v), 9))
    return [
        replace(
            group[0][0],
            confidence=sum(a.confidence * w for a, w in group) / sum(weights),
        )
        for group in ranked
    ]

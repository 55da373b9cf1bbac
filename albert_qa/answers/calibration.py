"""Fits a reader's confidence and its threshold on labelled questions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from albert_qa.answers.decoding import SpanPool
from albert_qa.answers.metrics import RIGHT_F1, score_answer
from albert_qa.config import Calibration, ReadingConfig
from albert_qa.errors import InputError
from albert_qa.records import Example

FEWEST_QUESTIONS = 20
_Z = 1.2816  # a one-sided 90% bound


@dataclass(frozen=True, slots=True)
class Fitted:
    """The new settings, and how they do on the questions that they were fitted on."""

    reading: ReadingConfig
    questions: int
    answered: int
    precision: float
    f1_before: float
    f1_after: float


def require_enough(questions: int) -> None:
    if questions < FEWEST_QUESTIONS:
        raise InputError(
            f"too little data to calibrate on: {questions} questions; "
            f"give at least {FEWEST_QUESTIONS}, and better some hundreds"
        )


def fit(
    examples: Sequence[Example],
    pools: Sequence[SpanPool],
    precision: float | None = None,
) -> Fitted:
    """For the best F1 or, with `precision`, for the most answers that keep it."""
    pairs = [(e, p) for e, p in zip(examples, pools, strict=True) if p.candidates]
    require_enough(len(pairs))
    reading = pools[0].reading
    f1 = np.array([score_answer(e, p.candidates[0].text)[1] for e, p in pairs])
    silent_f1 = np.array([score_answer(e, "")[1] for e, _ in pairs])
    doubt = np.array([p.null_score - p.candidates[0].score for _, p in pairs])
    evidence = np.array([p.evidence(p.candidates[0]) for _, p in pairs])
    null_evidence = np.array([p.null_evidence() for _, p in pairs])
    right = f1 >= RIGHT_F1

    weights = _logistic(evidence, right)
    calibration = Calibration(
        answer=tuple(weights.tolist()),
        abstention=tuple(_logistic(null_evidence, silent_f1).tolist()),
    )
    threshold = _best_threshold(doubt, f1 - silent_f1)
    if precision is None:
        answered = doubt <= threshold
    else:
        confidence = 1 / (1 + np.exp(-evidence @ weights))
        threshold = max(threshold, 0.0)
        open_to = doubt <= threshold
        least = _least_confidence(confidence[open_to], right[open_to], precision)
        calibration = replace(calibration, least_confidence=least)
        answered = open_to & (confidence >= least)
    return Fitted(
        replace(reading, threshold=threshold, calibration=calibration),
        len(pairs),
        int(answered.sum()),
        float(right[answered].mean()) if answered.any() else 0.0,
        100 * float(np.mean([score_answer(e, p.best().text)[1] for e, p in pairs])),
        100 * float(np.where(answered, f1, silent_f1).mean()),
    )


def _logistic(features: Any, outcomes: Any) -> Any:
    """Newton's method, with a prior that keeps few questions from giving certainty."""
    weights = np.zeros(features.shape[1])
    for _ in range(50):
        p = 1 / (1 + np.exp(-features @ weights))
        slope = features.T @ (p - outcomes) + weights
        curvature = (features.T * p * (1 - p)) @ features + np.eye(len(weights))
        weights -= np.linalg.solve(curvature, slope) / 2  # half steps cannot overshoot
    return weights


def _best_threshold(doubt: Any, gain: Any) -> float:
    """The cut on doubt below which answering gains most; of ties, the nearest 0."""
    values, groups = np.unique(doubt, return_inverse=True)
    gains = np.concatenate([[0], np.bincount(groups, gain).cumsum()])
    cuts = np.concatenate(
        [[values[0] - 1], (values[:-1] + values[1:]) / 2, [values[-1] + 1]]
    )
    best = cuts[np.isclose(gains, gains.max())]
    return float(best[np.abs(best).argmin()])


def _least_confidence(confidence: Any, right: Any, precision: float) -> float:
    """The lowest cut above which Wilson's lower bound still reaches the precision."""
    values, groups = np.unique(-confidence, return_inverse=True)
    n = np.bincount(groups).cumsum()
    p = np.bincount(groups, right).cumsum() / n
    spread = _Z * np.sqrt(p * (1 - p) / n + _Z**2 / (4 * n**2))
    bound = (p + _Z**2 / (2 * n) - spread) / (1 + _Z**2 / n)
    if not np.any(bound >= precision):
        raise InputError(
            f"too little data, or too weak a reader, to promise precision {precision}: "
            f"these questions support at most {bound.max(initial=0):.2f}"
        )
    return float(-values[np.flatnonzero(bound >= precision)[-1]]) - 1e-9

"""The mean of several models' scores, whatever their tokenizers and windows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from albert_qa.answers.decoding import SpanPool
from albert_qa.config import ReadingConfig
from albert_qa.records import SpanLogits
from albert_qa.text.windows import NO_ANSWER, span_positions


@dataclass(frozen=True, slots=True)
class Opinion:
    """One model's logits for all windows of one example, in order."""

    logits: Sequence[SpanLogits]
    weight: float = 1.0


def mean_pool(
    opinions: Sequence[Opinion], reading: ReadingConfig, top_k: int = 1
) -> SpanPool:
    """Averages the models that share windows per window, and the rest per span."""
    alike: dict[tuple[object, ...], list[Opinion]] = {}
    for opinion in opinions:
        if opinion.logits and opinion.weight:
            alike.setdefault(_layout(opinion), []).append(opinion)
    groups = [_mean_per_window(group) for group in alike.values()]
    pools = [SpanPool.of(group.logits, reading, top_k) for group in groups]
    if len(pools) == 1:
        return pools[0]

    combined = SpanPool(reading, top_k)
    if pools:
        weights = np.array([group.weight for group in groups], float)
        weights /= weights.sum()
        spans = list(
            {(s.start, s.end): s for p in pools for s in p.candidates}.values()
        )
        scores = [
            [_score(group, span.start, span.end, pool.null_score) for span in spans]
            for group, pool in zip(groups, pools, strict=True)
        ]
        combined.offer(
            [
                replace(span, score=float(mean))
                for span, mean in zip(spans, weights @ scores, strict=True)
            ],
            float(weights @ [pool.null_score for pool in pools]),
        )
    return combined


def _layout(opinion: Opinion) -> tuple[object, ...]:
    return tuple(
        (len(w.prefix), w.context.starts.tobytes(), w.context.ends.tobytes())
        for w in (logits.window for logits in opinion.logits)
    )


def _mean_per_window(opinions: list[Opinion]) -> Opinion:
    if len(opinions) == 1:
        return opinions[0]
    weights = [opinion.weight for opinion in opinions]
    means = []
    for same in zip(*(opinion.logits for opinion in opinions), strict=True):
        start, end = np.average([(s.start, s.end) for s in same], 0, weights)
        means.append(SpanLogits(same[0].window, start, end))
    return Opinion(means, sum(weights))


def _score(opinion: Opinion, start: int, end: int, neutral: float) -> float:
    """The span's best score in a window that holds it whole."""
    positions = span_positions([logits.window for logits in opinion.logits], start, end)
    return max(
        (
            float(logits.start[position[0]] + logits.end[position[1]])
            for logits, position in zip(opinion.logits, positions, strict=True)
            if position != NO_ANSWER
        ),
        default=neutral,
    )

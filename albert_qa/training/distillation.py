"""A teacher's beliefs as soft labels (Hinton et al., 2015).

They are spans of characters, so the teacher may have any tokenizer and any windows.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any, TypeAlias

import numpy as np

from albert_qa.answers.decoding import SpanPool
from albert_qa.ensemble import MEAN, Ensemble
from albert_qa.members import Member
from albert_qa.records import Example, Label
from albert_qa.text.windows import NO_ANSWER, span_positions
from albert_qa.training.batches import LabelledWindow

Belief: TypeAlias = dict[tuple[int, int], float]  # the rest of 1 is "no answer"

_TEMPERATURE = 2.0
_TEACHERS_SHARE = 0.5  # of each label


def beliefs_of(teacher: Any, examples: Sequence[Example]) -> dict[str, Belief]:
    """By question id. A teacher's logits are cached, so a resumed run is quick."""
    weights = [1.0]
    views: Iterable[list[SpanPool]]
    if not isinstance(teacher, Ensemble):
        views = ([result.pool] for result in Member(teacher).run(examples, True))
    elif teacher.method == MEAN:
        views = (pools[-1:] for _, pools in teacher.pools(examples, True))
    else:
        views, weights = (
            (pools for _, pools in teacher.pools(examples, True)),
            teacher.weights,
        )
    beliefs: dict[str, Belief] = {}
    for example, pools in zip(examples, views, strict=True):
        belief = beliefs[example.id] = {}
        for pool, weight in zip(pools, weights, strict=True):
            for span, chance in _softened(pool).items():
                belief[span] = belief.get(span, 0) + chance * weight / sum(weights)
    return beliefs


def with_teachers_labels(
    examples: Iterable[Example], beliefs: Mapping[str, Belief]
) -> list[Example]:
    """Each question that has no label gets the teacher's answer."""

    def answered(example: Example) -> Example:
        belief = beliefs[example.id]
        best = max(belief, key=belief.__getitem__, default=None)
        if best is None or belief[best] < 1 - sum(belief.values()):
            return replace(example, answers=())
        return replace(
            example, answers=(Label(example.context[slice(*best)], best[0]),)
        )

    return [answered(e) if e.answers is None else e for e in examples]


def softened_windows(
    windows: Iterable[LabelledWindow], beliefs: Mapping[str, Belief]
) -> list[LabelledWindow]:
    """In a window that does not hold a span, its share goes to "no answer"."""
    softened = []
    for key, group in groupby(windows, key=lambda item: item.window.example.id):
        own = list(group)
        shares = [Counter({NO_ANSWER: _TEACHERS_SHARE}) for _ in own]
        for span, chance in beliefs[key].items():
            places = span_positions([item.window for item in own], *span)
            for share, place in zip(shares, places, strict=True):
                share.update({place: chance * _TEACHERS_SHARE})
                share.subtract({NO_ANSWER: chance * _TEACHERS_SHARE})
        for item, share in zip(own, shares, strict=True):
            softened.append(
                replace(item, soft=tuple((*p, s) for p, s in share.items()))
            )
    return softened


def _softened(pool: SpanPool) -> Belief:
    if not pool.candidates:
        return {}
    null = pool.null_score - pool.reading.threshold
    scores = np.array([*(span.score for span in pool.candidates), null]) / _TEMPERATURE
    chances = np.exp(scores - np.logaddexp.reduce(scores)).tolist()
    return {(s.start, s.end): c for s, c in zip(pool.candidates, chances, strict=False)}

"""Beam search as Transformers does it, of which one beam is greedy search.

`xp` is NumPy when Python drives the search, and `keras.ops` inside a SavedModel.
"""

from typing import Any, NamedTuple

from albert_qa.text.pieces import END

_NEVER = -1e9


class Search(NamedTuple):
    tokens: Any  # [batch * beams, 1 + steps so far], beginning with the start token
    parents: Any  # [batch * beams], the row that each came from
    scores: Any  # [batch, beams], sums of log probabilities
    ended: Any  # [batch, beams], the best mean log probabilities of ended texts
    best: Any  # [batch, 1 + steps so far], the best of those texts, padded
    is_open: Any  # [batch], whether a better one may still come


def begin(xp: Any, batch: Any, beams: Any) -> Search:
    rows = xp.arange(batch * beams, dtype="int32")
    # The beams start alike, so only the first of them counts.
    scores = xp.reshape(xp.minimum(rows % beams, 1), (batch, beams))
    scores = xp.array(scores, "float32") * _NEVER
    return Search(
        tokens=xp.reshape(rows * 0, (-1, 1)),
        parents=rows // beams,
        scores=scores,
        ended=scores * 0 + _NEVER,
        best=xp.zeros((batch, 1), "int32"),
        is_open=xp.ones((batch,), "bool"),
    )


def advance(xp: Any, search: Search, top: Any, top_ids: Any, most_steps: Any) -> Search:
    """`top` has each row's best log probabilities: twice as many as there are beams."""
    (batch, beams), steps = xp.shape(search.scores), xp.shape(search.tokens)[1]

    def highest(values: Any, count: Any) -> Any:
        return xp.array(xp.argsort(-values, axis=1)[:, :count], "int32")

    def pick(values: Any, columns: Any) -> Any:
        return xp.take_along_axis(values, columns, axis=1)

    totals = xp.reshape(xp.reshape(search.scores, (-1, 1)) + top, (batch, -1))
    order = highest(totals, 2 * beams)
    totals, ids = pick(totals, order), pick(xp.reshape(top_ids, (batch, -1)), order)
    first_rows = xp.reshape(xp.arange(batch, dtype="int32") * beams, (-1, 1))
    rows = first_rows + order // (2 * beams)

    def texts(columns: Any) -> tuple[Any, Any]:
        parents = xp.reshape(pick(rows, columns), (-1,))
        last = xp.reshape(pick(ids, columns), (-1, 1))
        return xp.concatenate(
            [xp.take(search.tokens, parents, axis=0), last], 1
        ), parents

    ends = xp.logical_or(xp.equal(ids, END), steps >= most_steps)
    counted = ends[:, :beams] & xp.reshape(search.is_open, (-1, 1))
    length = xp.array(steps, "float32")
    means = xp.where(counted, totals[:, :beams] / length, _NEVER)
    winner = highest(means, 1)
    padded = xp.concatenate([search.best, search.best[:, :1]], 1)
    best = xp.where(pick(means, winner) > search.ended[:, :1], texts(winner)[0], padded)
    ended = xp.concatenate([search.ended, means], 1)
    ended = pick(ended, highest(ended, beams))

    going = xp.where(ends, _NEVER * 1e9, totals)
    kept = highest(going, beams)
    scores = pick(going, kept)
    is_open = search.is_open & (scores[:, 0] / length > ended[:, -1])
    return Search(*texts(kept), scores, ended, best, is_open)

"""How far a mean score can be trusted.

Questions on one context are alike, so they are drawn together where there are enough
contexts for that.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

_DRAWS = 2000
_FEWEST_CONTEXTS = 20


def interval(values: Sequence[float], contexts: Sequence[str]) -> tuple[float, float]:
    """The mean's 95% bootstrap interval."""
    sums, sizes = _clusters(values, contexts)
    rng = np.random.default_rng(0)
    draws = (rng.integers(len(sums), size=len(sums)) for _ in range(_DRAWS))
    means = [sums[draw].sum() / sizes[draw].sum() for draw in draws]
    low, high = np.quantile(means, [0.025, 0.975])
    return float(low), float(high)


def p_value(differences: Sequence[float], contexts: Sequence[str]) -> float:
    """Of a two-sided paired test, which swaps the two systems' answers at random."""
    sums, _ = _clusters(differences, contexts)
    rng = np.random.default_rng(0)
    totals = np.array([sums @ rng.choice([-1, 1], len(sums)) for _ in range(_DRAWS)])
    return float((1 + np.sum(np.abs(totals) >= abs(sums.sum()) - 1e-9)) / (1 + _DRAWS))


def _clusters(values: Sequence[float], contexts: Sequence[str]) -> tuple[Any, Any]:
    numbers: dict[str, int] = {}
    cluster = [numbers.setdefault(context, len(numbers)) for context in contexts]
    if len(numbers) < _FEWEST_CONTEXTS:
        cluster = list(range(len(values)))
    return np.bincount(cluster, values), np.bincount(cluster)

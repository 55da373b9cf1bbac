"""ROUGE and BLEU for generated text, as the mT5 title-generation results use them.

BLEU is NLTK's sentence BLEU-4 with smoothing method 1. ROUGE is the `rouge` package's
F score, which counts distinct n-grams and splits sentences at full stops.
"""

import math
import re
from collections import Counter
from collections.abc import Sequence
from itertools import product
from statistics import fmean

_CJK = re.compile("[\u3040-\u30ff\u3400-\u9fff]")


def score_texts(outputs: Sequence[str], targets: Sequence[str]) -> dict[str, float]:
    """Mean percentages, in lower case. By characters if most targets are Chinese."""
    by_character = fmean(bool(_CJK.search(target)) for target in targets) > 0.5
    rows = []
    for pair in zip(outputs, targets, strict=True):
        given, right = ((" ".join(t) if by_character else t).lower() for t in pair)
        rows.append((*_rouge(given, right), _bleu(given.split(), right.split())))
    names = ("rouge_1", "rouge_2", "rouge_l", "bleu")
    return {
        n: 100 * fmean(own)
        for n, own in zip(names, zip(*rows, strict=True), strict=True)
    }


def _grams(words: list[str], size: int) -> Counter[tuple[str, ...]]:
    return Counter(zip(*(words[shift:] for shift in range(size)), strict=False))


def _bleu(given: list[str], right: list[str]) -> float:
    if not set(given) & set(right):
        return 0.0
    logs = []
    for size in (1, 2, 3, 4):
        own = _grams(given, size)
        shared = (own & _grams(right, size)).total()
        logs.append(math.log((shared or 0.1) / max(own.total(), 1)))
    return math.exp(fmean(logs) + min(1 - len(right) / len(given), 0))


def _rouge(given: str, right: str) -> list[float]:
    sentences = [[part.split() for part in text.split(".")] for text in (given, right)]
    words = [[word for sentence in own for word in sentence] for own in sentences]
    scores = []
    for size in (1, 2):
        ours, theirs = (_grams(own, size).keys() for own in words)
        scores.append(2 * len(ours & theirs) / max(len(ours) + len(theirs), 1))
    shared = {word for a, b in product(*sentences) for word in _longest_common(a, b)}
    return [*scores, 2 * len(shared) / max(sum(len(set(own)) for own in words), 1)]


def _longest_common(given: list[str], right: list[str]) -> tuple[str, ...]:
    above: list[tuple[str, ...]] = [()] * (len(given) + 1)
    for wanted in right:
        row: list[tuple[str, ...]] = [()]
        for index, word in enumerate(given):
            longer = max(row[index], above[index + 1], key=len)
            row.append((*above[index], word) if word == wanted else longer)
        above = row
    return above[-1]

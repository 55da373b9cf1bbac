"""Shortens a training window to the sentences that bear on its question.

Time goes by tokens, and most of a context has little to teach.
"""

from dataclasses import replace

import numpy as np

from albert_qa.text.sentences import sentence_starts
from albert_qa.training.batches import LabelledWindow

EXCERPT_LENGTH = 72  # with the question: about a sentence and a half
_LEAST_SURROUNDINGS = 32  # context tokens besides the answer


def excerpt(item: LabelledWindow) -> LabelledWindow:
    """Keeps the answer's sentence, then those most like the question, in order."""
    window, tokens, offset = item.window, item.window.context, len(item.window.prefix)
    room = max(EXCERPT_LENGTH - offset - 1, item.end - item.start + _LEAST_SURROUNDINGS)
    if len(tokens) <= room:
        return item
    starts = sentence_starts(window.example.context, tokens.starts[0], tokens.ends[-1])
    sentence = np.searchsorted(starts, tokens.ends - 1, side="right")
    position = np.arange(len(tokens))

    # A word of the question says less the more often the context repeats it.
    _, kind, repeats = np.unique(tokens.ids, return_inverse=True, return_counts=True)
    match = np.isin(tokens.ids, window.prefix) / repeats[kind] + 1e-6
    score = np.bincount(sentence, match)[sentence]
    distance = np.abs(
        position - np.bincount(sentence, match * position)[sentence] / score
    )
    if item.start:
        first, last = item.start - offset, item.end - offset
        own = (sentence >= sentence[first]) & (sentence <= sentence[last])
        score[own] = np.inf
        distance[own] = np.maximum(first - position, position - last)[own]

    kept = np.sort(np.lexsort((distance, -score))[:room])
    moved = {0: 0} | {
        offset + old: offset + new for new, old in enumerate(kept.tolist())
    }
    soft = tuple(
        (moved[start], moved[end], share)
        for start, end, share in item.soft
        if start in moved and end in moved
    )
    shortened = replace(window, context=tokens[kept])
    return LabelledWindow(shortened, moved[item.start], moved[item.end], soft)

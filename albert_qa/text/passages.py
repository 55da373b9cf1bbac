"""Picks the windows worth reading in long text, by BM25 (Robertson et al., 1994)."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import groupby

import numpy as np

from albert_qa.config import ReadingConfig
from albert_qa.records import Example, Window
from albert_qa.text.tokenizer import Tokenizer
from albert_qa.text.windows import cut_windows

_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_WORD = re.compile(rf"[^\W_{_UNSPACED}]+|[{_UNSPACED}]")
_PASSAGE_WORDS = 80  # each passage overlaps the next by half


def windows_to_read(
    examples: Iterable[Example],
    tokenizer: Tokenizer,
    reading: ReadingConfig,
    together: bool = False,
    *,
    quiet: bool = False,
) -> Iterator[Window]:
    """At most `max_windows` of each example or, `together`, of them all. In order."""
    windows = cut_windows(examples, tokenizer, reading, quiet=quiet)
    if not reading.max_windows:
        yield from windows
        return
    index_of = lru_cache(maxsize=16)(_Index)
    for _, group in groupby(windows, key=lambda w: together or id(w.example)):
        own = list(group)
        if len(own) <= reading.max_windows:
            yield from own
            continue
        documents = [list(d) for _, d in groupby(own, key=lambda w: id(w.example))]
        index = index_of(tuple(d[0].example.context for d in documents))
        yield from _picked(documents, index, reading.max_windows)


class _Index:
    def __init__(self, texts: Sequence[str]) -> None:
        import bm25s
        import Stemmer

        self._stem = Stemmer.Stemmer("english").stemWord
        self._places: list[tuple[int, int]] = []  # the text, and the middle character
        passages = []
        ids: dict[str, int] = {}
        step = _PASSAGE_WORDS // 2
        for number, text in enumerate(texts):
            words, starts = [], []
            for match in _WORD.finditer(text):
                words.append(ids.setdefault(self._stem(match[0].lower()), len(ids)))
                starts.append(match.start())
            for first in range(0, max(len(words) - step, 1), step):
                passages.append(passage := words[first : first + _PASSAGE_WORDS])
                middle = starts[first + len(passage) // 2] if words else 0
                self._places.append((number, middle))
        self._ids, self._bm25 = ids, bm25s.BM25()
        if ids:
            self._bm25.index((passages, dict(ids)), show_progress=False)

    def best_first(self, question: str) -> Iterator[tuple[int, int]]:
        stems = {self._stem(word.lower()) for word in _WORD.findall(question)}
        scores = np.zeros(len(self._places))
        if known := sorted(self._ids[stem] for stem in stems & self._ids.keys()):
            scores = self._bm25.get_scores_from_ids(known)
        return (self._places[row] for row in np.argsort(-scores, kind="stable"))


def _picked(documents: list[list[Window]], index: _Index, most: int) -> list[Window]:
    """For each of the best passages, the window that has it nearest its middle."""
    middles = [
        np.array([w.context.starts[len(w.context) // 2] for w in windows])
        for windows in documents
    ]
    chosen = set()
    for document, place in index.best_first(documents[0][0].example.question):
        chosen.add((document, int(np.abs(middles[document] - place).argmin())))
        if len(chosen) == most:
            break
    picked = []
    for document, group in groupby(sorted(chosen), key=lambda pair: pair[0]):
        own = [documents[document][number] for _, number in group]
        picked += [replace(w, index=i, count=len(own)) for i, w in enumerate(own)]
    return picked

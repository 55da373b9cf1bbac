"""Feeds any number of windows to an engine, in constant memory."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Protocol

from albert_qa.records import Floats, Ints, SpanLogits, Window
from albert_qa.text.windows import pack, split_by_tokens

_SORTED_TOGETHER = 1024


class Engine(Protocol):
    batch_tokens: int

    def __call__(self, batch: dict[str, Ints]) -> tuple[Floats, Floats]:
        """Start and end logits, each [batch, length]."""


def stream_logits(engine: Engine, windows: Iterable[Window]) -> Iterator[SpanLogits]:
    """Each window's logits. Windows of like length run together, so order is lost."""
    remaining = iter(windows)
    while group := sorted(islice(remaining, _SORTED_TOGETHER), key=len):
        for part in split_by_tokens([len(w) for w in group], engine.batch_tokens):
            batch = group[part]
            for window, start, end in zip(batch, *engine(pack(batch)), strict=True):
                yield SpanLogits(window, start[: len(window)], end[: len(window)])

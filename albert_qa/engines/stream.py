"""Feeds any number of windows to an engine, in constant memory."""

from collections.abc import Iterable, Iterator
from itertools import groupby, islice
from typing import Protocol

from albert_qa.records import Floats, Ints, SpanLogits, Window
from albert_qa.text.windows import pack, split_by_tokens

_SORTED_TOGETHER = 1024


class Engine(Protocol):
    batch_tokens: int
    pads: bool  # whether a batch may hold windows of several lengths

    def __call__(self, batch: dict[str, Ints]) -> tuple[Floats, Floats]:
        """Start and end logits, each [batch, length]."""


def batches_of(
    windows: Iterable[Window], most_tokens: int, pad: bool
) -> Iterator[list[Window]]:
    """Windows of like length go together, so their order is lost."""
    remaining = iter(windows)
    while group := sorted(islice(remaining, _SORTED_TOGETHER), key=len):
        for _, run in groupby(group, key=lambda window: pad or len(window)):
            alike = list(run)
            for part in split_by_tokens([len(w) for w in alike], most_tokens):
                yield alike[part]


def stream_logits(engine: Engine, windows: Iterable[Window]) -> Iterator[SpanLogits]:
    for batch in batches_of(windows, engine.batch_tokens, engine.pads):
        for window, start, end in zip(batch, *engine(pack(batch)), strict=True):
            yield SpanLogits(window, start[: len(window)], end[: len(window)])

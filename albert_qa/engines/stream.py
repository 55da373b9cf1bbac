"""Feeds any number of windows to an engine, in constant memory."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, groupby, islice
from typing import TypeAlias

from albert_qa.records import Floats, Ints, SpanLogits, Window
from albert_qa.text.windows import pack, split_by_tokens

_SORTED_TOGETHER = 1024
_FEWEST_FOR_EACH_LANE = 6  # batches; with fewer, all cores work on one at a time

Run: TypeAlias = Callable[[dict[str, Ints]], tuple[Floats, Floats]]


class Engine:
    batch_tokens: int
    length_step: int | None = None  # a batch's lengths round up to one multiple of it
    lanes = 1  # how many batches `side_by_side` takes at once

    def __call__(self, batch: dict[str, Ints]) -> tuple[Floats, Floats]:
        """Start and end logits, each [batch, length]."""
        raise NotImplementedError

    @property
    def side_by_side(self) -> Run:
        """The same, for a thread on each lane."""
        return self


def batches_of(
    windows: Iterable[Window], most_tokens: int, length_step: int | None = None
) -> Iterator[list[Window]]:
    """Windows of like length go together, so their order is lost."""
    remaining = iter(windows)
    while group := sorted(islice(remaining, _SORTED_TOGETHER), key=len):
        for _, run in groupby(group, lambda w: length_step and -len(w) // length_step):
            alike = list(run)
            for part in split_by_tokens([len(w) for w in alike], most_tokens):
                yield alike[part]


def stream_logits(engine: Engine, windows: Iterable[Window]) -> Iterator[SpanLogits]:
    batches = batches_of(windows, engine.batch_tokens, engine.length_step)
    first = list(islice(batches, enough := _FEWEST_FOR_EACH_LANE * engine.lanes))
    if engine.lanes == 1 or len(first) < enough:
        for batch in chain(first, batches):
            yield from _logits(engine, batch)
        return
    run, waiting = engine.side_by_side, deque[Future[list[SpanLogits]]]()
    # A second thread for each lane has the next batch ready when one ends.
    with ThreadPoolExecutor(2 * engine.lanes) as pool:
        for batch in chain(first, batches):
            waiting.append(pool.submit(_logits, run, batch))
            if len(waiting) > 4 * engine.lanes:
                yield from waiting.popleft().result()
        for future in waiting:
            yield from future.result()


def _logits(run: Run, batch: list[Window]) -> list[SpanLogits]:
    return [
        SpanLogits(window, start[: len(window)], end[: len(window)])
        for window, start, end in zip(batch, *run(pack(batch)), strict=True)
    ]

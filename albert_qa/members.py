"""An ensemble's members: each runs alone, and its logits are kept on disk."""

import gc
import hashlib
import logging
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from albert_qa import cache
from albert_qa.answers.decoding import SpanPool
from albert_qa.errors import InputError
from albert_qa.files import PathLike
from albert_qa.generative_reader import GenerativeReader
from albert_qa.records import Example, Floats, SpanLogits, Window, examples_digest
from albert_qa.text.passages import windows_to_read
from albert_qa.weights import hdf5
from albert_qa.weights.sources import load_reader_checkpoint

if TYPE_CHECKING:
    from albert_qa.reader import Reader

    AnyReader = Reader | GenerativeReader

log = logging.getLogger(__name__)

_FILE = "logits.h5"
_FEWEST_CACHED = 100  # questions; fewer are quicker to answer again than to keep


class Result(NamedTuple):
    """A member's view of one example. A T5 model has no logits."""

    pool: SpanPool
    logits: list[SpanLogits] | None


class Member:
    """A reader, or a MODEL that is loaded only while it runs."""

    def __init__(
        self, source: "AnyReader | PathLike", dtype: str = "auto", **options: int | None
    ) -> None:
        self._source, self._dtype, self._options = source, dtype, options
        self._caches = True

    def reader(self) -> "AnyReader":
        from albert_qa.reader import reader_of

        if not isinstance(self._source, str | os.PathLike):
            return self._source
        checkpoint = load_reader_checkpoint(self._source, **self._options)
        return reader_of(checkpoint, self._dtype)

    def keep_loaded(self) -> None:
        """For a server, whose users' requests must leave nothing on disk."""
        self._source, self._caches = self.reader(), False

    def run(
        self,
        examples: Sequence[Example],
        show_progress: bool,
        top_k: int = 1,
        together: bool = False,
    ) -> Iterator[Result]:
        """Runs now, and then gives each example's result."""
        cached = self._caches and not together and len(examples) >= _FEWEST_CACHED
        results = _results(
            self.reader(), examples, show_progress, top_k, together, cached
        )
        if isinstance(self._source, str | os.PathLike):
            gc.collect()  # a Keras model is freed only with its cycles
        return results


def _results(
    reader: "AnyReader",
    examples: Sequence[Example],
    show_progress: bool,
    top_k: int,
    together: bool,
    cached: bool,
) -> Iterator[Result]:
    if isinstance(reader, GenerativeReader):
        pools = reader.pools(examples, show_progress, top_k, together)
        return (Result(pool, None) for pool in pools)
    compute = partial(_table, reader, examples, together, show_progress)
    table = _cached(compute, _cache_entry(reader, examples)) if cached else compute()
    reading = reader.reading
    windows = windows_to_read(examples, reader.tokenizer, reading, together, quiet=True)
    return (
        Result(SpanPool.of(logits, reading, top_k), logits)
        for logits in _by_example(examples, windows, table)
    )


def _by_example(
    examples: Sequence[Example], windows: Iterator[Window], table: Floats
) -> Iterator[list[SpanLogits]]:
    groups = groupby(windows, key=lambda window: window.example)
    owner, own = next(groups, (None, iter(())))
    used = 0
    for example in examples:
        logits = []
        if example is owner:
            for window in own:
                start, end = table[:, used : (used := used + len(window))]
                logits.append(SpanLogits(window, start, end))
            owner, own = next(groups, (None, iter(())))
        yield logits


def _table(
    reader: "Reader", examples: Sequence[Example], together: bool, show_progress: bool
) -> Floats:
    """[start or end, the positions of all windows in order]: 8 bytes a token."""
    order = {example.id: index for index, example in enumerate(examples)}
    parts = {
        (order[s.window.example.id], s.window.index): np.stack([s.start, s.end])
        for s in reader.logits(examples, together=together, show_progress=show_progress)
    }
    empty = np.zeros((2, 0), np.float32)
    return np.concatenate([empty, *(parts[key] for key in sorted(parts))], axis=1)


def _cache_entry(reader: "Reader", examples: Sequence[Example]) -> Path:
    reading = reader.reading
    return cache.entry(
        "logits",
        reader.checkpoint().fingerprint(),
        hashlib.sha256(reader.tokenizer.files["tokenizer.json"]).hexdigest(),
        (reading.max_length, reading.stride, reading.max_windows, reader.dtype),
        examples_digest(examples),
    )


def _cached(compute: Callable[[], Floats], entry: Path) -> Floats:
    with suppress(InputError):  # absent or damaged: compute it again
        stored: Floats = hdf5.read_arrays(entry / _FILE)[0]["logits"]
        return stored
    table = compute()
    cache.make_room(entry)
    try:
        hdf5.write_arrays(entry / _FILE, {"logits": table})
    except OSError as error:
        log.warning("%s: the logits were not cached: %s", entry.parent, error.strerror)
    return table

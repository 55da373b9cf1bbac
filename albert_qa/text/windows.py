"""Cuts examples into windows, labels them, and packs them into batches."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

import numpy as np

from albert_qa.config import ReadingConfig
from albert_qa.errors import InputError, list_some
from albert_qa.records import MODEL_INPUTS, Example, Ints, Window, is_blank
from albert_qa.text.tokenizer import Tokenizer

log = logging.getLogger(__name__)

MAX_QUESTION_TOKENS = 64
DEFAULT_OVERLAP = 128
NO_ANSWER = (0, 0)


def window_starts(length: int, room: int, stride: int | None) -> range:
    """Where windows of `room` tokens start, so that each token is in one."""
    step = min(stride, room) if stride else room - min(DEFAULT_OVERLAP, room // 2)
    return range(0, max(length - room, 0) + step if length else 0, step)


def cut_windows(
    examples: Iterable[Example],
    tokenizer: Tokenizer,
    reading: ReadingConfig,
    *,
    quiet: bool = False,
) -> Iterator[Window]:
    """The windows of each example in turn. A blank question or context has none."""
    encode_context = lru_cache(maxsize=64)(tokenizer.encode)
    before, after = tokenizer.question_start, tokenizer.question_end
    free = reading.max_length - len(before) - len(after) - 1
    if free < 2:
        raise InputError(f"--max-length {reading.max_length} leaves no room for text")
    limit = min(MAX_QUESTION_TOKENS, free * 2 // 3)
    shortened: dict[str, None] = {}
    for example in examples:
        if is_blank(example.question) or is_blank(example.context):
            continue
        question = tokenizer.encode(example.question.strip()).ids
        if len(question) > limit:
            shortened[f'"{" ".join(example.question[:30].split())}..."'] = None
        prefix = np.array([*before, *question[:limit], *after], np.int32)
        context = encode_context(example.context)
        room = reading.max_length - len(prefix) - 1
        starts = window_starts(len(context), room, reading.stride)
        for index, start in enumerate(starts):
            part = context[start : start + room]
            yield Window(example, prefix, part, tokenizer.sep_id, index, len(starts))
    if shortened and not quiet:
        log.warning(
            "Long questions were shortened to their first %d tokens: %s",
            limit,
            list_some(list(shortened), 3),
        )


def gold_positions(windows: Sequence[Window]) -> list[tuple[int, int]]:
    """For one example's windows: the positions of its first answer in each."""
    for label in windows[0].example.answers or ():
        if label.start is not None:
            return span_positions(windows, label.start, label.start + len(label.text))
    return [NO_ANSWER] * len(windows)


def span_positions(
    windows: Sequence[Window], start: int, end: int
) -> list[tuple[int, int]]:
    """The first and last position in each window of a span of characters.

    A window that does not hold the whole span gets `NO_ANSWER`.
    """
    overlaps = [
        np.flatnonzero((w.context.ends > start) & (w.context.starts < end))
        for w in windows
    ]
    # An answer may begin or end with characters that have no token, so "whole"
    # is measured by the tokens that any window has for it.
    extents = [
        (w.context.starts[hits[0]], w.context.ends[hits[-1]]) if len(hits) else None
        for w, hits in zip(windows, overlaps, strict=True)
    ]
    found = [extent for extent in extents if extent]
    whole = (found[0][0], found[-1][1]) if found else ()
    return [
        (len(w.prefix) + int(hits[0]), len(w.prefix) + int(hits[-1]))
        if extent == whole
        else NO_ANSWER
        for w, hits, extent in zip(windows, overlaps, extents, strict=True)
    ]


def pack(windows: Sequence[Window]) -> dict[str, Ints]:
    """The model's inputs, padded to the longest window."""
    shape = (len(MODEL_INPUTS), len(windows), max(map(len, windows)))
    ids, segments, mask = arrays = np.zeros(shape, np.int32)
    for row, window in enumerate(windows):
        first, length = len(window.prefix), len(window)
        ids[row, :first] = window.prefix
        ids[row, first : length - 1] = window.context.ids
        ids[row, length - 1] = window.separator
        segments[row, first:length] = 1
        mask[row, :length] = 1
    return dict(zip(MODEL_INPUTS, arrays, strict=True))


def padded(rows: Sequence[Sequence[int]]) -> Ints:
    array = np.zeros((len(rows), max(map(len, rows))), np.int32)
    for target, row in zip(array, rows, strict=True):
        target[: len(row)] = row
    return array


def split_by_tokens(lengths: Sequence[int], most_tokens: int) -> Iterator[slice]:
    """Splits ascending lengths into runs that pad to at most `most_tokens`."""
    first = 0
    for index, length in enumerate(lengths):
        if index > first and (index + 1 - first) * length > most_tokens:
            yield slice(first, index)
            first = index
    if lengths:
        yield slice(first, len(lengths))

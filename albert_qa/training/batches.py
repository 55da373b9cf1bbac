"""Labelled windows, in batches of like length."""

import logging
from collections.abc import Iterable, Sequence, Sized
from dataclasses import dataclass, replace
from itertools import groupby
from typing import TypeVar

import numpy as np

from albert_qa.answers.metrics import labelled
from albert_qa.config import ReadingConfig
from albert_qa.errors import InputError, list_some
from albert_qa.records import Example, Floats, Ints, Window, is_blank
from albert_qa.text.tokenizer import Tokenizer
from albert_qa.text.windows import NO_ANSWER, cut_windows, gold_positions, pack

log = logging.getLogger(__name__)

_BATCHES_SORTED_TOGETHER = 64
_Item = TypeVar("_Item", bound=Sized)


@dataclass(frozen=True, slots=True, eq=False)
class LabelledWindow:
    """A window, and its answer's first and last position. (0, 0) is no answer."""

    window: Window
    start: int
    end: int
    # A teacher's starts, ends and shares. The label above has the rest of 1.
    soft: tuple[tuple[int, int, float], ...] = ()

    def __len__(self) -> int:
        return len(self.window)

    @property
    def terms(self) -> int:
        """How many terms it adds to the mean that is the loss."""
        return 1

    @property
    def choices(self) -> int:
        """How many there are for each term."""
        return len(self.window.context) + 1


def label_windows(
    examples: Iterable[Example], tokenizer: Tokenizer, reading: ReadingConfig
) -> list[LabelledWindow]:
    """Leaves out, by name, each question whose label no window can show."""
    examples = labelled(examples)
    kept: list[LabelledWindow] = []
    used = set()
    windows = cut_windows(examples, tokenizer, reading)
    for key, group in groupby(windows, key=lambda window: id(window.example)):
        own = list(group)
        positions = gold_positions(own)
        if not own[0].example.answers or set(positions) != {NO_ANSWER}:
            kept += [LabelledWindow(w, *p) for w, p in zip(own, positions, strict=True)]
            used.add(key)
    left_out: dict[str, list[str]] = {}
    for example in examples:
        if id(example) not in used:
            left_out.setdefault(_why_left_out(example), []).append(example.id)
    reports = [
        f"{why}: questions {list_some(ids, 20)}" for why, ids in left_out.items()
    ]
    if not kept:
        raise InputError(f"nothing to train on, as {'; '.join(reports)}")
    for report in reports:
        log.warning("Left out, as %s", report)
    return kept


def _why_left_out(example: Example) -> str:
    if is_blank(example.question):
        return "the question is blank"
    if not example.answers:
        return "the context is blank"
    if all(label.start is None for label in example.answers):
        return "the answer is not in the context"
    return "no window holds the whole answer (raise --max-length or lower --stride)"


def usual_answer_length(windows: Iterable[LabelledWindow]) -> int:
    """The length in tokens that 99% of the answers keep to."""
    lengths = [w.end - w.start + 1 for w in windows if w.start] or [1]
    return int(np.quantile(lengths, 0.99, method="higher"))


def sampled(
    windows: Sequence[LabelledWindow], most_empty: int, seed: int | Sequence[int]
) -> list[LabelledWindow]:
    """The windows with an answer, and a few of each question's others.

    In a long document nearly all are empty, and would teach little but abstaining.
    """
    rng = np.random.default_rng(seed)
    kept = []
    for _, group in groupby(windows, key=lambda item: id(item.window.example)):
        own = list(group)
        empty = [item for item in own if not item.start]
        if len(empty) > most_empty:
            chosen = rng.choice(len(empty), most_empty, replace=False)
            own = [item for item in own if item.start] + [empty[i] for i in chosen]
        kept += own
    return kept


def unrelated_pairs(
    windows: Sequence[LabelledWindow], share: float, seed: int | Sequence[int]
) -> list[LabelledWindow]:
    """Questions on other contexts, with no answer: most of what a search reads."""
    rng = np.random.default_rng(seed)
    # Forms and contracts are all asked the same, and each has an answer of its own.
    answered = {
        (e.question, e.context)
        for item in windows
        if (e := item.window.example).answers
    }
    pairs = []
    for first, second in rng.integers(
        len(windows), size=(int(share * len(windows)), 2)
    ):
        asked, other = windows[first].window, windows[second].window
        text, labels = other.example.context, asked.example.answers or ()
        if (
            text == asked.example.context
            or (asked.example.question, text) in answered
            or any(label.text in text for label in labels)
        ):
            pairs.append(windows[first])  # so that every epoch has as many steps
        else:
            # No longer than the other window, whatever the length of the question.
            context = other.context[: max(len(other) - len(asked.prefix) - 1, 1)]
            window = replace(other, prefix=asked.prefix, context=context)
            pairs.append(LabelledWindow(window, *NO_ANSWER))
    return pairs


def shuffled_batches(
    windows: Sequence[_Item], batch_size: int, seed: int | Sequence[int]
) -> list[list[_Item]]:
    """One epoch. Each batch is sorted by length, and needs little padding."""
    rng = np.random.default_rng(seed)
    shuffled = [windows[index] for index in rng.permutation(len(windows))]
    batches = []
    pool_size = batch_size * _BATCHES_SORTED_TOGETHER
    for first in range(0, len(shuffled), pool_size):
        pool = sorted(shuffled[first : first + pool_size], key=len)
        batches += [pool[i : i + batch_size] for i in range(0, len(pool), batch_size)]
    return [batches[index] for index in rng.permutation(len(batches))]


def pack_labelled(
    batch: Sequence[LabelledWindow],
) -> tuple[dict[str, Ints], dict[str, Floats]]:
    """The model's inputs, and for each of its outputs a distribution over positions."""
    starts, ends = np.zeros((2, len(batch), max(map(len, batch))), np.float32)
    for row, item in enumerate(batch):
        label = item.start, item.end, 1 - sum(share for *_, share in item.soft)
        for start, end, share in (label, *item.soft):
            starts[row, start] += share
            ends[row, end] += share
    inputs = pack([item.window for item in batch])
    return inputs, {"start_logits": starts, "end_logits": ends}

"""Checks each label against its context, and repairs wrong offsets."""

import logging
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from albert_qa.records import Example, Label
from albert_qa.text.words import widen

log = logging.getLogger(__name__)


def repair_labels(examples: Iterable[Example]) -> list[Example]:
    """The examples with true offsets. A label that is not found gets no offset."""
    checked, repairs = [], 0
    for example in examples:
        if example.answers:
            labels = tuple(locate(label, example.context) for label in example.answers)
            repairs += sum(
                new.start is not None and not _is_in_place(old, example.context)
                for old, new in zip(example.answers, labels, strict=True)
            )
            example = replace(example, answers=labels)
        checked.append(example)
    if repairs:
        log.info("Answer offsets repaired: %d", repairs)
    return checked


def locate(label: Label, context: str) -> Label:
    """The label as it stands in the context, without spaces around it."""
    text = label.text.strip()
    if not text:
        return Label(label.text)
    hint = (label.start or 0) + label.text.index(text)
    if _is_in_place(label, context):
        return Label(text, hint)
    pattern = r"\s+".join(map(re.escape, text.split()))
    for flags in (re.NOFLAG, re.IGNORECASE):
        if matches := list(re.finditer(pattern, context, flags)):
            best = _likeliest(matches, hint, context)
            return Label(best.group(), best.start())
    return Label(text)


def _is_in_place(label: Label, context: str) -> bool:
    start = label.start
    return start is not None and start >= 0 and context.startswith(label.text, start)


def _likeliest(matches: list[re.Match[str]], hint: int, context: str) -> re.Match[str]:
    """A whole word before a part of one, then the nearest to the given offset."""
    ranks = [
        (widen(context, *match.span()) != match.span(), min(abs(o - hint) for o in own))
        for match, own in zip(matches, _offsets_by_tool(matches, context), strict=True)
    ]
    return matches[ranks.index(min(ranks))]


def _offsets_by_tool(
    matches: list[re.Match[str]], context: str
) -> Iterator[tuple[int, ...]]:
    """Each match's start as tools count it: CRLF as one or two, in UTF-16 or not."""
    previous = returns = surrogates = 0
    for match in matches:
        start = match.start()
        between = context[previous:start]
        returns += between.count("\r\n")
        units = len(between.encode("utf-16-le", "surrogatepass")) // 2
        surrogates += units - len(between)
        previous = start
        yield start, start - returns, start + surrogates, start - returns + surrogates

"""Checks each label against its context, and repairs wrong offsets."""

import logging
import re
import unicodedata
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
                new.start is not None and not is_in_place(old, example.context)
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
    if is_in_place(label, context):
        return Label(text, hint)
    words = unicodedata.normalize("NFC", text).split()
    pattern = r"\s+".join("".join(map(_any_spelling, word)) for word in words)
    if text.isdecimal() and text not in context:  # a spreadsheet's "1250" for "1,250"
        pattern = (
            r"(?<!\d)" + re.sub(r"\B(?=(\d{3})+$)", "[,. \u00a0]", text) + r"(?!\d)"
        )
    for flags in (re.NOFLAG, re.IGNORECASE):
        if matches := list(re.finditer(pattern, context, flags)):
            best = _likeliest(matches, hint, context)
            return Label(best.group(), best.start())
    return Label(text)


def _any_spelling(character: str) -> str:
    """Editors curl quotation marks, and some systems part accents from letters."""
    for alike in ("'\u2018\u2019", '"\u201c\u201d'):
        if character in alike:
            return f"[{alike}]"
    forms = {character, unicodedata.normalize("NFD", character)}
    return f"(?:{'|'.join(map(re.escape, sorted(forms)))})"


def is_in_place(label: Label, context: str) -> bool:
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

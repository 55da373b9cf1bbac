"""Finds where sentences begin, by punctuation alone."""

import re

from albert_qa.records import Answer

_BREAK = re.compile(
    # Not as in "J. Smith", "Dr. Smith" or "e.g. this".
    r"(?<!\b[A-Z])(?<!\b[DMS][rst])[.!?][\"')\]\u201d\u2019]*\s+(?![\sa-z])"
    r"|[\u3002\uff01\uff1f][\u201d\u300d]?\s*"
    r"|\n[^\S\n]*\n\s*"
)
_LONGEST = 400  # characters on either side of an answer


def sentence_starts(text: str, start: int, end: int) -> list[int]:
    """Where each sentence after the first begins in `text[start:end]`."""
    return [match.end() for match in _BREAK.finditer(text, start, end)]


def in_sentence(answer: Answer, text: str) -> tuple[str, str, str]:
    """The answer's sentence in three parts: before it, the answer, and after it."""
    start, end = answer.start or 0, answer.end or 0
    first, last = max(start - _LONGEST, 0), min(end + _LONGEST, len(text))
    starts = sentence_starts(text, first, last)
    first = max((at for at in starts if at <= start), default=first)
    last = min((at for at in starts if at >= end), default=last)
    return text[first:start].lstrip(), text[start:end], text[end:last].rstrip()

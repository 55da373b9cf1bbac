"""Word and sentence boundaries in the user's own string."""

import re
import unicodedata
from functools import cache

# Scripts without spaces, and Hangul, which joins particles to the noun that answers.
_UNSPACED_SCRIPTS = (
    *("CJK", "IDEOGRAPHIC", "HIRAGANA", "KATAKANA", "HALFWIDTH", "HANGUL"),
    *("THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN"),
)
_SOFT_HYPHEN = "\u00ad"
_LONGEST_WORD = 64  # a longer run is a code or a link
_LONGEST_SENTENCE = 300
_SENTENCE_END = re.compile(
    r"(?<!\b[A-Z])(?<!\b[DMS][rst])[.!?][\"\u201d)]*(?=\s+[^\sa-z])"
    r"|[\u3002\uff01\uff1f]|\n\s*\n"
)


@cache
def _is_mark(character: str) -> bool:
    return unicodedata.category(character).startswith("M")


@cache
def _is_in_word(character: str) -> bool:
    if unicodedata.name(character, "").startswith(_UNSPACED_SCRIPTS):
        return False
    letter = character.isalpha() or character.isdecimal()
    return letter or _is_mark(character) or character == _SOFT_HYPHEN


def widen(text: str, start: int, end: int) -> tuple[int, int]:
    """The span without outer spaces, grown to whole words and their accents."""
    span = text[start:end]
    start, end = end - len(span.lstrip()), start + len(span.rstrip())
    if start >= end:
        return end, end
    first, last = max(start - _LONGEST_WORD, 0), min(end + _LONGEST_WORD, len(text))
    if _is_in_word(text[start]):
        while start > first and _is_in_word(text[start - 1]):
            start -= 1
    continues = _is_in_word if _is_in_word(text[end - 1]) else _is_mark
    while end < last and continues(text[end]):
        end += 1
    return start, end


def sentence_around(text: str, start: int, end: int) -> tuple[int, int]:
    """The bounds of the sentence that holds a span, for showing it."""
    first = max(start - _LONGEST_SENTENCE, 0)
    for boundary in _SENTENCE_END.finditer(text, first, start + 1):
        if boundary.end() <= start:
            first = boundary.end()
    last = min(end + _LONGEST_SENTENCE, len(text))
    following = _SENTENCE_END.search(text, end - 1, last)
    return first, max(following.end(), end) if following else last

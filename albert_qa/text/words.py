"""Word boundaries in the user's own string."""

import unicodedata
from functools import cache

# Scripts without spaces, and Hangul, which joins particles to the noun that answers.
_UNSPACED_SCRIPTS = (
    *("CJK", "IDEOGRAPHIC", "HIRAGANA", "KATAKANA", "HALFWIDTH", "HANGUL"),
    *("THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN"),
)
_SOFT_HYPHEN = "\u00ad"
_LONGEST_WORD = 64  # a longer run is a code or a link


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

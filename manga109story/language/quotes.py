"""Quotations in a caption, and comparing words whatever their case, width, accents, spacing and punctuation."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache

# Kana, kanji and hangul, where one letter equals about four Latin ones. For use in a regex class.
DENSE = "\u2e80-\u9fff\uac00-\ud7af\uff66-\uff9f\U00020000-\U0003ffff"
MAX_QUOTATION = 1000  # Far above any bubble. It keeps the search linear in a text full of unclosed marks.
PAIRS = ('""', "＂＂", "“”", "„“", "「」", "｢｣", "『』", "«»", "〝〟", "〝〞")
QUOTATION = re.compile(
    "|".join(f"{pair[0]}([^{pair[1]}]{{0,{MAX_QUOTATION}}}){pair[1]}" for pair in PAIRS)
    # A single mark counts only at the edge of a word, since it is also the apostrophe.
    # Each choice starts with its mark, which lets the regex engine skip ahead to one.
    + "".join(
        rf"|{mark}(?<![^\W{DENSE}].)(?!\s|s\b)(.{{1,{MAX_QUOTATION}}}?)(?<=\S)['’](?![^\W{DENSE}])" for mark in "'‘"
    ),
    re.DOTALL,
)


class _Letters(dict[int, str | None]):
    """A table for `str.translate` that fills itself: each character's plain letter or digit, if it is one."""

    def __missing__(self, code: int) -> str | None:
        bare = "".join(part for part in unicodedata.normalize("NFKD", chr(code)) if not unicodedata.combining(part))
        letter = unicodedata.normalize("NFC", bare).casefold()[:1]
        self[code] = letter if letter.isalnum() else None
        return self[code]


_LETTERS = _Letters()


def fold(text: str) -> str:
    """The plain letters and digits of a text, and nothing else."""
    return text.translate(_LETTERS)


@lru_cache(maxsize=64)  # A text is asked about again for each of its quotations.
def places(text: str) -> tuple[int, ...]:
    """Where in the text each letter of `fold(text)` is."""
    return tuple([place for place, character in enumerate(text) if _LETTERS[ord(character)]])


def quotations(text: str) -> Iterator[tuple[int, int]]:
    """The start and end of the text between each pair of quote marks."""
    for match in QUOTATION.finditer(text):
        yield match.span(match.lastindex or 0)

"""A text with its quotations replaced by references to lines of dialogue, and the way back."""

import itertools
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

from manga109story.language.quotes import places
from manga109story.schema import Listed
from manga109story.sharing.matching import Line, Match
from manga109story.storage import files

KEY_DIGITS = 16
LONGEST = 100  # Characters in one reference, so that a small pack cannot unfold into a huge text.
GAP = "…"
TYPED = ""  # The page of a line that a person typed in `review`. No other build has it, so a gap stands for it.
LINE_BREAK = re.compile(r"\s*\n\s*")
PUNCTUATION = re.compile(rf"[^\w\s]{{2,{LONGEST}}}")
ACCENTS = re.compile("[\u0300-\u036f\u3099\u309a\uff9e\uff9f]*")
WIDE = {0x20: 0x3000} | {code: code + 0xFEE0 for code in range(0x21, 0x7F)}
NARROW = {ord(unicodedata.normalize("NFKC", chr(code))): code for code in range(0xFF61, 0xFFA0)}

# The ways in which a quotation may differ from its line. They are part of the pack format.
CASES: dict[str, Callable[[str], str]] = {"": str, "lower": str.lower, "upper": str.upper}
WIDTHS: dict[str, Callable[[str], str]] = {
    "": str,
    "nfkc": partial(unicodedata.normalize, "NFKC"),
    "nfd": partial(unicodedata.normalize, "NFD"),
    "wide": lambda text: text.translate(WIDE),
    "narrow": lambda text: unicodedata.normalize("NFD", text).translate(NARROW),
}
BREAKS: dict[str, Callable[[str], str]] = {
    "": str,
    "joined": partial(LINE_BREAK.sub, ""),
    "spaced": partial(LINE_BREAK.sub, " "),
}
FORMS = {
    " ".join(filter(None, (breaks, case, width))): (BREAKS[breaks], CASES[case], WIDTHS[width])
    for case, width, breaks in itertools.product(CASES, WIDTHS, BREAKS)
}


class Reference(NamedTuple):
    """Characters `start` to `end` of the line with this key on this page, in one of the `FORMS`."""

    page: str
    key: str
    start: int
    end: int
    form: str


# Plain text and references never share a string, so no text can be mistaken for a reference.
Parts = Listed[str | Reference]


class MismatchError(Exception):
    """A packed text does not surely fit this build. The argument is the reason."""


@lru_cache(maxsize=1024)
def key(line: Line, salt: str | None) -> str:
    """Names a line by its words, not by its id or its place, which change between releases.

    The salt is the fingerprint of the captioned page, or else of the line's own. No pack holds a fingerprint, so
    without the page nobody can find the words by hashing guesses.
    """
    return files.digest("line", salt or line.fingerprint, line.words)[:KEY_DIGITS]


def refer(text: str, matches: Sequence[Match], salt: str | None, also: Iterable[Line] = ()) -> Parts:
    """Replace the matches with references. Where they overlap, the earlier in the list wins.

    Runs of punctuation from the quoted lines go too, as do those from the lines in `also`, since a line such as "!?"
    is nothing else.
    """
    parts: Parts = []
    done = 0
    stretches = list(_stretches(text, matches, salt))
    for start, end, reference in stretches:
        parts += [text[done:start], reference]
        done = end
    used = {reference.key for _, _, reference in stretches}
    quoted = [match.line for match in matches if key(match.line, salt) in used]
    parts = _refer_punctuation([part for part in (*parts, text[done:]) if part], [*quoted, *also], salt)
    runs = itertools.groupby(parts, lambda part: isinstance(part, Reference) and part.page == TYPED)
    return [part for is_typed, run in runs for part in ([GAP] if is_typed else run)]


def _refer_punctuation(parts: Parts, lines: Iterable[Line], salt: str | None) -> Parts:
    runs = {run: reference for line in lines for run, reference in _punctuation_of(line, salt)}
    runs = {run: runs[run] for run in runs if any(isinstance(part, str) and run in part for part in parts)}
    if not runs:
        return parts
    pattern = re.compile(f"({'|'.join(map(re.escape, sorted(runs, key=len, reverse=True)))})")
    pieces = (piece for part in parts for piece in (pattern.split(part) if isinstance(part, str) else [part]))
    return [runs.get(piece, piece) if isinstance(piece, str) else piece for piece in pieces if piece]


@lru_cache(maxsize=1024)  # A page's lines come with each of its texts.
def _punctuation_of(line: Line, salt: str | None) -> list[tuple[str, Reference]]:
    runs = PUNCTUATION.finditer(line.words)
    return [(run[0], Reference(line.page, key(line, salt), *run.span(), "")) for run in runs]


def restore(parts: Parts, lines: Callable[[str], Sequence[Line]], salt: str | None) -> str:
    """The text again, given this build's lines for each page that it quotes."""
    return "".join(part if isinstance(part, str) else _quotation(part, lines, salt) for part in parts)


def _quotation(reference: Reference, lines: Callable[[str], Sequence[Line]], salt: str | None) -> str:
    page, wanted, start, end, form = reference
    for line in lines(page):
        if key(line, salt) == wanted and 0 <= start < end <= min(len(line.words), start + LONGEST) and form in FORMS:
            return _in_form(line.words[start:end], form)
    raise MismatchError("a quoted line is not in this build")


def _in_form(words: str, form: str) -> str:
    for change in FORMS[form]:
        words = change(words)
    return words


def _stretches(text: str, matches: Sequence[Match], salt: str | None) -> Iterator[tuple[int, int, Reference]]:
    where = places(text) if matches else ()
    owners: dict[int, Match] = {}
    for match in reversed(matches):
        owners |= dict.fromkeys(range(match.start, match.start + match.size), match)
    for match, letters in itertools.groupby(sorted(owners), key=lambda letter: owners[letter]):
        in_line = places(match.line.words)
        pairs = [(where[letter], in_line[letter - match.start + match.line_start]) for letter in letters]
        yield from _fitted(text, match.line, pairs, salt)


def _fitted(
    text: str, line: Line, pairs: list[tuple[int, int]], salt: str | None
) -> Iterator[tuple[int, int, Reference]]:
    """References for letters, given as their places in the text and in the line.

    A stretch that no form reproduces exactly is halved. A letter that none does is not the line's, and stays.
    """
    (start, line_start), (last, line_last) = pairs[0], pairs[-1]
    end, line_end = _letter_end(text, last), _letter_end(line.words, line_last)
    for form in FORMS if line_end - line_start <= LONGEST else ():
        if _in_form(line.words[line_start:line_end], form) == text[start:end]:
            yield start, end, Reference(line.page, key(line, salt), line_start, line_end, form)
            return
    if half := len(pairs) // 2:
        yield from _fitted(text, line, pairs[:half], salt)
        yield from _fitted(text, line, pairs[half:], salt)


def _letter_end(text: str, place: int) -> int:
    accents = ACCENTS.match(text, place + 1)
    return accents.end() if accents else place + 1

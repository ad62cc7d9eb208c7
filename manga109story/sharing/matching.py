"""Finding the stretches of a text that repeat dialogue, with or without quote marks."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from manga109story.language.quotes import DENSE, fold, places, quotations

DENSE_RUN = re.compile(f"[{DENSE}]+")
ALPHABETIC = re.compile(rf"[^\W{DENSE}]")


class Line(NamedTuple):
    page: str
    fingerprint: str
    words: str


class Match(NamedTuple):
    """`size` letters that a text and a line share. Positions count letters only, as `fold` leaves them."""

    start: int
    size: int
    line: Line
    line_start: int


class Letters(NamedTuple):
    """A least length, for Japanese and for an alphabet."""

    dense: int
    alphabetic: int

    def reached_by(self, letters: str) -> bool:
        return len(letters) >= (self.dense if DENSE_RUN.search(letters) else self.alphabetic)


class Strictness(NamedTuple):
    anywhere: Letters
    """Any stretch of this length is a quotation."""
    set_apart: Letters
    """So is one of this length that is a whole line, fills a pair of quote marks, or is a whole run of Japanese."""


# A needless reference to the caption's own page costs nothing, so nearly every echo counts.
OWN_PAGE = Strictness(anywhere=Letters(2, 8), set_apart=Letters(1, 1))
# One to another page ties the caption to a line that may differ in another release, so chance should rarely make one.
OTHER_PAGES = Strictness(anywhere=Letters(5, 20), set_apart=Letters(2, 6))
# For the cast, which belongs to no page. A reference that fails there costs only a look.
WHOLE_BOOK = Strictness(anywhere=Letters(2, 12), set_apart=Letters(1, 4))


class Dialogue:
    """Some lines, indexed for search. Character `names` are not dialogue, although lines hold them."""

    def __init__(self, lines: Iterable[Line], strictness: Strictness, names: Iterable[str] = ()) -> None:
        self.strictness = strictness
        self.lines = {letters: line for line in sorted(lines) if (letters := fold(line.words))}
        self.names = "\n".join(map(fold, names))
        self.all = "\n" + "\n".join(self.lines) + "\n"
        self.seeds: set[str] = set()
        self.short = []  # The lines that are too short to hold a seed.
        for letters in self.lines:
            if seeds := [letters[at:end] for at, end in enumerate(self._seed_ends(letters)) if end <= len(letters)]:
                self.seeds.update(seeds)
            elif strictness.set_apart.reached_by(letters):
                self.short.append(letters)
        self._has_ascii_seed = any(map(str.isascii, self.seeds))

    def matches(self, text: str) -> list[Match]:
        """Every stretch that counts as a quotation, longest first. They may overlap."""
        letters = fold(text)
        spans = {*self._runs(letters), *self._short_lines(text, letters), *self._set_apart(text)}
        found = [self._match(start, letters[start:end]) for start, end in spans if letters[start:end] not in self.names]
        return sorted(found, key=lambda match: (-match.size, match.start))

    def _seed_ends(self, letters: str) -> list[int]:
        """For each place, the end of the seed there: the shortest stretch that would be a quotation anywhere."""
        dense, alphabetic = self.strictness.anywhere
        ends = list(range(alphabetic, len(letters) + alphabetic))
        for run in DENSE_RUN.finditer(letters):
            first = max(0, run.start() - dense + 1)
            ends[first : run.end()] = range(first + dense, run.end() + dense)
        return ends

    def _runs(self, letters: str) -> Iterator[tuple[int, int]]:
        if letters.isascii() and not self._has_ascii_seed:  # The usual case: English captions and Japanese dialogue.
            return
        end = 0
        for start, seed_end in enumerate(self._seed_ends(letters)):
            if seed_end > end and letters[start:seed_end] in self.seeds:
                end, where = seed_end, 0
                while end < len(letters) and (where := self.all.find(letters[start : end + 1], where)) >= 0:
                    end += 1
                yield start, end

    def _short_lines(self, text: str, letters: str) -> Iterator[tuple[int, int]]:
        present = [line for line in self.short if line in letters]
        where = places(text) if present else ()
        for line in present:
            for found in re.finditer(f"(?={re.escape(line)})", letters):
                start, end = found.start(), found.start() + len(line)
                if not _inside_word(text, where[start]) and not _inside_word(text, where[end - 1] + 1):
                    yield start, end

    def _set_apart(self, text: str) -> Iterator[tuple[int, int]]:
        for start, end in (*quotations(text), *(run.span() for run in DENSE_RUN.finditer(text))):
            letters = fold(text[start:end])
            if letters in self.lines or (self.strictness.set_apart.reached_by(letters) and letters in self.all):
                before = bisect_left(places(text), start)
                yield before, before + len(letters)

    def _match(self, start: int, letters: str) -> Match:
        if letters in self.lines:
            return Match(start, len(letters), self.lines[letters], 0)
        where = self.all.index(letters)
        first, last = self.all.rindex("\n", 0, where) + 1, self.all.index("\n", where)
        return Match(start, len(letters), self.lines[self.all[first:last]], where - first)


def _inside_word(text: str, place: int) -> bool:
    return place > 0 and bool(ALPHABETIC.match(text, place - 1) and ALPHABETIC.match(text, place))

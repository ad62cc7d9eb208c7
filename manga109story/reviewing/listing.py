"""Filtering, searching and ordering the list of pages. The browser gets only the part that it shows."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

from pydantic import NonNegativeInt

from manga109story.reviewing.catalogue import Summaries
from manga109story.reviewing.marks import DOUBTS
from manga109story.reviewing.summaries import Entry, plain
from manga109story.schema import Record

WINDOW, NEAR = 40, 10
EXCERPT_BEFORE, EXCERPT_LENGTH = 20, 90
TERM = re.compile(r'["“”「『]([^"“”」』]*)["“”」』]?|(\S+)')


class Query(Record):
    book: str = ""
    search: str = ""
    filter: str = ""
    captions: str = ""
    """Only the pages and the doubts of this set."""
    character: str = ""
    shown: str = ""
    """The sets on the screen, with commas. A page is checked if it is with all of them."""
    start: NonNegativeInt = 0
    page: str = ""
    """The open page."""
    rank: int | None = None
    """Its rank when it was opened from this list. It keeps that place while it is open, also once it is checked."""

    @cached_property
    def terms(self) -> list[str]:
        """The words and quoted phrases of the search."""
        found = (plain(phrase or word).strip().lower() for phrase, word in TERM.findall(plain(self.search)))
        return [term for term in found if term]


class Row(NamedTuple):
    book: str
    entry: Entry
    words: str
    kinds: list[str]
    """The filters that it passes."""
    rank: int
    """The place among `DOUBTS` of its gravest open doubt."""


def answer(query: Query, entries: Summaries, words: Summaries | None) -> dict[str, Any]:
    every = list(_rows(query, entries, words))
    found = _searched(query, [row for row in every if _is_chosen(query, row.entry)])
    counts = Counter(kind for row in found for kind in row.kinds)
    passing = {row.entry.id for row in found if query.filter in row.kinds}
    if query.rank is not None:
        passing.add(query.page)
        every = [row._replace(rank=query.rank) if row.entry.id == query.page else row for row in every]
    rows = [row for row in every if row.entry.id in passing]
    if query.filter == "doubtful":
        rows.sort(key=lambda row: row.rank)
    place = next((number for number, row in enumerate(rows) if row.entry.id == query.page), None)
    start, first_near = min(query.start, max(len(rows) - WINDOW, 0)), max((place or 0) - NEAR, 0)
    return {
        "total": len(rows),
        "counts": counts,
        "place": place,
        "start": start,
        "entries": [_shown(row, query.terms) for row in rows[start : start + WINDOW]],
        "top": [_address(row) for row in rows[:WINDOW]],
        "near": [_address(row) for row in rows[first_near : (place or 0) + NEAR + 1]],
        "terms": query.terms,
        "waiting": max(entries.waiting, words.waiting if words else 0),
        "outdated": entries.is_outdated or bool(words and words.is_outdated),
        "errors": entries.errors,
    }


def _rows(query: Query, entries: Summaries, words: Summaries | None) -> Iterator[Row]:
    shown = set(filter(None, query.shown.split(",")))
    for title, listed in entries.books.items():
        texts = words.books.get(title, []) if words else []
        for number, entry in enumerate(map(Entry._make, listed)):
            marks = [mark for mark in entry.marks if not query.captions or mark[1] in (None, query.captions)]
            kinds, rank = ["", *dict.fromkeys(mark[0] for mark in marks)], len(DOUBTS)
            if doubts := [DOUBTS.index(kind) for kind, _, settled in marks if not settled and "excluded" not in kinds]:
                kinds, rank = [*kinds, "doubtful"], min(doubts)
            if entry.checked and shown.issubset(entry.checked):
                kinds.append("checked")
            yield Row(title, entry, texts[number] if len(texts) == len(listed) else "", kinds, rank)


def _is_chosen(query: Query, entry: Entry) -> bool:
    if query.character and query.character not in entry.people:
        return False
    return not query.captions or query.captions in entry.sets or any(mark[1] == query.captions for mark in entry.marks)


def _searched(query: Query, rows: list[Row]) -> list[Row]:
    """A search that is a page's label or id finds just that, since "right" is in many captions too."""
    if not query.terms:
        return rows
    whole, found = " ".join(query.terms), []
    for row in rows:
        lowered = row.words.lower()
        if all(term in lowered for term in query.terms):
            found.append(row)

    def names(row: Row) -> list[str]:
        return [plain(name).lower() for name in (row.entry.label, f"{row.book} {row.entry.label}", row.entry.id)]

    return [row for row in found if whole in names(row)] or found


def _address(row: Row) -> dict[str, Any]:
    return {"book": row.book, "id": row.entry.id, "rank": row.rank}


def _shown(row: Row, terms: list[str]) -> dict[str, Any]:
    entry, kinds = row.entry, [kind for kind in row.kinds if kind not in ("", "doubtful")]
    return _address(row) | {"label": entry.label, "image": entry.image, "kinds": kinds, "excerpt": _excerpt(row, terms)}


def _excerpt(row: Row, terms: list[str]) -> str:
    """The text around the first term."""
    line = next((line for line in row.words.split("\n") if terms and terms[0] in line.lower()), "")
    start = max(0, line.lower().find(terms[0]) - EXCERPT_BEFORE) if line else 0
    return "…" * (start > 0) + line[start : start + EXCERPT_LENGTH]

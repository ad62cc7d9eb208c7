"""What the list needs of each page of a book."""

import unicodedata
from typing import Any, NamedTuple

from manga109story.reviewing import document, marks
from manga109story.reviewing.book_view import BookView, OpenPage
from manga109story.workspace.describe import one_line


class Entry(NamedTuple):
    id: str
    label: str
    image: str
    marks: list[tuple[str, str | None, bool]]
    """The kind, the set and whether it is settled. Besides the doubts, there are `corrected` and `excluded`."""
    checked: list[str] | None
    sets: list[str]
    """Those that have the page."""
    people: list[str]


def entries(book: BookView) -> list[Any]:
    return [_entry(book, book.open(page, derived=False)) for page in book.records]


def _entry(book: BookView, opened: OpenPage) -> Entry:
    page = opened.page
    found: list[tuple[str, str | None, bool]] = [(m.kind, m.captions, m.settled) for m in marks.of(book, opened)]
    if opened.past.corrections:
        states = {"corrected": _is_corrected(book, opened), "excluded": opened.past.excluded}
        found += [(kind, None, True) for kind, holds in states.items() if holds]
    people = {each.name for panel in page.panels for each in panel.characters or []}
    people.update(name for text in page.texts for name in text.speakers or [])
    sets = [each.name for each in opened.sets if each.row]
    return Entry(page.id, opened.label, page.image, [*dict.fromkeys(found)], marks.checked(opened), sets, [*people])


def _is_corrected(book: BookView, opened: OpenPage) -> bool:
    now, built = document.of(book, opened), document.as_built(opened)
    return any(now["captions"].values()) or any(now.get(key) != built.get(key) for key in document.PARTS)


def words(book: BookView) -> list[Any]:
    """For each page, all that a search looks at, one text to a line."""
    return [_words(book.open(page)) for page in book.records]


def _words(opened: OpenPage) -> str:
    page, rows = opened.page, [each.row for each in reversed(opened.sets) if each.row]
    captions = [text or "" for row in rows for text in (*(panel.caption for panel in row.panels), row.story)]
    typed = [edit.text for each in opened.sets if not each.row for edit, _ in opened.past.edits(each.name).values()]
    texts = [*captions, *typed, *(text.text for text in page.texts), f"{page.book} {opened.label}", page.id]
    return "\n".join(plain(text) for text in texts if text)


def plain(text: str) -> str:
    """Japanese input gives full-width letters and half-width kana, which should match the usual ones."""
    return unicodedata.normalize("NFKC", one_line(text) if "\n" in text or "  " in text else text)

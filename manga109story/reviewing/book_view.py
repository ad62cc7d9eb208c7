"""Everything stored about one book, read once, and each of its pages with every caption set."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from manga109story.captioning import attempts
from manga109story.errors import UsageError
from manga109story.schema import Page
from manga109story.workspace import approvals, caption_sets, cast, corrections, matches, rows
from manga109story.workspace.caption_sets import ANNOTATIONS, Caption
from manga109story.workspace.folder import Book, Workspace
from manga109story.workspace.history import History


class InSet(NamedTuple):
    """What one caption set has for a page."""

    name: str
    stored: approvals.Stored
    caption: Caption | None
    row: Page | None
    failure: str | None
    """Why the captioner's last attempt failed, if the set lacks the page."""


@dataclass(frozen=True)
class OpenPage:
    record: Page
    past: History
    page: Page
    """As corrected, without captions."""
    sets: list[InSet]

    @property
    def label(self) -> str:
        """What the list calls it."""
        page = self.page
        part = f"from y {page.offset_y}" if page.side == "slice" else page.side
        return page.file if page.side == "whole" else f"{page.file}, {part}"


class BookView:
    def __init__(self, workspace: Workspace, book: Book, names: Sequence[str]) -> None:
        self.workspace, self.book = workspace, book
        self.records = {record.id: record for record in workspace.records(book)}
        self.corrections = corrections.stored(workspace, book)
        self.cast = cast.of(workspace, book, self.records.values())
        self.names: dict[str, set[str]] = {}
        """The cast as the checks take it."""
        for member in self.cast:
            self.names.setdefault(member.name, set()).add(member.english)
        self._named = cast.overlay(workspace, book)
        self._captions = {name: caption_sets.stored(workspace, name, book) for name in names}
        self._attempts = {name: attempts.unsettled(workspace, name, book) for name in names}
        self._scored = {name: matches.overlay(workspace, book, name) for name in names}
        self._checked = {name for name in names if matches.checked(workspace, name)}

    def open(self, page_id: str, *, derived: bool = True) -> OpenPage:
        """With `derived` off, `annotations` has no captions wherever they could raise no doubt, which is quicker."""
        if page_id not in self.records:
            raise UsageError(f"{self.book.title} has no page {page_id!r} in the latest build.")
        record = self.records[page_id]
        past = corrections.history(record, self.corrections)
        page = self._named(corrections.applied(record, past, self.workspace))
        skips = not (derived or past.corrections or ANNOTATIONS in self._checked)
        sets = [
            InSet(name, stored, None, page, None) if skips and name == ANNOTATIONS else self._in_set(page, past, name)
            for name, stored in self._captions.items()
        ]
        return OpenPage(record, past, page, sets)

    def _in_set(self, page: Page, past: History, name: str) -> InSet:
        stored, tried = self._captions[name], self._attempts[name].get(page.id)
        caption = rows.caption_of(page, name, stored, self.cast)
        if row := rows.row(page, past, name, caption, stored):
            return InSet(name, stored, caption, self._scored[name](row, past), None)
        return InSet(name, stored, caption, None, tried[-1].failure if tried else None)

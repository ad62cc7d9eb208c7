"""A page as a reviewer sees it: with every caption set, and with the reasons to doubt it."""

from pathlib import Path
from typing import Literal

from manga109story.captioning import attempts
from manga109story.comparing.checks import cast_of, faults
from manga109story.errors import UsageError
from manga109story.schema import Page, Record
from manga109story.storage import files
from manga109story.workspace import approvals, caption_sets, cast, corrections, matches, rows
from manga109story.workspace.caption_sets import ANNOTATIONS, Caption
from manga109story.workspace.corrections import Edit, History
from manga109story.workspace.folder import Book, Workspace

STORY = ""  # The story's key among panel ids, since JSON has no null keys.


class Mark(Record):
    """A note on a page, such as a failed check. The list can be filtered by each kind."""

    kind: Literal["failed", "flagged", "stale", "order", "checks", "corrected", "excluded"]
    note: str
    captions: str | None = None
    """The caption set that it is about."""


class Column(Record):
    """One caption set's text for a page, by panel id or STORY."""

    name: str
    captioner: str | None
    written: dict[str, str]
    edited: dict[str, str]


class PageView(Record):
    page: Page
    columns: list[Column]
    marks: list[Mark]
    approved: bool
    undoable: int
    version: str
    """Changes whenever the page does, so that a correction made on an outdated screen can be refused."""


def inputs(workspace: Workspace, book: Book, names: list[str]) -> list[Path]:
    """The files besides the book's records that `BookView` reads."""
    tried = [attempts.path(workspace, name, book.title) for name in names]
    return [*tried, *(path for name in names for path in rows.inputs(workspace, book, name))]


class BookView:
    """Everything stored about one book, read once."""

    def __init__(self, workspace: Workspace, book: Book, names: list[str]) -> None:
        self.workspace, self.title = workspace, book.title
        self.records = {record.id: record for record in workspace.records(book)}
        self.corrections = corrections.stored(workspace, book)
        self.captions = {name: caption_sets.stored(workspace, name, book) for name in names}
        self.attempts = {name: attempts.unsettled(workspace, name, book) for name in names}
        self.named = cast.overlay(workspace, book)
        self.checked = {name: matches.overlay(workspace, book, name) for name in names}
        self.cast = cast_of(map(self.named, self.records.values()))

    def of(self, page_id: str) -> PageView:
        if page_id not in self.records:
            raise UsageError(f"{self.title} has no page {page_id!r} in the latest build.")
        past = corrections.history(self.records[page_id], self.corrections)
        page = self.named(corrections.applied(self.records[page_id], past, self.workspace))
        marks, columns = _page_marks(page, past), []
        for name, stored in self.captions.items():
            caption = rows.caption_of(page, name, stored)
            row = rows.row(page, past, name, caption, stored)
            marks += self._set_marks(page, name, row and self.checked[name](row, past))
            columns.append(_column(name, caption, past))
        return PageView(
            page=page,
            columns=columns,
            marks=marks,
            approved=all(approvals.approves_captions(page, past, *each) for each in self.captions.items()),
            undoable=len(past.corrections),
            version=files.digest(page.fingerprint, caption_sets.view(page), len(self.corrections.get(page_id, []))),
        )

    def _set_marks(self, page: Page, name: str, row: Page | None) -> list[Mark]:
        marks = []
        if row is None:
            tried = self.attempts[name].get(page.id)
            if tried and tried[-1].failure:
                marks.append(Mark(kind="failed", note=tried[-1].failure, captions=name))
            if page.id in self.captions[name]:
                marks.append(Mark(kind="stale", note="Its captions are of another version of the page.", captions=name))
            return marks
        if row.flags:
            marks.append(Mark(kind="flagged", note=f"Flagged: {', '.join(row.flags)}.", captions=name))
        if row.needs_review:
            note = "The order, a box or a speaker changed after the captions were written."
            marks.append(Mark(kind="stale", note=note, captions=name))
        if "captions" in row.doubts:
            marks.append(Mark(kind="checks", note="The captions may not fit their pictures.", captions=name))
        if name != ANNOTATIONS:  # That set is made from what the checks compare with.
            marks += [Mark(kind="checks", note=fault, captions=name) for fault in faults(row, self.cast)]
        return marks


def _page_marks(page: Page, past: History) -> list[Mark]:
    marks = []
    if past.excluded:
        marks.append(Mark(kind="excluded", note="The page is left out of the dataset."))
    if "panels" in page.doubts:
        marks.append(Mark(kind="order", note="The detected panels may be wrong, or this may be no page of the story."))
    if not page.order_sure:
        marks.append(Mark(kind="order", note="The layout leaves the reading order in doubt."))
    if not approvals.approves_layout(page, past):
        marks += [Mark(kind="stale", note=note) for note in _not_applied(page, past)]
    if past.corrections:
        marks.append(Mark(kind="corrected", note=f"{len(past.corrections)} change(s) in force."))
    return marks


def _not_applied(page: Page, past: History) -> list[str]:
    """Notes on corrections that no longer fit. They quote what was typed, so that it can be used again."""
    changes = [*(each.change for each in past.stale), *corrections.edits_without_panel(page, past)]
    what = (f"The text “{each.text}”" if isinstance(each, Edit) else f"The {each.kind}" for each in changes)
    return [f"{each} was for another version of the page, and is not applied." for each in dict.fromkeys(what)]


def _column(name: str, caption: Caption | None, past: History) -> Column:
    return Column(
        name=name,
        captioner=caption.captioner if caption else None,
        written={**caption.panels, STORY: caption.story} if caption else {},
        edited={panel or STORY: edit.text for panel, (edit, _) in past.edits(name).items()},
    )

"""The replies of a set that are not captions: those that failed, and single panels of an unfinished page."""

from collections.abc import Iterable
from itertools import chain
from pathlib import Path

from manga109story.storage import files
from manga109story.workspace import caption_sets, moves, rows
from manga109story.workspace.folder import Book, Workspace

FOLDER = "attempts"


class Attempt(moves.Entry):
    fingerprint: str = ""
    """Workspaces of format 1 have none, and their attempts stay with the page's id."""
    captions_before: int
    """How many captions the page had by then. One more settles this attempt."""
    failure: str | None = None
    question: str | None = None
    """A digest of what was asked, by which a later run finds `text`."""
    text: str | None = None
    """A single panel's sentence or, with no `question`, a page's reply that was paid for and not taken."""
    input_tokens: int | None = None
    output_tokens: int | None = None
    batch: str | None = None
    """The Batch API job that it came from."""


def path(workspace: Workspace, name: str, title: str) -> Path:
    return caption_sets.folder(workspace, name) / FOLDER / f"{files.slug(title)}.jsonl"


def unsettled(workspace: Workspace, name: str, book: Book) -> dict[str, list[Attempt]]:
    """The attempts at each page of a book since its latest caption, oldest first."""
    tried = moves.entries(workspace, book, caption_sets.folder(workspace, name) / FOLDER, Attempt)
    captions = caption_sets.stored(workspace, name, book) if tried else {}
    found: dict[str, list[Attempt]] = {}
    for attempt in chain.from_iterable(tried.values()):
        if attempt.captions_before == len(captions.get(attempt.page, [])):
            found.setdefault(attempt.page, []).append(attempt)
    return found


def unfinished(tried: Iterable[Attempt]) -> list[Attempt]:
    """The single panels among a page's unsettled attempts that no finished reply was made from."""
    parts: list[Attempt] = []
    for attempt in tried:
        if attempt.text:
            parts = [*parts, attempt] if attempt.question else []
    return parts


def failed_pages(workspace: Workspace, name: str) -> dict[str, str]:
    """The reason, by page id, for each page of the build whose last attempt failed and that has no caption since."""
    failed = {}
    for book in workspace.books():
        tried = unsettled(workspace, name, book)
        for page in rows.pages(workspace, book) if tried else []:
            if page.id in tried and (reason := tried[page.id][-1].failure):
                failed[page.id] = reason
    return failed

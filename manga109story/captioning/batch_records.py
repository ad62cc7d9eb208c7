"""The Batch API jobs that a set has submitted and not yet collected, each in a file of its own."""

from collections import ChainMap
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from manga109story.schema import Page, Record
from manga109story.storage import files
from manga109story.workspace import caption_sets, moves
from manga109story.workspace.folder import Book, Workspace, load
from manga109story.workspace.translations import Source


class Ticket(Record):
    """What a page was when it was asked about: enough to store the reply, even after a rebuild."""

    book: str
    page: str
    fingerprint: str
    view: str
    panels: list[str]
    captions_before: int
    names: list[tuple[str, str]] = []
    """The source's and the English name of each of the book's characters, if the reply will use those."""
    texts: list[Source] = []
    """The texts to translate, in the order of their numbers."""
    doubtful: bool = False
    """Whether the reply counts only if it fits better than the page's doubted captions."""

    @classmethod
    def of(cls, book: Book, page: Page, captions_before: int, **details: Any) -> Self:
        return cls(
            book=book.title,
            page=page.id,
            fingerprint=page.fingerprint,
            view=caption_sets.view(page),
            panels=[panel.id for panel in page.panels],
            captions_before=captions_before,
            **details,
        )

    @property
    def key(self) -> moves.Key:
        return moves.Key(self.page, self.fingerprint)


class OpenBatch(Record):
    base_url: str
    file: str
    """The id of the uploaded requests. A job whose own id was lost to a crash is found by it."""
    id: str | None = None
    tickets: list[Ticket]
    held: float
    """The most that it may cost."""
    results: list[str] = []
    """The ids of its output and error files. Once they are collected it has no tickets, and only files to delete."""


def paths(workspace: Workspace, name: str) -> list[Path]:
    return sorted(_folder(workspace, name).glob("*.json"))


def path(workspace: Workspace, name: str, batch: OpenBatch) -> Path:
    return _folder(workspace, name) / f"{files.digest(batch.base_url, batch.file)}.json"


def open_batches(workspace: Workspace, name: str) -> list[OpenBatch]:
    return [batch for batch in _all(workspace, name) if batch.tickets]


def undeleted(workspace: Workspace, name: str, base_url: str) -> list[OpenBatch]:
    """The collected batches that still have files at this service."""
    return [batch for batch in _all(workspace, name) if not batch.tickets and batch.base_url == base_url]


def with_new_names(workspace: Workspace, book: Book, tickets: dict[moves.Key, Ticket]) -> Mapping[moves.Key, Ticket]:
    """The tickets, also under the keys that a later build gave to their pages in this book."""
    moved = moves.read(workspace, book) if tickets else []
    return ChainMap({move.new: tickets[move.old] for move in moved if move.old in tickets}, tickets)


def save(workspace: Workspace, name: str, batch: OpenBatch) -> None:
    files.write(path(workspace, name, batch), batch.model_dump_json())


def _all(workspace: Workspace, name: str) -> list[OpenBatch]:
    return [load(each, OpenBatch) for each in paths(workspace, name)]


def _folder(workspace: Workspace, name: str) -> Path:
    return caption_sets.folder(workspace, name) / "batches"

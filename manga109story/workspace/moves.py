"""Reading captions and corrections under a page's present name, whatever it was called when they were stored.

A journal's entry names its page by id and fingerprint, and is never rewritten. When `build` finds a known picture under
another name, it leaves a move beside the book's records.
"""

import heapq
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, TypeVar

from pydantic import TypeAdapter

from manga109story.schema import Record
from manga109story.storage import files, journal
from manga109story.workspace.folder import Book, Workspace


class Key(NamedTuple):
    """One version of a page, under one name."""

    page: str
    fingerprint: str

    @property
    def book(self) -> str:
        """The slug of its book's title."""
        return self.page.partition("--")[0]


class Move(NamedTuple):
    old: Key
    new: Key
    """It keeps the old fingerprint if the source's annotations differ, so that what rests on them is stale."""
    image: str


class Entry(Record):
    """What captions and corrections have in common."""

    page: str
    fingerprint: str
    time: float = 0
    """When it was stored, in seconds since 1970. It orders the entries of a page that had several names."""


Kind = TypeVar("Kind", bound=Entry)
MOVES = TypeAdapter(list[Move])


def timed(entry: Kind) -> Kind:
    return entry.model_copy(update={"time": time.time()})


def path(workspace: Workspace, records: str) -> Path:
    return (workspace.root / records).with_suffix(".moves")


def save(workspace: Workspace, records: str, moves: list[Move]) -> None:
    if moves:
        files.write(path(workspace, records), MOVES.dump_json(moves))
    else:
        path(workspace, records).unlink(missing_ok=True)


def read(workspace: Workspace, book: Book) -> dict[Key, Move]:
    file = path(workspace, book.records)
    return {move.old: move for move in MOVES.validate_json(file.read_bytes())} if file.exists() else {}


def journals(folder: Path, book: Book, moves: dict[Key, Move]) -> list[Path]:
    """The journals in a folder that may hold a book's entries. Its own comes last."""
    own = files.slug(book.title)
    return [folder / f"{slug}.jsonl" for slug in (*sorted({key.book for key in moves} - {own}), own)]


def entries(workspace: Workspace, book: Book, folder: Path, kind: type[Kind]) -> dict[str, list[Kind]]:
    """A book's entries in a folder of journals, by their pages' present ids, oldest first."""
    moves = read(workspace, book)
    *former, own = journals(folder, book, moves)

    def moved(file: Path) -> Iterator[Kind]:
        for entry in journal.read(file, kind):
            if moves and (move := moves.get(Key(entry.page, entry.fingerprint))):
                image = {"image": move.image} if "image" in kind.model_fields else {}
                yield entry.model_copy(update=move.new._asdict() | image)
            elif file == own:
                yield entry

    found: dict[str, list[Kind]] = {}
    for entry in heapq.merge(*map(moved, (*former, own)), key=lambda entry: entry.time):
        found.setdefault(entry.page, []).append(entry)
    return found


def as_book(workspace: Workspace, book: Book | str) -> Book:
    if isinstance(book, Book):
        return book
    unbuilt = Book(title=book, split="train", records="records/none", pages=0, licence="")
    return next((each for each in workspace.books() if each.title == book), unbuilt)

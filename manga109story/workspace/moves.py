"""Reading captions and corrections under a page's present name, whatever it was called when they were stored.

A journal's entry names its page by id and fingerprint, and is never rewritten. When `build` finds a known picture under
another name, it leaves a move beside the book's records, and beside those of any book that has its old title.
"""

import heapq
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, Self, TypeVar

from pydantic import TypeAdapter

from manga109story.schema import Record
from manga109story.storage import files, journal
from manga109story.workspace import pictures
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
    same_cut: bool
    """False when one is a whole spread and the other a half of it. Only an exclusion holds then."""
    views: tuple[str, str] | None
    """A `view` of format 1, and what stands for it now."""


class Entry(Record):
    """What captions and corrections have in common."""

    page: str
    fingerprint: str
    time: float = 0
    """When it was stored, in seconds since 1970. It orders the entries of a page that had several names."""

    def moved(self, move: Move) -> Self:
        """The entry as it would have been stored under the new name."""
        changes = move.new._asdict()
        if move.views and getattr(self, "view", None) == move.views[0]:
            changes["view"] = move.views[1]
        return self.model_copy(update=changes)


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


def read(workspace: Workspace, book: Book) -> list[Move]:
    file = path(workspace, book.records)
    return MOVES.validate_json(file.read_bytes()) if file.exists() else []


def journals(folder: Path, book: Book, moves: list[Move]) -> list[Path]:
    """The journals in a folder that may hold a book's entries. Its own comes last."""
    own = files.slug(book.title)
    return [folder / f"{slug}.jsonl" for slug in (*sorted({move.old.book for move in moves} - {own}), own)]


def entries(workspace: Workspace, book: Book, folder: Path, kind: type[Kind]) -> dict[str, list[Kind]]:
    """A book's entries in a folder of journals, by their pages' present ids, oldest first."""
    moves = read(workspace, book)
    *former, own = journals(folder, book, moves)
    targets: dict[Key, list[Move]] = {}
    for move in moves:
        targets.setdefault(move.old, []).append(move)
    present = pictures.read(workspace, book.records) if moves else {}

    def moved(file: Path) -> Iterator[Kind]:
        for entry in journal.read(file, kind):
            found = targets.get(Key(entry.page, entry.fingerprint), []) if moves else []
            is_present = entry.page in present and present[entry.page].fingerprint == entry.fingerprint
            if file == own and (is_present or not found):
                yield entry
            yield from (entry.moved(move) for move in found if move.new.book == own.stem)

    found: dict[str, list[Kind]] = {}
    for entry in heapq.merge(*map(moved, (*former, own)), key=lambda entry: entry.time):
        found.setdefault(entry.page, []).append(entry)
    return found

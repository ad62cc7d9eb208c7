"""Noticing that what is stored has changed, without reading it."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from manga109story.captioning import attempts
from manga109story.publishing.settings import SETTINGS
from manga109story.storage import files
from manga109story.workspace import caption_sets, cast, history, rows
from manga109story.workspace.folder import Book, Workspace


class Version(NamedTuple):
    """Equal for as long as nothing stored about a book changes."""

    book: Book
    names: tuple[str, ...]
    """The caption sets."""
    stamp: str


def of_book(workspace: Workspace, book: Book, names: Sequence[str]) -> Version:
    tried = [attempts.path(workspace, name, book.title) for name in names]
    read = [path for name in names for path in rows.inputs(workspace, book, name)]
    return Version(book, tuple(names), files.digest(book.records, names, _stamps([*tried, *read])))


def of_books(workspace: Workspace) -> list[Version]:
    names = caption_sets.names(workspace)
    return [of_book(workspace, book, names) for book in workspace.books()]


def of_workspace(workspace: Workspace) -> str:
    """Changes whenever any book's version does, and takes a fraction of the time."""
    folders = (workspace.root / name for name in ("captions", history.FOLDER, cast.FOLDER))
    found = sorted(f"{place}{os.sep}{name}" for top in folders for place, _, names in os.walk(top) for name in names)
    return files.digest(_stamps([workspace.manifest, workspace.root / SETTINGS, *found]))


def _stamps(paths: Iterable[Path | str]) -> list[tuple[int, int] | None]:
    def stamp(path: Path | str) -> tuple[int, int] | None:
        try:
            stat = os.stat(path)  # noqa: PTH116 (Making a Path of each takes longer than the call.)
        except FileNotFoundError:
            return None
        return stat.st_size, stat.st_mtime_ns

    return list(map(stamp, paths))

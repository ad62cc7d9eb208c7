"""How well each caption fits its picture, as `check` stored it: a journal for each book, in the set's folder."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

from manga109story.schema import Page, Panel, Record
from manga109story.storage import files, journal
from manga109story.workspace import approvals, caption_sets, cast, moves
from manga109story.workspace.folder import Book, Workspace
from manga109story.workspace.history import History

FOLDER = "matches"


class Match(Record):
    """The score of one caption in one box."""

    match: float
    doubted: bool


class Checked(moves.Entry):
    """One line of a journal. A page's newest line replaces its earlier ones."""

    model: str
    panels: dict[str, Match]
    """By `key`. Captions that the model cannot judge are left out."""
    names: dict[str, str] = {}
    """The cast's English names in the captions at the time, by the source's. The model does not read them."""


def key(panel: Panel) -> str:
    return files.digest(panel.caption, panel.box)


def _score(panel: Panel, entry: Checked, names: Callable[[], dict[str, str]]) -> Match | None:
    """A caption keeps its score when one of the cast's `names` in it changes."""
    if key(panel) in entry.panels or not (entry.names and panel.caption):
        return entry.panels.get(key(panel))
    back = {names().get(name, english): english for name, english in entry.names.items()}
    return entry.panels.get(key(panel.model_copy(update={"caption": cast.renamed(panel.caption, back)})))


def inputs(workspace: Workspace, book: Book, name: str) -> list[Path]:
    return moves.journals(_folder(workspace, name), book, moves.read(workspace, book))


def checked(workspace: Workspace, name: str) -> str | None:
    """The model that last checked a set, or None if `check` never ran on it."""
    path = _folder(workspace, name) / "model.txt"
    return path.read_text("utf-8") if path.exists() else None


def remember(workspace: Workspace, name: str, model: str) -> None:
    files.update(_folder(workspace, name) / "model.txt", model)


def add(workspace: Workspace, name: str, book: Book, *entries: Checked) -> None:
    path = _folder(workspace, name) / f"{files.slug(book.title)}.jsonl"
    journal.append(path, *map(moves.timed, entries), synced=False)  # What a crash loses is computed again.


def stored(workspace: Workspace, name: str, book: Book) -> dict[moves.Key, Checked]:
    """The newest entry for each version of a book's pages."""
    found = moves.entries(workspace, book, _folder(workspace, name), Checked)
    return {moves.Key(entry.page, entry.fingerprint): entry for entries in found.values() for entry in entries}


def overlay(workspace: Workspace, book: Book, name: str) -> Callable[[Page, History], Page]:
    """A function that gives a row the scores that still hold, and the doubt unless a person approved its captions."""
    entries = stored(workspace, name, book)
    captions = cache(lambda: caption_sets.stored(workspace, name, book))
    names = cache(lambda: cast.english_names(cast.read(cast.path(workspace, book))))

    def scored(row: Page, past: History) -> Page:
        entry = entries.get(moves.Key(row.id, row.fingerprint))
        if entry is None:
            return row
        found = [_score(panel, entry, names) for panel in row.panels]
        panels = [
            panel.model_copy(update={"match": each.match}) if each else panel
            for panel, each in zip(row.panels, found, strict=True)
        ]
        doubted = any(each and each.doubted for each in found)
        if doubted and past.corrections and approvals.approves_captions(row, past, name, captions(), story=False):
            doubted = False
        return row.model_copy(update={"panels": panels, "doubts": [*row.doubts, "captions"] if doubted else row.doubts})

    return scored


def _folder(workspace: Workspace, name: str) -> Path:
    return caption_sets.folder(workspace, name) / FOLDER

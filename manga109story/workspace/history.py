"""Reading the journals of corrections, and telling which corrections are in force."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self, TypeVar

from manga109story.schema import Origins, Page
from manga109story.storage import files
from manga109story.workspace import moves
from manga109story.workspace.changes import (
    Bubbles,
    Change,
    Characters,
    Edit,
    Exclusion,
    Flags,
    Layout,
    Reset,
    Texts,
    Undo,
)
from manga109story.workspace.folder import Book, Workspace

FOLDER = "corrections"
Kind = TypeVar("Kind", Layout, Texts, Characters, Bubbles, Flags, Exclusion)


class Correction(moves.Entry):
    """One line of a journal."""

    image: str
    """With the fingerprint, the version of the page that was corrected. On another, the correction is stale."""
    view: str
    """`caption_sets.view` of the page at the time."""
    sets: list[str]
    """The caption sets that there were. An edit leaves the others among them alone, and carries over to new ones."""
    change: Change

    def moved(self, move: moves.Move) -> Self:
        follows_picture = move.same_cut or isinstance(self.change, Exclusion)
        return super().moved(move).model_copy(update={"image": move.image if follows_picture else self.image})


@dataclass(frozen=True)
class History:
    """The corrections of one page that are in force, oldest first."""

    corrections: list[Correction]
    stale: list[Correction]
    """Those that were made on another version of its source, and are not applied."""

    def latest(self, kind: type[Kind]) -> Kind | None:
        return next((each.change for each in reversed(self.corrections) if isinstance(each.change, kind)), None)

    @property
    def excluded(self) -> bool:
        exclusion = self.latest(Exclusion)
        return exclusion is not None and exclusion.excluded

    def edits(self, name: str) -> dict[str | None, tuple[Edit, str]]:
        """The edits that hold in a caption set, by panel id, each with the view that it was written for."""
        latest = {
            each.change.panel: (each.change, each.view)
            for each in self.corrections
            if isinstance(each.change, Edit) and (each.change.captions == name or name not in each.sets)
        }
        return {panel: (edit, view) for panel, (edit, view) in latest.items() if edit.text}


def path(workspace: Workspace, title: str) -> Path:
    return workspace.root / FOLDER / f"{files.slug(title)}.jsonl"


def stored(workspace: Workspace, book: Book) -> dict[str, list[Correction]]:
    """Every correction ever made on a book's pages, by page id, oldest first."""
    return moves.entries(workspace, book, workspace.root / FOLDER, Correction)


def history(record: Page, corrections: dict[str, list[Correction]]) -> History:
    """What remains of the `stored` corrections of a page, as it was built, after the undos and resets."""
    if record.id not in corrections:
        return History([], [])
    kept: list[Correction] = []
    for correction in corrections[record.id]:
        if not isinstance(correction.change, Undo):
            kept.append(correction)
        elif in_force := [index for index, each in enumerate(kept) if _holds(each, correction, record.origins)]:
            del kept[in_force[-1]]
    current = [each for each in kept if _holds(each, record, record.origins)]
    stale = [each for each in kept if not _holds(each, record, record.origins)]
    return History(_after_resets(current), _after_resets(stale))


def _after_resets(corrections: list[Correction]) -> list[Correction]:
    kept: list[Correction] = []
    for correction in corrections:
        if isinstance(correction.change, Reset):
            kept = [each for each in kept if each.change.kind != correction.change.part]
        else:
            kept.append(correction)
    return kept


def _holds(correction: Correction, source: Page | Correction, origins: Origins) -> bool:
    """Whether a correction is true of this version of a page. What rests on the picture alone outlasts new OCR."""
    if correction.fingerprint == source.fingerprint:
        return True
    change = correction.change
    by_picture = {
        "exclusion": True,
        "flags": True,
        "bubbles": True,
        "layout": origins.panels != "annotated",
        "texts": origins.texts != "annotated",
        "characters": origins.characters != "annotated",
    }
    part = change.part if isinstance(change, Reset) else change.kind
    return by_picture.get(part, False) and correction.image == source.image

"""What people changed in `review`: a journal for each book, apart from the records. See docs/review.md."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal, Self, TypeVar

from pydantic import Field, StringConstraints

from manga109story.annotate.assign import assign
from manga109story.annotate.reading import add_order
from manga109story.errors import UsageError
from manga109story.geometry import Box, area, clip, corners
from manga109story.schema import MAX_FRAMES, Page, Panel, Record
from manga109story.storage import files, journal
from manga109story.workspace import caption_sets, moves, outlines
from manga109story.workspace.folder import Book, Workspace

FOLDER = "corrections"
MAX_TEXT = 20_000  # Far above real use: T5 reads about 1,200 characters.


class Place(Record):
    id: Annotated[str, Field(min_length=1)]
    box: Box


class Layout(Record):
    """All of a page's panels, so that it holds whatever a later build detects."""

    kind: Literal["layout"] = "layout"
    panels: Annotated[list[Place], Field(max_length=MAX_FRAMES)]
    ordered: bool
    """Whether a person chose this order. If not, it is worked out from the boxes."""


class Edit(Record):
    kind: Literal["edit"] = "edit"
    captions: str
    """The caption set that it was made in."""
    panel: str | None
    """None for the story."""
    text: Annotated[str, StringConstraints(strip_whitespace=True, max_length=MAX_TEXT)]
    """Empty to bring back the set's own text."""


class Exclusion(Record):
    kind: Literal["exclusion"] = "exclusion"
    excluded: bool


class Approval(Record):
    """The order and the captions are right, for as long as the page's `view` stays the same."""

    kind: Literal["approval"] = "approval"


class Undo(Record):
    """Takes back the page's latest change that is still in force."""

    kind: Literal["undo"] = "undo"


Change = Annotated[Layout | Edit | Exclusion | Approval | Undo, Field(discriminator="kind")]
Kind = TypeVar("Kind", Layout, Exclusion)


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

    def approves(self, page: Page, sets: Collection[str] = ()) -> bool:
        """Whether a person checked the page as it is now, with these caption sets in sight."""
        approvals = [each for each in self.corrections if isinstance(each.change, Approval)]
        return any(caption_sets.is_view_of(each.view, page) and set(sets) <= set(each.sets) for each in approvals)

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
    """What remains of the `stored` corrections of a page, as it was built, after the undos."""
    detected = record.origins.panels == "detected"
    kept: list[Correction] = []
    for correction in corrections.get(record.id, []):
        if not isinstance(correction.change, Undo):
            kept.append(correction)
        elif in_force := [index for index, each in enumerate(kept) if _holds(each, correction, detected)]:
            del kept[in_force[-1]]
    current = [each for each in kept if _holds(each, record, detected)]
    return History(current, stale=[each for each in kept if not _holds(each, record, detected)])


def edits_without_panel(page: Page, past: History) -> list[Edit]:
    """Those that lost their panel to a new detection, and not to a person who removed it."""
    keys = {None, *(panel.id for panel in page.panels)}
    changes = [] if past.latest(Layout) else [each.change for each in past.corrections]
    return [change for change in changes if isinstance(change, Edit) and change.panel not in keys]


def _holds(correction: Correction, source: Page | Correction, detected: bool) -> bool:
    """Whether a correction is true of this version of a page. What rests on the picture alone outlasts new OCR."""
    change = correction.change
    by_picture = isinstance(change, Exclusion) or (isinstance(change, Layout) and detected)
    return correction.fingerprint == source.fingerprint or (by_picture and correction.image == source.image)


def add(workspace: Workspace, page: Page, change: Change) -> None:
    """Store a change to a page, which is given with its earlier corrections applied."""
    if isinstance(change, Layout):
        _check_layout(page, change)
    elif isinstance(change, Edit):
        caption_sets.check_exists(workspace, change.captions)
        if change.panel not in (None, *(panel.id for panel in page.panels)):
            raise UsageError(f"{page.id} has no panel {change.panel!r}.")
    correction = Correction(
        page=page.id,
        fingerprint=page.fingerprint,
        image=page.image,
        view=caption_sets.view(page),
        sets=caption_sets.names(workspace),
        change=change,
    )
    journal.append(path(workspace, page.book), moves.timed(correction))


def _check_layout(page: Page, layout: Layout) -> None:
    if not layout.panels:
        raise UsageError("A page needs at least one panel. Exclude the page instead.")
    if len({place.id for place in layout.panels}) < len(layout.panels):
        raise UsageError("Two panels have the same id.")
    for place in layout.panels:
        if not area(place.box) or clip(place.box, (0, 0, page.width, page.height)) != place.box:
            raise UsageError(f"The box {list(place.box)} is empty or leaves the {page.width}×{page.height} page.")


def applied(record: Page, past: History, workspace: Workspace | None = None) -> Page:
    """A page as it was built, with its boxes and order as corrected.

    Corrected boxes get their outlines from the page's image in `workspace`. Without one, they are their own outlines.
    """
    layout = past.latest(Layout)
    page = _laid_out(record, layout, workspace) if layout else record
    approved = past.approves(page)
    if approved or page is not record:
        page = page.model_copy(update={"doubts": [doubt for doubt in page.doubts if doubt != "panels"]})
    return page.model_copy(update={"order_sure": True}) if approved else page


def _laid_out(record: Page, layout: Layout, workspace: Workspace | None) -> Page:
    built = {panel.id: panel for panel in record.panels}
    moved = {place.id: place.box for place in layout.panels} != {panel.id: panel.box for panel in record.panels}
    if not moved and not layout.ordered:
        return record
    if moved:
        panels = assign(_outlined(record, layout, workspace), *record.contents(), record.direction)
    else:
        panels = [built[place.id] for place in layout.panels]
    corrected = [part for part, changed in (("panels", moved), ("order", layout.ordered)) if changed]
    origins = record.origins.model_copy(update=dict.fromkeys(corrected, "corrected"))
    page = record.model_copy(update={"panels": panels, "order_sure": True, "origins": origins})
    return page if layout.ordered else add_order(page)


def _outlined(record: Page, layout: Layout, workspace: Workspace | None) -> list[Panel]:
    """An outline depends on the neighbours too, so all are found again."""
    boxes = sorted(place.box for place in layout.panels)
    found = outlines.of(workspace, record.image, boxes) if workspace else [corners(box) for box in boxes]
    polygons = dict(zip(boxes, found, strict=True))
    return [Panel(id=place.id, box=place.box, polygon=polygons[place.box]) for place in layout.panels]

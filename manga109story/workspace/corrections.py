"""Storing what people change in `review`, and laying it over a page. See docs/review.md."""

from collections.abc import Iterable

from manga109story.annotate.assign import assign
from manga109story.annotate.reading import add_order
from manga109story.errors import UsageError
from manga109story.geometry import Box, area, clip, corners
from manga109story.schema import Page, Panel
from manga109story.storage import journal
from manga109story.workspace import approvals, caption_sets, contents, masks, moves, outlines
from manga109story.workspace.changes import (
    Approval,
    Bubbles,
    Change,
    Characters,
    Edit,
    Exclusion,
    Flags,
    Layout,
    Place,
    Texts,
    Undo,
)
from manga109story.workspace.folder import Workspace
from manga109story.workspace.history import FOLDER, Correction, History, history, path, stored

__all__ = ["FOLDER", "Approval", "Exclusion", "Place", "Undo", "add", "applied", "history", "path", "stored"]


def add(workspace: Workspace, page: Page, *changes: Change) -> None:
    """Store changes to a page, which is given with its earlier corrections applied. A refusal stores none."""
    panels = {panel.id for panel in page.panels}
    for change in changes:
        if isinstance(change, Layout):
            _check_layout(change)
            panels = {place.id for place in change.panels}
        elif isinstance(change, Edit):
            caption_sets.check_exists(workspace, change.captions)
            if change.panel not in (None, *panels):
                raise UsageError(f"{page.id} has no panel {change.panel!r}.")
        _check_boxes(page, _boxes(change))
    known = page.model_dump(include={"fingerprint", "image"})
    known |= {"page": page.id, "view": caption_sets.view(page), "sets": caption_sets.names(workspace)}
    journal.append(path(workspace, page.book), *(moves.timed(Correction(**known, change=each)) for each in changes))


def _check_layout(layout: Layout) -> None:
    if not layout.panels:
        raise UsageError("A page needs at least one panel. Exclude the page instead.")
    if len({place.id for place in layout.panels}) < len(layout.panels):
        raise UsageError("Two panels have the same id.")


def _boxes(change: Change) -> list[Box]:
    match change:
        case Layout():
            return [place.box for place in change.panels]
        case Texts():
            return [line.box for line in change.texts.values()]
        case Bubbles():
            return [shape.box for shape in change.bubbles.values()]
        case Characters():
            figures = change.characters.values()
            if not all(each.box or each.face for each in figures):
                raise UsageError("A character needs a box for the body or the face.")
            return [box for each in figures for box in (each.box, each.face) if box]
    return []


def _check_boxes(page: Page, boxes: Iterable[Box]) -> None:
    """A box that the page already has may stay, since a source's own can be empty or reach past the edge."""
    had = {box for each in page.contents()[1] or [] for box in (each.box, each.face)}
    had |= {each.box for part in (page.panels, page.texts, page.bubbles) for each in part}
    for box in boxes:
        if box not in had and (not area(box) or clip(box, (0, 0, page.width, page.height)) != box):
            raise UsageError(f"The box {list(box)} is empty or leaves the {page.width}×{page.height} page.")


def edits_without_panel(page: Page, past: History) -> list[Edit]:
    """Those that lost their panel to a new detection, and not to a person who removed it."""
    keys = {None, *(panel.id for panel in page.panels)}
    changes = [] if past.latest(Layout) else [each.change for each in past.corrections]
    latest = {(change.captions, change.panel): change for change in changes if isinstance(change, Edit)}
    return [edit for edit in latest.values() if edit.text and edit.panel not in keys]


def applied(record: Page, past: History, workspace: Workspace | None = None) -> Page:
    """A page as it was built, with everything corrected but its captions.

    Outlines and the mask are made from the pictures in `workspace`. Without one, a corrected box is its own outline,
    and the bubbles stay as they were built.
    """
    if not past.corrections:
        return record
    layout = past.latest(Layout)
    laid_out = _laid_out(record, layout, workspace) if layout else record
    page = contents.corrected(laid_out, record, past)
    if workspace and (past.latest(Bubbles) or past.latest(Texts)):
        page = masks.with_bubbles(workspace, page, past.latest(Bubbles))
    if verdict := past.latest(Flags):
        origins = page.origins.model_copy(update={"flags": "corrected"})
        page = page.model_copy(update={"flags": verdict.flags, "origins": origins})
    approved = approvals.approves_layout(page, past)
    if approved or laid_out is not record:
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

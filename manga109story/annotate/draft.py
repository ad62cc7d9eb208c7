"""A page while it is being annotated. Until the order is known, its first panel holds all texts and characters."""

from collections.abc import Sequence

from manga109story.geometry import Box, area
from manga109story.schema import MAX_FRAMES, Character, Page, Panel, Text
from manga109story.storage.files import digest

NO_PANEL = Panel(id="", box=(0, 0, 0, 0))  # Holds the texts of a page on which no panel has been found.


def has_panels(page: Page) -> bool:
    return page.panels[0].id != NO_PANEL.id


def holding(
    frames: Sequence[Panel], texts: Sequence[Text] | None, characters: Sequence[Character] | None
) -> list[Panel]:
    """A draft's panels, in an order that does not depend on how they were found."""
    first, *rest = sorted(frames, key=lambda frame: frame.id) or [NO_PANEL]
    return [first.model_copy(update={"texts": texts, "characters": characters}), *rest]


def with_panels(page: Page, frames: Sequence[Panel]) -> Page:
    return page.model_copy(update={"panels": holding(frames, *page.contents())})


def with_detected_panels(page: Page, boxes: Sequence[Box]) -> Page:
    """A detected panel's id comes from its box, so a caption never passes to another panel."""
    largest = sorted(set(boxes), key=area, reverse=True)[:MAX_FRAMES]
    return with_panels(page, [Panel(id=digest(box)[:8], box=box) for box in largest])

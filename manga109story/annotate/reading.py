"""Putting a page's panels in reading order, and its texts and characters into them."""

from typing import TYPE_CHECKING

from manga109story.annotate.assign import assign
from manga109story.annotate.order import order_panels
from manga109story.annotate.spread import fold_of
from manga109story.schema import Page

if TYPE_CHECKING:  # Corrections need the order, and `status` should not wait for OpenCV.
    from manga109story.annotate.annotator import Pixels


def add_order(page: Page, pixels: "Pixels | None" = None) -> Page:
    indices, sure = order_panels([panel.box for panel in page.panels], page.direction, fold_of(page))
    panels = assign([page.panels[index] for index in indices], *page.contents(), page.direction)
    return page.model_copy(update={"panels": panels, "order_sure": sure})

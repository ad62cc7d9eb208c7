"""The real outline of each panel."""

from manga109story.annotate.annotator import Pixels
from manga109story.schema import Page


def add_polygons(page: Page, pixels: Pixels) -> Page:
    return page

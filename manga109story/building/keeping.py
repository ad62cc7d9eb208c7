"""Keeping the cut and the panels of a page that is captioned or corrected, whatever is detected now."""

from collections.abc import Iterable, Iterator

from manga109story.annotate import draft
from manga109story.annotate.annotator import Annotator, Pixels
from manga109story.building.known_pages import Known
from manga109story.geometry import iou
from manga109story.schema import Page, Panel

SAME_PANEL = 0.7  # The IoU from which a panel that was detected again keeps its id, and so its captions.


class Keeper:
    """For one scan. It is given the captioned or corrected pages that may be the scan's, oldest first."""

    def __init__(self, pages: list[Known], detect_again: bool) -> None:
        self._pages, self._detect_again = pages, detect_again
        self.asked: set[str] = set()
        """The digests by which pages were looked for."""
        self.kept: set[str] = set()
        """The ids of the pages that kept their panels although others were detected."""

    def matching(self, signs: Iterable[str]) -> list[Known]:
        wanted = set(filter(None, signs))
        self.asked |= wanted
        return [page for page in self._pages if wanted & {*page.signs, page.scan}]

    def holds(self, signs: Iterable[str]) -> bool:
        """Whether this picture must stay a page, and not be cut otherwise."""
        return not self._detect_again and bool(self.matching(signs))

    def annotator(self, page_id: str, signs: Iterable[str]) -> Annotator:
        """Gives a page the panels that it had, in place of those just detected."""

        def keep_panels(page: Page, pixels: Pixels) -> Page:
            known = [each for each in self.matching(signs) if each.panels]
            if not known or page.origins.panels != "detected":
                return page
            panels = max(reversed(known), key=lambda each: each.key.page == page_id).panels or []
            if self._detect_again:
                return draft.with_panels(page, list(_with_ids_of(panels, page.panels)))
            if {panel.box for panel in panels} != {panel.box for panel in page.panels}:
                self.kept.add(page_id)
            return draft.with_panels(page, panels)

        return Annotator(keep_panels)


def _with_ids_of(old: list[Panel], new: list[Panel]) -> Iterator[Panel]:
    free = list(old)
    for panel in new:
        nearest = max(free, key=lambda each: iou(each.box, panel.box), default=None)
        if nearest and iou(nearest.box, panel.box) >= SAME_PANEL:
            free.remove(nearest)
            yield Panel(id=nearest.id, box=panel.box)
        else:
            yield Panel(id=panel.id, box=panel.box)

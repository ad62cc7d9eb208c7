"""A crop of a stored picture, described in a few values and cut when it is needed."""

from collections.abc import Iterable, Sequence
from functools import lru_cache

import cv2
import numpy as np

from manga109story.annotate.crops import crop_panel
from manga109story.geometry import Box, area, clip
from manga109story.publishing.blanking import blank_bubbles
from manga109story.schema import Page, Panel, Record
from manga109story.storage import files, images
from manga109story.workspace.folder import Workspace

JPEG_SETTINGS = (cv2.IMWRITE_JPEG_QUALITY, 95)  # Above the stored page's, since a crop's blocks fall elsewhere.


class Lettering(Record):
    """Where a page's lettering is to be erased."""

    mask: str
    bubbles: tuple[Box, ...]
    texts: tuple[Box, ...]


class Crop(Record):
    picture: str
    """Its name in the workspace."""
    outlines: list[Panel]
    """What to cut out, then the neighbours that overlap it."""
    is_mask: bool = False
    blanked: Lettering | None = None

    def pixels(self, workspace: Workspace) -> np.ndarray:
        if self.is_mask:
            return crop_panel(mask_pixels(workspace, self.picture), self.outlines, 0, fill=0)
        return crop_panel(_page_pixels(workspace, self.picture, self.blanked), self.outlines, 0)

    def jpeg(self, workspace: Workspace) -> bytes:
        return cv2.imencode(".jpg", self.pixels(workspace), JPEG_SETTINGS)[1].tobytes()

    def png(self, workspace: Workspace) -> bytes:
        """A grey crop keeps one channel, which is three times as quick to write and read."""
        pixels = self.pixels(workspace)
        first, *others = cv2.split(pixels)
        is_grey = all(np.array_equal(first, other) for other in others)
        return cv2.imencode(".png", first if is_grey else pixels)[1].tobytes()


def panel_id(page: str, panel: str) -> str:
    """The id of a panel's row, which is also its file's name in an export."""
    return f"{page}--{files.slug(panel)}"


def clamp(box: Box, bounds: Box) -> Box:
    """The part of `box` inside `bounds`. One that lies wholly outside becomes an empty box on the nearest edge."""
    left, top, right, bottom = clip(box, bounds)
    return min(left, bounds[2]), min(top, bounds[3]), max(right, bounds[0]), max(bottom, bounds[1])


def outline(box: Box, polygon: Iterable[tuple[int, int]] | None = None) -> Panel:
    return Panel(id="", box=box, polygon=list(polygon) if polygon else None)


def with_neighbours(outlines: Sequence[Panel], index: int) -> list[Panel]:
    """`Crop.outlines` for one of a page's panels."""
    own = outlines[index]
    return [own, *(other for other in outlines if other is not own and area(clip(other.box, own.box)))]


def lettering(page: Page) -> Lettering:
    bubbles, texts = tuple(bubble.box for bubble in page.bubbles), tuple(text.box for text in page.texts)
    return Lettering(mask=page.bubble_mask, bubbles=bubbles, texts=texts)


@lru_cache(1)  # A page's crops are mostly asked for one after another.
def mask_pixels(workspace: Workspace, name: str) -> np.ndarray:
    mask = cv2.imdecode(np.frombuffer(workspace.read(name), np.uint8), cv2.IMREAD_GRAYSCALE)
    assert mask is not None, "`read` has checked that this is the file that the build wrote"
    return mask


@lru_cache(1)
def _page_pixels(workspace: Workspace, name: str, blanked: Lettering | None) -> np.ndarray:
    pixels = images.decode(workspace.read(name)).pixels
    if blanked:
        return blank_bubbles(pixels, mask_pixels(workspace, blanked.mask), blanked.bubbles, blanked.texts)
    return pixels

"""Cropping a panel out of its page, without its neighbours."""

from collections.abc import Sequence

import cv2
import numpy as np

from manga109story.annotate.assign import is_rectangle
from manga109story.geometry import area, clip, corners, polygon_area
from manga109story.schema import Panel

WHITE = 255
ON_TOP = 0.5  # A smaller panel with this share inside another's outline is an inset in it.


def crop_panel(pixels: np.ndarray, panels: Sequence[Panel], index: int, fill: int = WHITE) -> np.ndarray:
    """A copy of the box of `panels[index]`, with `fill` outside its outline and over its insets.

    `pixels` is the whole page, with any number of channels. For a mask, give a `fill` of 0.
    """
    left, top, right, bottom = panels[index].box
    crop = pixels[top:bottom, left:right].copy()
    if (own := own_pixels(panels, index)) is not None:
        crop = cv2.copyTo(crop, own[: crop.shape[0], : crop.shape[1]], np.full_like(crop, fill))
    return crop


def own_pixels(panels: Sequence[Panel], index: int) -> np.ndarray | None:
    """A mask of a panel's box that is 1 where the panel shows. None when that is everywhere."""
    panel = panels[index]
    smaller = [other for other in panels if area(clip(other.box, panel.box)) and _area(other) < _area(panel)]
    if not smaller and is_rectangle(panel):
        return None
    own = _drawn(panel, panel)
    for other in smaller:
        shared = own & _drawn(other, panel)
        if cv2.countNonZero(shared) >= ON_TOP * _area(other):
            own -= shared
    return None if own.all() else own


def _area(panel: Panel) -> float:
    return polygon_area(panel.polygon) if panel.polygon else area(panel.box)


def _drawn(panel: Panel, within: Panel) -> np.ndarray:
    """A panel's outline, filled, on a mask of another's box."""
    left, top, right, bottom = within.box
    outline = np.array(panel.polygon or corners(panel.box), np.int32)
    return cv2.fillPoly(np.zeros((bottom - top, right - left), np.uint8), [outline], (1,), offset=(-left, -top))

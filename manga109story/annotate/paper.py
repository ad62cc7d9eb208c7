"""Telling what is drawn on a page from its paper, which may be yellowed, black or coloured."""

import cv2
import numpy as np

from manga109story.geometry import Box

DARKEST_PAPER, LIGHTEST_INK = 150, 90  # Past these, a page's extremes are tones of its art, and are not stretched.
MARK = 215  # Lighter greys are paper, or the other side of the leaf showing through.
DETAIL = 30  # The step in grey that is drawing and not grain.
SCAN_EDGE = 2  # The outermost pixels often hold the scanner's shadow.
SAME_GREY, MARGIN = 18, 0.9  # A side of the page is a margin when it is one grey along this share of it.

LETTER, LETTERED = 45, 0.8  # The size of the largest letter, and the share of the ink that letters are in lettering.


def levelled(page: np.ndarray) -> np.ndarray:
    """Make yellowed paper white and faded ink black."""
    counts = np.bincount(page[::3, ::3].ravel(), minlength=256)
    ink, lightest = np.searchsorted(counts.cumsum(), np.array([0.005, 0.98]) * counts.sum())
    if lightest < DARKEST_PAPER:
        return page
    grain = lightest - DETAIL
    paper = grain + counts[grain:].argmax()
    levels = np.interp(np.arange(256), [ink if ink < LIGHTEST_INK else 0, paper], [0, 255])
    return cv2.LUT(page, levels.astype(np.uint8))


def marks_on(half: np.ndarray) -> np.ndarray:
    """A mask of all that is not paper."""
    inner = half[SCAN_EDGE:-SCAN_EDGE, SCAN_EDGE:-SCAN_EDGE]
    return np.pad(inner < MARK, SCAN_EDGE).view(np.uint8) & ~_dark_paper(inner)


def detail_on(half: np.ndarray) -> np.ndarray:
    """A mask of all that is not flat."""
    return (cv2.morphologyEx(half, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) > DETAIL).view(np.uint8)


def _dark_paper(inner: np.ndarray) -> np.ndarray | np.uint8:
    """Margins that are not white, and the gutters that join them, less a rim that serves the panels as their frame."""
    sides = inner[0], inner[-1], inner[:, 0], inner[:, -1]
    grey = np.median(np.concatenate(sides[:2]))
    top, bottom, left, right = ((np.abs(side - grey) < SAME_GREY).mean() > MARGIN for side in sides)
    if grey >= MARK or not ((top and bottom) or (left and right and (top or bottom))):
        return np.uint8(0)
    same = np.pad(np.abs(inner - grey) < SAME_GREY, SCAN_EDGE, constant_values=True).view(np.uint8)
    cv2.floodFill(same, None, (0, 0), (2,))
    return cv2.erode((same == 2).view(np.uint8), np.ones((5, 5), np.uint8))


def is_lettering(page: np.ndarray, box: Box) -> bool:
    """Whether nearly all that stands out from the ground of a box is as small as letters."""
    left, top, right, bottom = box
    grey = page[top:bottom, left:right]
    ground = np.median(grey[::4, ::4])
    ink = cv2.absdiff(grey, np.full_like(grey, ground)) > 2 * DETAIL
    _, _, width, height, size = cv2.connectedComponentsWithStats(ink.view(np.uint8))[2][1:].T
    return bool(size[np.minimum(width, height) > LETTER].sum() <= (1 - LETTERED) * size.sum())

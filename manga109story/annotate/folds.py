"""What lies at the middle of a landscape image, which tells two pages from one picture."""

import math

import cv2
import numpy as np

from manga109story.annotate.lines import PAGE_HEIGHT
from manga109story.annotate.spread import WIDEST_GUTTER

FOLD_WANDERS = 0.012  # How far from the middle of a scan its fold may lie, as a share of its width.
FOLD_COLUMNS, SEAM = 40, 3  # The columns that this strip is resampled to, and how many of them a seam may blur.
ALIKE = 0.3  # Separate pages correlate by up to 0.2 across their seam, and one drawing mostly by 0.4 or more.
UNLIKE = 0.14  # A seam is sought at several leans, so each needs plainer evidence.
FAINT = 600  # Edges with less energy than this, a fraction of one frame line's, are grain.
LEANS = (-3, 3, -6, 6, -9, 9)  # How many columns the ends of the fold may be off, on a scan that is askew.
RULED = 0.25  # The share of the edges at the fold that runs straight through it, where only a frame does.

SCAN_EDGE = 0.012  # The share of the height, at the top and the bottom, that may hold a shadow or a border's blur.
BORDER, DARK, WIDEST_BORDER = 0.45, 90, 0.1  # A scanner's border is this much of a row, this dark, this far in.
FLAT = 40  # A column of pixels that varies by less is blank.


def spans_fold(grey: np.ndarray) -> bool:
    """Whether a panel or a drawing runs across the middle of a spread.

    Lines that cross the middle meet neighbouring columns of pixels at the same heights. Two pages side by side have a
    place where that fails: a blank margin, or the seam between two drawings. An upright line in the art looks like such
    a seam, but does not break the level lines of the frame.
    """
    size = 2 * FOLD_COLUMNS, PAGE_HEIGHT // 2
    middle = _middle(_without_border(grey), 2 * FOLD_WANDERS)
    wide = cv2.resize(middle, size, interpolation=cv2.INTER_AREA).astype(np.float32)

    def leaning(columns: int) -> np.ndarray:
        shear = np.array([[1, 2 * columns / size[1], FOLD_COLUMNS / 2 - columns], [0, 1, 0]])
        return cv2.warpAffine(wide, shear, (FOLD_COLUMNS, size[1]), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)

    return _is_crossed(leaning(0), ALIKE) and all(_is_crossed(leaning(columns), UNLIKE) for columns in LEANS)


def _is_crossed(strip: np.ndarray, alike: float) -> bool:
    edges = np.diff(cv2.GaussianBlur(strip, (1, 13), 2), axis=0)
    left, right = edges[:, :-SEAM], edges[:, SEAM:]
    correlation = 2 * (left * right).sum(axis=0) / ((left**2 + right**2).sum(axis=0) + FAINT)
    through = edges.min(axis=1).clip(min=0) + edges.max(axis=1).clip(max=0)
    upper, lower = ((half**2).sum() for half in np.array_split(through, 2))
    is_framed = 2 * min(upper, lower) > max(RULED * np.median((edges**2).sum(axis=0)), FAINT / 2)
    return bool(correlation.min() > alike or is_framed)


def _middle(grey: np.ndarray, reach: float) -> np.ndarray:
    middle, columns = grey.shape[1] // 2, math.ceil(reach * grey.shape[1])
    return grey[:, max(middle - columns, 0) : middle + columns]


def _without_border(grey: np.ndarray) -> np.ndarray:
    """Leave out a black border at the top and the bottom, which crosses every fold."""
    is_border = (grey[:, ::8] < DARK).mean(axis=1) > BORDER
    outer = int(WIDEST_BORDER * len(grey))
    edge = int(SCAN_EDGE * len(grey))

    def depth(rows: np.ndarray) -> int:
        found = np.flatnonzero(rows[:outer])
        return found[-1] + edge if len(found) and found[0] <= edge else 0

    return grey[depth(is_border) : len(grey) - depth(is_border[::-1])]


def has_narrow_gap(grey: np.ndarray) -> bool:
    """Whether the blank at the middle may be a gutter. This spares an ordinary spread the search for its panels."""
    return bool(0 < (np.ptp(_middle(_without_border(grey), WIDEST_GUTTER), axis=0) < FLAT).mean() < 0.5)

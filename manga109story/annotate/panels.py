"""Find the panels of a page from its image alone.

The page is cut along its edges (edges.py) for as long as one of them is a gutter or a divider (cuts.py). Each part
is a convex polygon, so slants need no special care. Lengths are in pixels of a page 1,170 high.
"""

import math
from collections.abc import Iterator

import cv2
import numpy as np

from manga109story.annotate import draft
from manga109story.annotate.annotator import Pixels
from manga109story.annotate.cuts import Cut, best_cut
from manga109story.annotate.edges import find_edges
from manga109story.annotate.folds import has_narrow_gap, spans_fold
from manga109story.annotate.lines import resized, scale_of
from manga109story.annotate.spread import is_one_grid
from manga109story.geometry import Box, clip, side_of
from manga109story.schema import Page

DARKEST_PAPER, LIGHTEST_INK = 150, 90  # Past these, a page's extremes are tones of its art, and are not stretched.
MARK = 215  # Lighter greys are paper, or the other side of the leaf showing through.
DETAIL = 30  # The step in grey that is drawing and not grain.
SCAN_EDGE = 2  # The outermost pixels often hold the scanner's shadow.

SHARED_FRAME = 3  # Both neighbours keep this much of the line between them, or white art would be trimmed away.
NARROWEST = 45
SMALLEST = 7_000  # The area of the smallest panel.
# A smaller part with less of its outline inked is a bubble, a sound or a page number that strays into a margin.
SMALL, LEAST_OUTLINE = 45_000, 0.4
MARGIN, MARGIN_OUTLINE = 100, 0.75  # A part no wider than a margin has to be framed nearly all round.
LEAST_DETAIL = 0.02  # The share of a part that is drawn on, unless it is an empty frame.
CLOSED = 0.9  # The share of a frame's outline that is inked, and how nearly it is a four-sided figure.


def add_panels(page: Page, pixels: Pixels) -> Page:
    return page if draft.has_panels(page) else draft.with_detected_panels(page, find_panels(pixels.grey))


def find_panels(grey: np.ndarray) -> list[Box]:
    """The boxes of the panels of a page or a spread, in no particular order. A blank page has none."""
    height, width = grey.shape
    scale = scale_of(grey)
    if scale * min(height, width) < NARROWEST:
        return []
    page = _levelled(resized(grey, scale))
    half = resized(page, 0.5)
    marks = np.pad(half[SCAN_EDGE:-SCAN_EDGE, SCAN_EDGE:-SCAN_EDGE] < MARK, SCAN_EDGE).view(np.uint8)
    detail = (cv2.morphologyEx(half, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) > DETAIL).view(np.uint8)
    if cv2.countNonZero(detail) < NARROWEST:  # Not even one side of a frame is drawn.
        return []
    panels = [part / scale for part in _cut_up(page, marks) if _is_panel(part, marks, detail)]
    return [clip(_bounds(panel), (0, 0, width, height)) for panel in panels]


def is_one_picture(grey: np.ndarray) -> bool:
    """Whether a landscape image must stay whole: art crosses its fold, or it is one page of a strip."""
    return spans_fold(grey) or (has_narrow_gap(grey) and is_one_grid(find_panels(grey), grey.shape[1]))


def _levelled(page: np.ndarray) -> np.ndarray:
    """Make yellowed paper white and faded ink black."""
    counts = np.bincount(page[::3, ::3].ravel(), minlength=256)
    ink, lightest = np.searchsorted(counts.cumsum(), np.array([0.005, 0.98]) * counts.sum())
    if lightest < DARKEST_PAPER:
        return page
    grain = lightest - DETAIL
    paper = grain + counts[grain:].argmax()
    levels = np.interp(np.arange(256), [ink if ink < LIGHTEST_INK else 0, paper], [0, 255])
    return cv2.LUT(page, levels.astype(np.uint8))


def _cut_up(page: np.ndarray, marks: np.ndarray) -> Iterator[np.ndarray]:
    edges = find_edges(page)
    height, width = page.shape
    pending = [np.array([(0, 0), (width, 0), (width, height), (0, height)], np.float32)]
    while pending:
        part = _trimmed(pending.pop(), marks)
        if part is None:
            continue
        cut = edges and best_cut(part, edges)
        frames, rest = _closed_frames(part, marks)
        apart = len(frames) + len(rest) > 1
        if cut and not (apart and any(_runs_through(cut, frame) for frame in frames)):
            pending.append(_side_of(part, cut.point, -cut.normal))
            pending.append(_side_of(part, cut.point - SHARED_FRAME * cut.shared * cut.normal, cut.normal))
        else:
            yield from frames + rest if apart else [part]


def _closed_frames(part: np.ndarray, marks: np.ndarray) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """The frames that stand free in a part, and one polygon around any other large art.

    They are the panels where no straight cut divides them: in a pinwheel, or when they are drawn by hand.
    """
    inked, corner = _within(part, marks)
    shapes = cv2.findContours(inked, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    large = [(2 * (shape + corner) + 1).astype(np.float32) for shape in shapes if 4 * cv2.contourArea(shape) > SMALLEST]
    frames = [cv2.convexHull(shape)[:, 0] for shape in large if _is_frame(shape)]
    art = [shape for shape in large if not _is_frame(shape)]
    return frames, [cv2.convexHull(np.concatenate(art))[:, 0]] if art else []


def _runs_through(cut: Cut, frame: np.ndarray) -> bool:
    side = (frame - cut.point) @ cut.normal
    return bool(min(side.max(), -side.min()) > NARROWEST)


def _is_frame(shape: np.ndarray) -> bool:
    """Whether a contour is a large four-sided figure."""
    enclosed = cv2.contourArea(shape)
    if enclosed < SMALL:
        return False
    corners = cv2.approxPolyDP(shape, 0.1 * math.sqrt(enclosed), closed=True)
    return len(corners) == 4 and CLOSED < cv2.contourArea(corners) / enclosed < 1 / CLOSED


def _is_panel(part: np.ndarray, marks: np.ndarray, detail: np.ndarray) -> bool:
    """Tell a panel from a piece of margin or of gutter."""
    area = cv2.contourArea(part)
    if area < SMALLEST:
        return False
    is_narrow = min(cv2.minAreaRect(part)[1]) < MARGIN
    if _inner_area(part, detail) < LEAST_DETAIL * area:  # An empty frame or a flat tone, but no strip of black margin.
        is_filler = _inner_area(part, marks) >= area / 2 and (is_narrow or area < SMALL)
        return not is_filler and _outline(part, marks) > CLOSED
    if is_narrow:
        return _outline(part, marks) > MARGIN_OUTLINE
    return area > SMALL or _outline(part, marks) > LEAST_OUTLINE


def _inner_area(part: np.ndarray, mask: np.ndarray) -> int:
    """How much of the page a half-size mask covers inside a part, leaving out the part's frame."""
    return 4 * cv2.countNonZero(_within(part, mask, rim=7)[0])


def _outline(part: np.ndarray, marks: np.ndarray) -> float:
    """The share of a part's outline that is inked."""
    page = np.ones_like(marks)
    rim = _within(part, page)[0] - _within(part, page, rim=3)[0]
    near_ink = cv2.dilate(_within(part, marks)[0], np.ones((5, 5), np.uint8))
    return cv2.countNonZero(rim & near_ink) / max(cv2.countNonZero(rim), 1)


def _trimmed(part: np.ndarray, marks: np.ndarray) -> np.ndarray | None:
    """A part without the blank paper around it, or None when too little is left for a panel."""
    if len(part) < 3 or min(cv2.minAreaRect(part)[1]) < NARROWEST:
        return None
    inked, corner = _within(part, marks)
    x, y, width, height = cv2.boundingRect(inked)
    if 2 * min(width, height) < NARROWEST:
        return None
    first, last = 2 * (corner + np.array([x, y]) - 1), 2 * (corner + np.array([x + width, y + height]) + 1)
    for axis in np.eye(2):
        part = _side_of(_side_of(part, first, axis), last, -axis)
    return part


def _within(part: np.ndarray, mask: np.ndarray, rim: int = 1) -> tuple[np.ndarray, np.ndarray]:
    """What a half-size mask has inside a part, less a line `rim` wide around it, and that crop's top left corner."""
    x, y, width, height = cv2.boundingRect(np.maximum(part / 2, 0))
    crop, corner = mask[y : y + height, x : x + width], np.array([x, y])
    stencil = np.zeros_like(crop)
    sixteenths = np.round((part / 2 - 0.5 - corner) * 16).astype(np.int32)
    cv2.fillConvexPoly(stencil, sixteenths, 1, shift=4)
    cv2.polylines(stencil, [sixteenths], True, 0, rim, shift=4)
    return crop & stencil, corner


def _side_of(part: np.ndarray, point: np.ndarray, normal: np.ndarray) -> np.ndarray:
    return np.array(side_of(part.tolist(), point.tolist(), normal.tolist()), np.float32).reshape(-1, 2)


def _bounds(part: np.ndarray) -> Box:
    (left, top), (right, bottom) = part.min(axis=0).tolist(), part.max(axis=0).tolist()
    return round(left), round(top), round(right), round(bottom)

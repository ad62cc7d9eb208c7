"""Find the panels of a page from its image alone.

The page is divided into parts (dividing.py), and those that are pieces of margin are dropped. Lengths are in pixels of
a page 1,170 high.
"""

import math
from itertools import pairwise

import cv2
import numpy as np

from manga109story.annotate import draft, paper
from manga109story.annotate.annotator import Pixels
from manga109story.annotate.cuts import FRAME_WIDTH
from manga109story.annotate.dividing import NARROWEST, SMALL, divide
from manga109story.annotate.folds import has_narrow_gap, spans_fold
from manga109story.annotate.lines import resized, scale_of, shown_along
from manga109story.annotate.parts import SMALLEST, bounds_of, inked_outline, inner_area
from manga109story.annotate.spread import WIDEST_SPREAD, is_one_grid
from manga109story.geometry import Box, area, clip, corners, grow, scale, shift, union
from manga109story.schema import Page

LEAST_OUTLINE = 0.4  # A small part with less of its outline inked is a bubble, a sound or a page number in a margin.
NARROW, NARROW_OUTLINE = 100, 0.75  # A part no wider than a margin has to be framed nearly all round.
MARGIN = 80  # What lies this near one edge of the page has only strayed out of a panel.
LEAST_DETAIL = 0.02  # The share of a part that is drawn on, unless it is an empty frame.
CLOSED = 0.9  # The share of an empty frame's outline that is inked.
STRIP_MARGIN = 12
LARGEST_NARRATION = 70_000
FLUSH = 1.15  # The box around a panel and its narration is at most this many times the two.

# A verdict adds a risk of 1 when it could as well go the other way, and a third of that for each step of certainty.
CERTAINTY_STEP, MOST_RISK = 0.2, 1.1
FRAMED = 0.35  # On a cover or a page of prose, no part has a line along this share of its outline.
MOST_TEXT = 0.3  # The share of a comic's page that its texts fill.


class Unsure(list[Box]):
    """Boxes that a person should look at."""


def add_panels(page: Page, pixels: Pixels) -> Page:
    if draft.has_panels(page):
        return page
    boxes = find_panels(pixels.grey)
    is_wordy = sum(area(text.box) for text in page.texts) > MOST_TEXT * page.width * page.height
    if isinstance(boxes, Unsure) or is_wordy:
        page = page.model_copy(update={"doubts": [*page.doubts, "panels"]})
    return draft.with_detected_panels(page, boxes)


def find_panels(grey: np.ndarray) -> list[Box]:
    """The boxes of the panels of a page or a spread, in no particular order. A blank page has none.

    The list is `Unsure` when the evidence was thin, or when the page may be no comic.
    """
    height, width = grey.shape
    factor = scale_of(grey)
    if factor * min(height, width) < NARROWEST:
        return []
    page = paper.levelled(resized(grey, factor))
    # A strip is mostly cropped to its frames, which would be taken for the scanner's shadow.
    margin = STRIP_MARGIN if width > WIDEST_SPREAD * height else 0
    page = np.pad(page, margin, constant_values=255) if margin else page
    half = resized(page, 0.5)
    marks, detail = paper.marks_on(half), paper.detail_on(half)
    if cv2.countNonZero(detail) < NARROWEST:  # Not even one side of a frame is drawn.
        return []
    parts, certainties = divide(page, marks)
    boxes = _with_narration_joined([bounds_of(part) for part in parts if _is_panel(part, marks, detail)], page)
    risk = sum(math.pow(3, -certainty / CERTAINTY_STEP) for certainty in certainties)
    is_sure = risk <= MOST_RISK and any(_is_drawn_panel(box, page) for box in boxes)
    found = [clip(scale(shift(box, -margin, -margin), 1 / factor), (0, 0, width, height)) for box in boxes]
    return found if is_sure else Unsure(found)


def is_one_picture(grey: np.ndarray) -> bool:
    """Whether a landscape image must stay whole: art crosses its fold, or it is one page of a strip."""
    return spans_fold(grey) or (has_narrow_gap(grey) and is_one_grid(find_panels(grey), grey.shape[1]))


def _is_panel(part: np.ndarray, marks: np.ndarray, detail: np.ndarray) -> bool:
    """Tell a panel from a piece of margin or of gutter."""
    size = cv2.contourArea(part)
    if size < SMALLEST:
        return False
    is_narrow = min(cv2.minAreaRect(part)[1]) < NARROW
    if inner_area(part, detail) < LEAST_DETAIL * size:  # An empty frame or a flat tone, but no strip of black margin.
        is_filler = inner_area(part, marks) >= size / 2 and (is_narrow or size < SMALL)
        return not is_filler and inked_outline(part, marks) > CLOSED
    if is_narrow:
        return not _is_margin(part, marks) and inked_outline(part, marks) > NARROW_OUTLINE
    return size > SMALL or inked_outline(part, marks) > LEAST_OUTLINE


def _is_margin(part: np.ndarray, marks: np.ndarray) -> bool:
    """Whether all of a part lies near one edge of the page."""
    return bool(min(*part.max(axis=0), *(2 * np.array(marks.shape[::-1]) - part.min(axis=0))) < MARGIN)


def _with_narration_joined(boxes: list[Box], page: np.ndarray) -> list[Box]:
    """A narration box as long as its panel looks like a panel. It has only lettering, and no gutter beside it."""
    panels: list[Box] = []
    for box in sorted(boxes, key=area, reverse=True):
        host = next((i for i, other in enumerate(panels) if _is_flush(box, other)), None)
        if host is not None and area(box) < LARGEST_NARRATION and paper.is_lettering(page, grow(box, -FRAME_WIDTH)):
            panels[host] = union([box, panels[host]])
        else:
            panels.append(box)
    return panels


def _is_flush(a: Box, b: Box) -> bool:
    return area(clip(grow(a, 2), b)) > 0 and area(union([a, b])) < FLUSH * (area(a) + area(b))


def _is_drawn_panel(box: Box, page: np.ndarray) -> bool:
    """Whether a box has a frame, or an edge against the paper, and holds more than lettering."""
    outline = corners(box)
    shown = np.concatenate([shown_along(page, side, FRAME_WIDTH) for side in pairwise([*outline, outline[0]])])
    return bool(shown.mean() > FRAMED) and not paper.is_lettering(page, grow(box, -FRAME_WIDTH))

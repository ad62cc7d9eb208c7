"""Where on a page to look for lines. The finder's time grows with the area, and most of a page is art.

Lengths are in the pixels of a page about 1,170 high.
"""

import cv2
import numpy as np

from manga109story.annotate.lettering import cut, find_lettering, label_marks, resized, zoom_of
from manga109story.annotate.ocr import networks
from manga109story.geometry import Box, area, clip, grow, scale, union

GLANCE = 490  # At this height the finder sees large lettering, also on the art. Small print is found by its strokes.
HINT = 0.2  # The finder's odds from which a place is worth a closer look.
MARGIN = 14  # The finder needs some ground around a line.
GROUND = 15  # Wider than the strokes of print.
INKED = 190  # Print is darker than this once its ground is white.
SMALL_PRINT = 5, 14  # The heights of letters that the glance misses.
WORD_SPACE = 9
SHORTEST_ROW = 24
CLEAR = 6  # Of blank ground around lettering in a bubble.


def find_regions(colour: np.ndarray, grey: np.ndarray) -> tuple[list[Box], list[Box]]:
    """Boxes that may hold lines and do not overlap, and the blocks of print on blank ground within them."""
    zoom = zoom_of(grey)
    page = resized(grey, zoom)
    dark, light = _on_white(page), _on_white(255 - page)
    found = find_lettering(dark, INKED)
    clear = [box for box, _ in found if stands_clear(page, box)]
    boxes = clear + [box for box, sure in found if sure] + _rows(dark) + _rows(light) + _glance(colour, zoom)
    whole = (0, 0, grey.shape[1], grey.shape[0])
    regions = merged([clip(scale(grow(box, MARGIN), 1 / zoom), whole) for box in boxes])
    return regions, [scale(box, 1 / zoom) for box in clear]


def stands_clear(page: np.ndarray, box: Box, margin: int = CLEAR) -> bool:
    """Whether the ground around a box is nearly all of one grey."""
    around = cut(page, grow(box, margin))
    rim = np.concatenate([around[0], around[-1], around[:, 0], around[:, -1]]).astype(np.int16)
    return bool(np.mean(np.abs(rim - np.median(rim)) < 30) > 0.9)


def merged(boxes: list[Box]) -> list[Box]:
    apart: list[Box] = []
    for box in filter(area, boxes):
        while met := [other for other in apart if area(clip(box, other))]:
            apart, box = [other for other in apart if other not in met], union([box, *met])
        apart.append(box)
    return apart


def _on_white(page: np.ndarray) -> np.ndarray:
    """Dark strokes as they would be on white paper, whatever colour they stand on."""
    return cv2.divide(page, cv2.morphologyEx(page, cv2.MORPH_CLOSE, np.ones((GROUND, GROUND), np.uint8)), scale=255)


def _rows(page: np.ndarray) -> list[Box]:
    """Rows of small marks of one height. They are found also where they crowd the line of their narration box."""
    labels, stats = label_marks(page < INKED)
    _, _, width, height, ink = stats.T
    is_letter = (height >= SMALL_PRINT[0]) & (height <= SMALL_PRINT[1]) & (ink > 0.3 * width * height)
    letters = (is_letter & (width < 8 * height)).take(labels).view(np.uint8)
    rows = cv2.morphologyEx(letters, cv2.MORPH_CLOSE, np.ones((1, WORD_SPACE), np.uint8))
    rows = cv2.morphologyEx(rows, cv2.MORPH_OPEN, np.ones((SMALL_PRINT[0] - 1, SHORTEST_ROW), np.uint8))
    return [box for box in _boxes(rows.view(bool)) if box[3] - box[1] <= SMALL_PRINT[1]]


def _glance(colour: np.ndarray, zoom: float) -> list[Box]:
    """The finder marks only the middle of a line."""
    small = zoom_of(colour, GLANCE)
    hints = [scale(box, zoom / small) for box in _boxes(networks.text_map(resized(colour, small)) > HINT)]
    return [grow(box, min(box[2] - box[0], box[3] - box[1], 2 * MARGIN) // 2) for box in hints]


def _boxes(mask: np.ndarray) -> list[Box]:
    return [(x, y, x + width, y + height) for x, y, width, height, _ in label_marks(mask)[1][1:].tolist()]

"""Where on a page to look for lines. The finder's time grows with the area, and most of a page is art."""

import cv2
import numpy as np

from manga109story.annotate.lettering import find_lettering, label_marks, reduced, zoom_of
from manga109story.annotate.ocr import networks
from manga109story.geometry import Box, area, clip, grow, scale, union

GLANCE = 0.42  # At this scale the finder sees large lettering, also on the art. Small print is found by its strokes.
HINT = 0.2  # Of the finder's odds.
MARGIN = 14  # Around a block, on a page 1,170 high.
GROUND = 15  # Wider than the strokes of print.
INKED = 190  # Print is darker than this once its ground is white.


def find_regions(colour: np.ndarray, grey: np.ndarray) -> list[Box]:
    """Boxes that may hold lettering, and that do not overlap."""
    zoom = zoom_of(grey)
    page = reduced(grey, zoom)
    blocks = [
        block.box
        for image in (page, 255 - page)
        for block in find_lettering(_on_white(image), INKED)
        if block.sure or image is page
    ]
    odds = networks.text_map(reduced(colour, GLANCE * zoom))
    hints = label_marks(odds > HINT)[1][1:].tolist()
    blocks += [
        grow(scale((x, y, x + width, y + height), 1 / GLANCE), min(width, height)) for x, y, width, height, _ in hints
    ]
    whole = (0, 0, grey.shape[1], grey.shape[0])
    return merged([clip(scale(grow(box, MARGIN), 1 / zoom), whole) for box in blocks])


def _on_white(page: np.ndarray) -> np.ndarray:
    """Dark strokes as they would be on white paper, whatever colour they stand on."""
    return cv2.divide(page, cv2.morphologyEx(page, cv2.MORPH_CLOSE, np.ones((GROUND, GROUND), np.uint8)), scale=255)


def merged(boxes: list[Box]) -> list[Box]:
    apart: list[Box] = []
    for box in filter(area, boxes):
        while met := [other for other in apart if area(clip(box, other))]:
            apart, box = [other for other in apart if other not in met], union([box, *met])
        apart.append(box)
    return apart

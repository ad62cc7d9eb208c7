"""Find blocks of lettering, in any script and direction, without reading them.

Lengths are in the pixels of a page about 1,170 high, whose paper is 255.
"""

from typing import NamedTuple

import cv2
import numpy as np

from manga109story.geometry import Box, area, shift

HEIGHT = 1170  # Manga109's. Larger pages are reduced to it, so that lengths mean the same on every page.
LARGEST_GLYPH = 90  # A longer mark is part of the art.
SMALLEST_GLYPH = 10  # In pixels of ink: more than a dot of screentone, less than a dot of an ellipsis.
SMALLEST_LETTER = 6  # Narrower glyphs are punctuation or stray strokes.
SPACING = 22  # Glyphs this close belong to one block, unless art runs between them.
DOT_SPACE = 11  # Between the dots of an ellipsis.
MANY = 12  # Letters; art seldom has so many glyphs in one place.
BLACK = 0.68  # As a share of the ground's grey. Small print gets no darker in a soft scan.
ART, GLYPH = 1, 2


class Lettering(NamedTuple):
    box: Box
    sure: bool
    """False for a few marks that may as well be a detail of the art."""


def zoom_of(page: np.ndarray, height: int = HEIGHT) -> float:
    """The scale at which a page is searched. A long strip is lettered to suit its width."""
    return min(1, height / min(page.shape[0], 2 * page.shape[1]))


def resized(image: np.ndarray, zoom: float) -> np.ndarray:
    size = max(1, round(image.shape[1] * zoom)), max(1, round(image.shape[0] * zoom))
    return (
        image if zoom == 1 else cv2.resize(image, size, interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC)
    )


def cut(image: np.ndarray, box: Box) -> np.ndarray:
    """A view of the part of `image` that lies in `box`."""
    left, top, right, bottom = (max(0, edge) for edge in box)
    return image[top:bottom, left:right]


def label_marks(ink: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The label of each pixel, and for each label its x, y, width, height and count of pixels. The ground is 0."""
    return cv2.connectedComponentsWithStatsWithAlgorithm(ink.view(np.uint8), 8, cv2.CV_32S, cv2.CCL_BBDT)[1:3]


def widen(mask: np.ndarray, side: int) -> np.ndarray:
    """Dilate a boolean mask by a square."""
    return cv2.dilate(mask.view(np.uint8), np.ones((side, side), np.uint8)).view(bool)


def find_lettering(page: np.ndarray, paper: int) -> list[Lettering]:
    """Clusters of small black marks that stand clear of the art, on a ground at least as light as `paper`."""
    labels, stats = label_marks(page < paper)
    x, y, width, height, ink = stats.T
    short, long = np.minimum(width, height), np.maximum(width, height)
    coarse, is_black = labels[::2, ::2], page[::2, ::2] < BLACK * paper  # Enough to weigh and group the marks.

    def weigh(where: np.ndarray) -> np.ndarray:
        return 4 * np.bincount(coarse[where], minlength=len(stats))

    black = weigh(is_black)
    # Hatching and speed lines are thin, slanted or faint.
    is_glyph = (ink >= SMALLEST_GLYPH) & (long <= 5 * short) & (ink > 0.2 * width * height) & (black > 0.15 * ink)
    kind = np.where(long > LARGEST_GLYPH, ART, GLYPH * is_glyph).astype(np.uint8)
    kind[0] = 0
    kinds = kind.take(labels)
    art, glyphs = widen(kinds == ART, 2)[::2, ::2], kinds[::2, ::2] == GLYPH
    crowded, blotted = weigh(glyphs & widen(art, 5)), weigh(glyphs & ~widen(~is_black, 3))

    blocks = cv2.connectedComponents((widen(glyphs, SPACING // 2) & ~art).view(np.uint8), connectivity=4)[1]
    block_of = np.zeros(len(stats), int)
    block_of[coarse[glyphs]] = blocks[glyphs]
    order = np.argsort(block_of)
    starts = np.flatnonzero(np.diff(block_of[order], prepend=0))
    corners = np.stack([x, y, x + width, y + height], axis=1)[order]
    boxes = np.hstack([np.minimum.reduceat(corners[:, :2], starts), np.maximum.reduceat(corners[:, 2:], starts)])
    sums = np.add.reduceat(np.stack([ink, black, crowded, blotted, short >= SMALLEST_LETTER], axis=1)[order], starts)
    judged = (_judge(tuple(box), *totals) for box, totals in zip(boxes.tolist(), sums.tolist(), strict=True))
    return [block for block in judged if block]


def find_dots(page: np.ndarray, paper: int) -> list[Lettering]:
    """Short rows of dots with nothing near them. Each dot may be too small to pass for a glyph."""
    ink, rows = page < paper, []
    for x, y, width, height, _ in (2 * label_marks(widen(ink, DOT_SPACE)[::2, ::2])[1][1:]).tolist():
        short, long = sorted((width - DOT_SPACE, height - DOT_SPACE))
        if short <= SMALLEST_LETTER and 2 * SMALLEST_LETTER < long < LARGEST_GLYPH:
            marks = cut(ink, (x, y, x + width, y + height))
            if len(label_marks(marks)[1]) > 3:
                left, top, across, down = cv2.boundingRect(marks.view(np.uint8))
                rows.append(Lettering(shift((left, top, left + across, top + down), x, y), sure=False))
    return rows


def _judge(box: Box, ink: int, black: int, crowded: int, blotted: int, letters: int) -> Lettering | None:
    """Tell print from art by a block's pixels of ink: all, the black, those next to art and those deep in a blot."""
    short, long = sorted((box[2] - box[0], box[3] - box[1]))
    density = ink / area(box)  # About a quarter, for print.
    is_print = long >= 2 * SMALLEST_LETTER and density > 0.1 and black > 0.3 * ink
    is_clear = crowded <= 0.01 * min(letters + 1, 15) * ink  # A long text may brush its bubble's line.
    is_strokes = blotted < 0.15 * ink or letters >= MANY  # Eyes are blots. So is bold type, but it has many letters.
    if not (is_print and is_clear and is_strokes):
        return None
    return Lettering(box, sure=letters >= MANY or (density > 0.14 and letters >= (3 if long > 2.5 * short else 7)))

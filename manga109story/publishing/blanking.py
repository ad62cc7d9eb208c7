"""Erasing the lettering inside bubbles. The outline stays, and so does the bubble's colour or screentone.

Lengths are in the pixels of a page about 1,170 high.
"""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from manga109story.annotate.lettering import LARGEST_GLYPH, cut, zoom_of
from manga109story.geometry import Box, area, grow, share_inside, shift

LINE = 3  # The rim of the mask, which holds the bubble's line.
INK = 40  # How far a letter's colour is from its ground's, at least, in one channel.
HALO, RIPPLES = 4, 7  # A letter's blurred edge, and how far JPEG's ripples show around it on a plain ground.
GRAIN, QUIET = 5, 5  # In a screentone, pixels differ this much from their neighbours even in the quietest 5%.
SOFT = 1.5  # The blur that turns a screentone into a grey.
FLAT = 6  # A ground that varies by less than this is one colour.
SAMPLE = 2000  # So many pixels are enough to tell a ground's colour.
BLOCK, CONTEXT = 6, 4  # Screentone is copied in blocks, each chosen to match this much around it.
SEARCH = 60  # How far from its place a block may be copied.


def blank_bubbles(pixels: np.ndarray, mask: np.ndarray, bubbles: Sequence[Box], texts: Sequence[Box]) -> np.ndarray:
    """A copy of a colour page without the lettering that lies in `mask`.

    Each bubble is taken alone, since two that touch may differ in colour. `texts` may be empty. They tell letters that
    touch a bubble's line from the line, and lettering from a drawing.
    """
    page, zoom = pixels.copy(), 1 / zoom_of(mask)
    holders = [max(bubbles, key=lambda box: (share_inside(text, box), -area(box)), default=None) for text in texts]
    for box in bubbles:
        view, dx, dy = cut(page, box), -max(0, box[0]), -max(0, box[1])
        written = np.zeros(view.shape[:2], np.uint8)
        for text, holder in zip(texts, holders, strict=True):
            if holder == box:
                cut(written, shift(text, dx, dy))[:] = 1
        if view.size:
            _blank(view, np.sign(cut(mask, box)), written, zoom)
    return page


def _blank(view: np.ndarray, bubble: np.ndarray, written: np.ndarray, zoom: float) -> None:
    """Change `view` in place. The masks are 1 inside the bubble and inside text boxes."""
    inside: np.ndarray = cv2.erode(bubble, _disc(LINE * zoom), borderValue=(0,))
    if not inside.any():
        return
    grey = cv2.cvtColor(view, cv2.COLOR_BGR2GRAY)
    margin = inside > written
    if margin.sum() < inside.sum() / 4:  # Too little to judge the ground by.
        margin = inside > 0
    grain = cv2.blur(cv2.absdiff(grey, cv2.GaussianBlur(grey, (0, 0), SOFT * zoom)), (5, 5))
    is_toned = bool(np.percentile(grain[_sample(margin)], QUIET) > GRAIN)
    seen = cv2.GaussianBlur(view, (0, 0), SOFT * zoom) if is_toned else view
    ground = np.median(seen[_sample(margin)], axis=0)
    ink = (cv2.inRange(seen, ground - INK, ground + INK) == 0).astype(np.uint8)
    drawn = _art(ink & ~(written & inside), inside, LARGEST_GLYPH * zoom if written.any() else math.inf)
    letters = ((ink > drawn) | (written & is_toned)) & inside
    hole = (cv2.dilate(letters, _disc((HALO if is_toned else RIPPLES) * zoom)) & inside) > cv2.dilate(drawn, _disc(1))
    clean = (inside > hole) & (cv2.dilate(drawn, _disc(2 * zoom)) == 0)
    if not clean.any():
        clean = (inside > ink) if (inside > ink).any() else inside > 0
    _fill_smoothly(view, hole, clean, is_toned)
    if is_toned:
        _copy_tone(view, hole, clean)


def _disc(radius: float) -> np.ndarray:
    side = 2 * round(radius) + 1
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side))


def _sample(mask: np.ndarray) -> tuple[np.ndarray, ...]:
    return tuple(places[:: 1 + len(places) // SAMPLE] for places in np.nonzero(mask))


def _art(ink: np.ndarray, inside: np.ndarray, largest_letter: float) -> np.ndarray:
    """The ink that stays: the bubble's line with what touches it, and a drawing in the bubble with what it encloses."""
    count, found, places, _ = cv2.connectedComponentsWithStats(ink)
    labels = np.asarray(found, np.int32)
    stays = np.zeros(count, np.uint8)
    stays[labels[ink > inside]] = 1
    for label in np.flatnonzero(stays == 0)[1:]:  # The first is the ground.
        left, top, width, height, _ = places[label]
        if max(width, height) > largest_letter and min(width, height) > largest_letter / 2:
            stays[labels[top : top + height, left : left + width]] = 1
    return stays[labels] & ink


def _fill_smoothly(view: np.ndarray, hole: np.ndarray, clean: np.ndarray, is_toned: bool) -> None:
    """Fill with the ground's one colour, or else with the plane that fits its gradient best."""
    rows, columns = _sample(clean)
    ground = view[rows, columns]
    low, middle, high = np.percentile(ground, (15, 50, 85), axis=0)
    if (high - low).max() < FLAT and not is_toned:
        view[hole] = middle
        return
    known, wanted = (np.column_stack([y, x, np.ones(len(x))]) for y, x in ((rows, columns), np.nonzero(hole)))
    plane = np.linalg.lstsq(known, ground.astype(float), rcond=None)[0]
    view[hole] = np.clip(wanted @ plane, low, high).round()


def _copy_tone(view: np.ndarray, hole: np.ndarray, clean: np.ndarray) -> None:
    """Fill block by block, each from the clean place nearby whose surroundings match best, so the dots stay in step."""
    side = BLOCK + 2 * CONTEXT
    square = np.ones((side, side), np.uint8)
    sources = cv2.erode(clean.astype(np.uint8), square, anchor=(0, 0), borderValue=(0,))
    grey, known = cv2.cvtColor(view, cv2.COLOR_BGR2GRAY), clean.astype(np.uint8)
    for top in range(0, len(view) - side + 1, BLOCK):
        for left in range(0, view.shape[1] - side + 1, BLOCK):
            place = (left, top, left + side, top + side)
            block = grow(place, -CONTEXT)
            if not (wanted := cut(hole, block)).any():
                continue
            near = grow(place, SEARCH)
            misfit = cv2.matchTemplate(cut(grey, near), cut(grey, place), cv2.TM_SQDIFF, mask=cut(known, place))
            allowed = cut(sources, near)[: misfit.shape[0], : misfit.shape[1]]
            if allowed.any():
                x, y = cv2.minMaxLoc(misfit, allowed)[2]
                source = shift(block, max(0, near[0]) + x - left, max(0, near[1]) + y - top)
                for layer in view, grey, known:
                    cut(layer, block)[wanted] = cut(layer, source)[wanted]

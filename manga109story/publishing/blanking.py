"""Erasing the lettering inside bubbles. The outline stays, and so does the bubble's colour or screentone.

Lengths are in the pixels of a page about 1,170 high.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from manga109story.annotate.lettering import cut, zoom_of
from manga109story.annotate.outline import bounds
from manga109story.geometry import Box, grow, shift

LINE = 3  # The rim of the mask, which holds the bubble's line.
INK = 40  # How far a letter's grey is from its ground's, at least.
HALO = 4  # A letter's blurred edge, and the ripples that JPEG puts around it.
GRAIN, QUIET = 5, 5  # In a screentone, pixels differ this much from their neighbours even in the quietest 5%.
FLAT = 6  # A ground that varies by less than this is one colour.
SAMPLE = 2000  # So many pixels are enough to tell a ground's colour.
BLOCK, CONTEXT = 6, 3  # Screentone is copied in blocks, each chosen to match this much around it.
SEARCH = 60  # How far from its place a block may be copied.


def blank_bubbles(pixels: np.ndarray, mask: np.ndarray, texts: Sequence[Box]) -> np.ndarray:
    """A copy of a colour page without the lettering that lies in `mask`.

    `texts` may be empty. They tell letters that touch a bubble's line from the line.
    """
    page, zoom = pixels.copy(), 1 / zoom_of(mask)
    for outline in cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        room = grow(bounds(outline), 1)
        view, dx, dy = cut(page, room), -max(0, room[0]), -max(0, room[1])
        bubble, written = np.zeros((2, *view.shape[:2]), np.uint8)
        cv2.drawContours(bubble, [outline], 0, 1, cv2.FILLED, offset=(dx, dy))
        for left, top, right, bottom in (shift(box, dx, dy) for box in texts):
            cv2.rectangle(written, (left, top), (right, bottom), 1, cv2.FILLED)
        _blank(view, bubble & (cut(mask, room) > 0), written, zoom)
    return page


def _blank(view: np.ndarray, bubble: np.ndarray, written: np.ndarray, zoom: float) -> None:
    """Change `view` in place. The masks are 1 inside the bubble and inside text boxes."""
    inside = cv2.erode(bubble, _disc(LINE * zoom), borderValue=(0,))
    if not inside.any():
        return
    grey = cv2.cvtColor(view, cv2.COLOR_BGR2GRAY)
    soft = cv2.GaussianBlur(grey, (0, 0), 1.5 * zoom)
    margin = inside > written
    if margin.sum() < inside.sum() / 4:  # Too little to judge the ground by.
        margin = inside > 0
    grain = cv2.blur(cv2.absdiff(grey, soft), (5, 5))
    is_toned = bool(np.percentile(grain[margin], QUIET) > GRAIN)
    seen = soft if is_toned else grey
    ink = (np.abs(seen.astype(np.int16) - np.median(seen[margin])) > INK).astype(np.uint8)
    drawn = _joined_to(ink & ~(written & inside), 1 - inside)
    letters = ((ink > drawn) | (written & is_toned)) & inside
    hole = (cv2.dilate(letters, _disc(HALO * zoom)) & inside) > cv2.dilate(drawn, _disc(1))
    clean = (inside > hole) & (cv2.dilate(drawn, _disc(2 * zoom)) == 0)
    if not clean.any():
        clean = (inside > ink) if (inside > ink).any() else inside > 0
    _fill_smoothly(view, hole, clean, is_toned)
    if is_toned:
        _copy_tone(view, hole, clean)


def _disc(radius: float) -> np.ndarray:
    side = 2 * round(radius) + 1
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side))


def _joined_to(ink: np.ndarray, outside: np.ndarray) -> np.ndarray:
    """The ink that reaches outside: the bubble's line, and art that overlaps the bubble."""
    count, labels = cv2.connectedComponents(ink)
    is_joined = np.zeros(count, np.uint8)
    is_joined[labels[(ink & outside) > 0]] = 1
    return is_joined[labels]


def _fill_smoothly(view: np.ndarray, hole: np.ndarray, clean: np.ndarray, is_toned: bool) -> None:
    """Fill with the ground's one colour, or else with the plane that fits its gradient best."""
    rows, columns = (each[:: 1 + len(each) // SAMPLE] for each in np.nonzero(clean))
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

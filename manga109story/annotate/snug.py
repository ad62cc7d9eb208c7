"""Trace a narration box or bubble that fits its lettering closely, whatever its colour.

Letters that touch the line cut such a bubble's ground into pieces, so a plain fill finds no clean outline.
Lengths are in the pixels of a page about 1,170 high.
"""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from manga109story.annotate.lettering import cut
from manga109story.annotate.outline import WHOLE_PANEL, bounds, holds, is_sign
from manga109story.geometry import Box, grow, iou, share_inside, shift

ROOM = 45  # How far it reaches past its text.
SHADE = 36  # How far its colour varies, in any channel.
EDGE = 24  # A step in colour that no gradient makes between neighbouring pixels.
STROKE = 9  # Wider than a letter's stroke.
CONVEX = 0.93  # The share of its hull that it fills. The halo of letters on the art fills less.
COVERED = 0.8  # A halo is seldom coloured, so a coloured box may lack a corner that another covers.
GROUND = 0.35  # The least share of it that is not ink.


def trace_snug(colour: np.ndarray, text: Box, panel: Box) -> np.ndarray | None:
    room = grow(text, ROOM)
    view, dx, dy = cut(colour, room), -max(0, room[0]), -max(0, room[1])
    view = cv2.cvtColor(view, cv2.COLOR_GRAY2BGR) if view.ndim == 2 else view
    text, panel = shift(text, dx, dy), shift(panel, dx, dy)
    for ground, convex in _grounds(view, text):
        pieces = _pieces_in(ground, text)
        outline = _outline_of(pieces, text)
        if outline is not None and _fits(outline, pieces, text, convex) and iou(bounds(outline), panel) < WHOLE_PANEL:
            return outline - np.array([dx, dy], np.int32)
    return None


def _grounds(view: np.ndarray, text: Box) -> Iterator[tuple[np.ndarray, float]]:
    """All of the commonest colour behind the text, and then all that is smooth, as a gradient is.

    Each comes with the share of its hull that the outline must fill.
    """
    behind = cut(view, text).reshape(-1, 3)
    coarse = (behind // 32) @ 8 ** np.arange(3)
    shade = np.median(behind[coarse == np.bincount(coarse).argmax()], axis=0)
    yield cv2.inRange(view, shade - SHADE, shade + SHADE).astype(bool), COVERED if np.ptp(shade) > SHADE else CONVEX
    steps = cv2.morphologyEx(cv2.blur(view, (2, 2)), cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    yield cv2.inRange(steps, (0,) * 3, (EDGE,) * 3).astype(bool), CONVEX


def _pieces_in(ground: np.ndarray, text: Box) -> np.ndarray:
    """The pieces of the ground that reach into the text's middle."""
    labels = cv2.connectedComponents(ground.view(np.uint8), connectivity=4)[1]
    margin = min(text[2] - text[0], text[3] - text[1]) // 4
    return (np.isin(labels, np.unique(cut(labels, grow(text, -margin)))) & ground).view(np.uint8)


def _outline_of(pieces: np.ndarray, text: Box) -> np.ndarray | None:
    """Closing covers the letters. Opening cuts off a tail, and a leak into art of the same colour."""
    stroke = np.ones((STROKE, STROKE), np.uint8)
    solid = cv2.morphologyEx(pieces, cv2.MORPH_CLOSE, stroke)
    cv2.drawContours(solid, _outlines(solid), -1, 1, cv2.FILLED)
    return next(
        (each for each in _outlines(cv2.morphologyEx(solid, cv2.MORPH_OPEN, stroke)) if holds(each, text)), None
    )


def _outlines(mask: np.ndarray) -> Sequence[np.ndarray]:
    return cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]


def _fits(outline: np.ndarray, pieces: np.ndarray, text: Box, convex: float) -> bool:
    box, size, hull = bounds(outline), cv2.contourArea(outline), cv2.contourArea(cv2.convexHull(outline))
    is_closed = share_inside(grow(box, 1), (0, 0, pieces.shape[1], pieces.shape[0])) == 1
    is_around = share_inside(text, box) > 0.6
    return is_closed and is_around and size > convex * hull and pieces.sum() > GROUND * size and not is_sign(outline)

"""Divide a page into parts, for as long as a gutter, a divider or a frame sets one apart.

Each part is a convex polygon, so slants need no special care. Lengths are in pixels of a page 1,170 high.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np

from manga109story.annotate import frames
from manga109story.annotate.cuts import Cut, across_end, best_cut
from manga109story.annotate.edges import Edges, find_edges
from manga109story.annotate.parts import bounds_of, filled, part_of, piece_of, shapes_in, within
from manga109story.geometry import Box, grow, share_inside

SHARED_FRAME = 3  # Both neighbours keep this much of the line between them, or white art would be trimmed away.
NARROWEST = 45
SMALL = 45_000  # The area from which a frame that stands free is a panel.
AROUND = 0.75  # The share of a frame that lies in the box of a drawing around it.
FOUR_SIDED = 0.9  # How nearly such a frame is a four-sided figure.


class Division(NamedTuple):
    parts: list[np.ndarray]
    certainties: list[float]
    """How clear each verdict on the way was, to cut or not to. At 0, the least change would turn it."""


class _Piece(NamedTuple):
    part: np.ndarray
    marks: np.ndarray
    """Without those of any frame that lay over it."""
    edges: Edges | None


def divide(page: np.ndarray, marks: np.ndarray) -> Division:
    division = Division([], [])
    pending = [_Piece(part_of((0, 0, page.shape[1], page.shape[0])), marks, find_edges(page))]
    while pending:
        untrimmed, marks, edges = pending.pop()
        part = _trimmed(untrimmed, marks)
        if part is None:
            continue
        cut, certainty = best_cut(part, edges) if edges else (None, 1.0)
        division.certainties.append(certainty)
        shapes = shapes_in(part, marks)
        closed, rest = _closed_frames(shapes)
        apart = len(closed) + len(rest) > 1
        frame = frames.overlaid_frame(page, part, shapes, edges, cut) if edges and not apart else None
        if edges and frame and (lifted := _lifted(frame, part, marks, edges)):
            pending += lifted
        elif edges and cut and not (apart and any(frames.depth(cut, each) > NARROWEST for each in closed)):
            if across := across_end(cut, part, edges):
                cut, division.certainties[-1] = across, 0
            pending += [_Piece(side, marks, edges) for side in _sides(part, cut)]
        else:
            division.parts.extend(closed + rest if apart else [part])
    return division


def _sides(part: np.ndarray, cut: Cut) -> list[np.ndarray]:
    light_from = cut.point - SHARED_FRAME * cut.shared * cut.normal
    return [piece_of(part, cut.point, -cut.normal), piece_of(part, light_from, cut.normal)]


def _lifted(frame: Box, part: np.ndarray, marks: np.ndarray, edges: Edges) -> list[_Piece]:
    """A frame that lies over a part, and each thing that is left when it is taken away.

    Nothing if one drawing goes around the frame, which may then be a sign or a window in a borderless panel.
    """
    left, top, right, bottom = (max(edge // 2, 0) for edge in grow(frame, 2 * SHARED_FRAME))
    others, other_edges = marks.copy(), frames.without_frame(edges, frame)
    others[top:bottom, left:right] = 0
    rest = [(grow(bounds_of(shape[:, 0]), 2), filled([shape], marks)) for shape in shapes_in(part, others)]
    if len(rest) == 1 and share_inside(frame, rest[0][0]) > AROUND:
        return []
    pieces = [_Piece(part_of(box), others & own, other_edges) for box, own in rest]
    return [_Piece(part_of(grow(frame, 1)), marks, edges), *pieces]


def _closed_frames(shapes: list[np.ndarray]) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """The frames that stand free in a part, and one polygon around any other large art.

    They are the panels where no straight cut divides them: in a pinwheel, or when they are drawn by hand.
    """
    closed = [cv2.convexHull(shape)[:, 0] for shape in shapes if _is_frame(shape)]
    art = [shape for shape in shapes if not _is_frame(shape)]
    return closed, [cv2.convexHull(np.concatenate(art))[:, 0]] if art else []


def _is_frame(shape: np.ndarray) -> bool:
    """Whether a contour is a large four-sided figure."""
    enclosed = cv2.contourArea(shape)
    if enclosed < SMALL:
        return False
    corners = cv2.approxPolyDP(shape, 0.1 * math.sqrt(enclosed), closed=True)
    return len(corners) == 4 and FOUR_SIDED < cv2.contourArea(corners) / enclosed < 1 / FOUR_SIDED


def _trimmed(part: np.ndarray, marks: np.ndarray) -> np.ndarray | None:
    """A part without the blank paper around it, or None when too little is left for a panel."""
    if len(part) < 3 or min(cv2.minAreaRect(part)[1]) < NARROWEST:
        return None
    inked, corner = within(part, marks)
    x, y, width, height = cv2.boundingRect(inked)
    if 2 * min(width, height) < NARROWEST:
        return None
    first, last = 2 * (corner + np.array([x, y]) - 1), 2 * (corner + np.array([x + width, y + height]) + 1)
    for axis in np.eye(2):
        part = piece_of(piece_of(part, first, axis), last, -axis)
    return part

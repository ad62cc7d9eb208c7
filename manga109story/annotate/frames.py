"""Find a rectangular frame that overlaps its neighbours, so that no straight cut sets it free.

Art is full of rectangles too. What tells a panel from a window is that it juts out into the paper around the panels.
Lengths are in pixels of a page 1,170 high.
"""

from collections.abc import Iterator

import cv2
import numpy as np

from manga109story.annotate.cuts import FRAME_WIDTH, Cut
from manga109story.annotate.edges import Edges, Tracks
from manga109story.annotate.lines import LEVEL
from manga109story.annotate.paper import is_lettering
from manga109story.annotate.parts import bounds_of, filled, part_of
from manga109story.geometry import Box, grow

SHORTEST_SIDE, SMALLEST = 110, 22_000
SMALLEST_PART = 90_000  # A smaller one has no room for two panels.
SOLID = 0.9  # The share of a frame that the silhouette of the art covers.
LARGEST = 0.8  # As a share of the box that is searched.
LINES_A_SIDE, TRIED = 7, 12  # Only the longest lines and the plainest rectangles are tried.
LEAST_SIDE, LEAST_FRAME = 0.35, 0.78  # The share that shows of each side, and of all four.
WHOLE = 0.85  # A side that shows this much is beyond doubt.
JUTTING = 24  # So much of a side has open paper beside it.
BESIDE = 6
OVERRUN = 24  # A line that goes on this far past a corner belongs to something else.

OUTWARDS = np.array([(-1, 0), (0, -1), (1, 0), (0, 1)])  # In the order of a box's sides.


def overlaid_frame(
    page: np.ndarray, part: np.ndarray, shapes: list[np.ndarray], edges: Edges, cut: Cut | None
) -> Box | None:
    """Such a frame among the `shapes` of a part, if there is no `cut` or it would run through the frame's art."""
    if not shapes or (cut and cut.is_clear) or cv2.contourArea(part) < SMALLEST_PART:
        return None
    covered = filled(shapes, page[::2, ::2])
    for box in _rectangles(bounds_of(part), edges, covered):
        left, top, right, bottom = inner = grow(box, -FRAME_WIDTH)
        is_solid = covered[top // 2 : bottom // 2, left // 2 : right // 2].mean() > SOLID
        if is_solid and (not cut or _cuts_art(cut, box, edges)) and not is_lettering(page, inner):
            return box
    return None


def depth(cut: Cut, outline: np.ndarray) -> float:
    """How far a shape reaches on the narrower side of a cut."""
    side = (outline - cut.point) @ cut.normal
    return float(min(side.max(), -side.min()))


def _rectangles(bounds: Box, edges: Edges, covered: np.ndarray) -> Iterator[Box]:
    """The frames that jut out of the mask `covered`, plainest first."""
    lines, places = zip(*(_lines_for(side, bounds, edges) for side in range(4)), strict=True)
    chosen = np.stack(np.meshgrid(*(np.arange(len(each)) for each in lines)), axis=-1).reshape(-1, 4)
    sides, boxes = (np.stack([each[i][chosen[:, i]] for i in range(4)], axis=1) for each in (lines, places))
    sizes = boxes[:, 2:] - boxes[:, :2]
    largest = LARGEST * (bounds[2] - bounds[0]) * (bounds[3] - bounds[1])
    fit = (sizes.min(axis=1) > SHORTEST_SIDE) & (sizes.prod(axis=1) > SMALLEST) & (sizes.prod(axis=1) < largest)
    sides, boxes = sides[fit], boxes[fit]
    starts, ends = boxes[:, [1, 0, 1, 0]], boxes[:, [3, 2, 3, 2]]
    on = _between(edges, sides, starts, ends)
    shown = np.maximum(on.stroke, on.border)
    plainness = shown.mean(axis=1) * (shown.min(axis=1) > LEAST_SIDE)
    for i in np.argsort(-plainness)[:TRIED]:
        if plainness[i] < LEAST_FRAME:
            return
        box = tuple(boxes[i].tolist())
        before = _between(edges, sides[i], starts[i] - OVERRUN, starts[i] - BESIDE)
        after = _between(edges, sides[i], ends[i] + BESIDE, ends[i] + OVERRUN)
        overruns = np.maximum(before.border, after.border) > 0.5
        juts = sum(_open_length(box, side, covered) > JUTTING for side in range(4))
        # A horizon makes a rectangle with three sides of its panel, two of which go on. A flush neighbour prolongs one.
        if juts > 1 and overruns.sum() <= (shown[i].min() > WHOLE):
            yield box


def _cuts_art(cut: Cut, box: Box, edges: Edges) -> bool:
    """Whether a cut runs through a frame, and is no gutter or divider there."""
    along = int(np.abs(edges.along[cut.line]).argmax())
    on = _between(edges, np.array(cut.line), np.array(box[along]), np.array(box[along + 2]))
    return bool(depth(cut, part_of(box)) > OVERRUN and max(on.stroke, on.border) < LEAST_SIDE)


def without_frame(edges: Edges, box: Box) -> Edges:
    """The edges that do not run along a frame, which must not cut what it covers."""
    near = np.abs(((part_of(box)[:, None] - edges.origin) * edges.normal).sum(axis=2)) < 2 * BESIDE
    kept = near.sum(axis=0) < 2
    return Edges(edges.origin[kept], edges.along[kept], edges.normal[kept], edges.totals[:, kept], edges.guttered)


def _lines_for(side: int, bounds: Box, edges: Edges) -> tuple[np.ndarray, np.ndarray]:
    """The level or upright lines that could be a certain side of a frame, and the x or y of each."""
    across, along = side % 2, 1 - side % 2
    lines = np.flatnonzero((edges.normal @ OUTWARDS[side] > 0) & (np.abs(edges.along[:, across]) < LEVEL))
    origin, heading = edges.origin[lines], edges.along[lines]
    steps = ((bounds[along] + bounds[along + 2]) / 2 - origin[:, along]) / heading[:, along]
    places = (origin[:, across] + steps * heading[:, across]).round().astype(int)
    on = _between(edges, lines, *(np.full(len(lines), end) for end in bounds[along::2]))
    length = np.maximum(on.stroke, on.border) * (bounds[along + 2] - bounds[along])
    inside = (places > bounds[across] - BESIDE) & (places < bounds[across + 2] + BESIDE)
    longest = np.argsort(-length * inside)[: min(LINES_A_SIDE, (inside & (length > SHORTEST_SIDE / 2)).sum())]
    return lines[longest], places[longest]


def _between(edges: Edges, lines: np.ndarray, start: np.ndarray, end: np.ndarray) -> Tracks:
    """What lies along level lines between two xs, or along upright ones between two ys."""
    axis = np.abs(edges.along[lines]).argmax(axis=-1)
    steps = np.sort((np.stack([start, end]) - edges.origin[lines, axis]) / edges.along[lines, axis], axis=0)
    return edges.shares(lines, *steps.round().astype(int).clip(0, edges.totals.shape[2] - 1))


def _open_length(box: Box, side: int, covered: np.ndarray) -> int:
    """How much of a side has paper beside it that no frame encloses."""
    across, along = side % 2, 1 - side % 2
    rows = covered if across else covered.T
    place = (box[side] + BESIDE * OUTWARDS[side, across]) // 2
    return 2 * int((rows[place, box[along] // 2 : box[along + 2] // 2] == 0).sum()) if 0 <= place < len(rows) else 0

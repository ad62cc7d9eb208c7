"""The real outline of each panel, from its box and the pixels.

A box first loses the corners that a slanted frame cuts off, and then what another panel covers. Where the pixels leave
doubt it loses nothing. Lengths are in pixels of a page 1,170 high.
"""

from collections.abc import Sequence
from itertools import combinations, pairwise
from math import dist

import cv2
import numpy as np
import shapely

from manga109story.annotate import draft
from manga109story.annotate.annotator import Pixels
from manga109story.annotate.lines import (
    CONTRAST,
    PARALLEL,
    RUN,
    find_segments,
    join,
    resized,
    scale_of,
    shown_along,
    turned,
)
from manga109story.geometry import (
    Box,
    Points,
    Polygon,
    area,
    centre,
    clip,
    clip_polygon,
    corners,
    grow,
    polygon_area,
    scale,
    side_of,
)
from manga109story.schema import Page

LOOSE = 6  # How far a side of a box may be from its frame.
TIGHT = 14  # The same for the tip of a slanted panel, which is harder to place.
FRAME = 3  # The width of a frame's line.

LEAST_SLANT = 0.012  # A frame with less slope is level, on a scan that is askew.
MOST_LINES = 8  # Only the longest slanted lines in a box are tried, which bounds the time that speed lines take.
SHORTEST_SIDE = 40
GLIMPSED = 0.35  # The share of a side that has to show. Bubbles and figures may hide the rest.
DRAWN = 0.6  # A side of a box with this much line along it is a frame, and not art that happens to be straight.
UNBROKEN = 0.9  # No figure stands over a frame that shows this much.
INSET = 0.8  # A box with this share in the boxes of others may lie on top of them.
STRAY = 0.03  # The share of a corner that may be drawn on although it is in no neighbour's box.
SLIMMEST = 0.2  # The share of its box that the slimmest panel fills.
FILLED = 0.5  # Panels that share less of the overlap of their boxes have a slanted gutter, and no step.
CLEARER = 0.2  # A panel lies on top of another when this much more of its frame shows where they overlap.

Side = tuple[list[float], list[float]]  # A point of a line, and its unit normal towards the panel.


def add_polygons(page: Page, pixels: Pixels) -> Page:
    if not draft.has_panels(page):
        return page
    found = find_polygons(pixels.grey, [panel.box for panel in page.panels])
    panels = [panel.model_copy(update={"polygon": polygon}) for panel, polygon in zip(page.panels, found, strict=True)]
    return page.model_copy(update={"panels": panels})


def find_polygons(grey: np.ndarray, boxes: Sequence[Box]) -> list[Polygon]:
    """The outline within each box. That of a plain panel is `corners(box)`."""
    factor = scale_of(grey)
    scaled = [scale(box, factor) for box in boxes]
    papers = [_empty_corner(grey, box, factor) for box in boxes]
    doubtful = [
        i
        for i, box in enumerate(scaled)
        if area(grow(box, -LOOSE)) and (papers[i] is not None or _overlapped(box, scaled))
    ]
    polygons = [corners(box) for box in boxes]
    if doubtful:
        page = grey if factor == 1 else resized(grey, factor)
        shapes = _within_frames(page, [scaled[i] for i in doubtful], [papers[i] for i in doubtful])
        for i, shape in zip(doubtful, _uncovered(page, shapes), strict=True):
            if shape.area < area(scaled[i]):
                polygons[i] = _polygon(shape, factor, boxes[i])
    return polygons


def _overlapped(box: Box, boxes: Sequence[Box]) -> list[Box]:
    return [other for other in boxes if other is not box and area(clip(grow(box, -LOOSE), other))]


def _empty_corner(grey: np.ndarray, box: Box, factor: float) -> int | None:
    """The grey of a corner with nothing in it. A frame that fills its box leaves none, unless it bleeds."""
    reach, (height, width) = max(round(LOOSE / factor), 1), grey.shape
    for x, y in corners(box):
        if reach <= x <= width - reach and reach <= y <= height - reach:
            darkest, lightest, _, _ = cv2.minMaxLoc(grey[y - reach : y + reach, x - reach : x + reach])
            if lightest - darkest < CONTRAST:
                return round((lightest + darkest) / 2)
    return None


def _within_frames(page: np.ndarray, boxes: list[Box], papers: list[int | None]) -> list[shapely.Polygon]:
    """Each box without the corners that lie beyond its panel's slanted sides."""
    shared = _segments_in_overlaps(page, boxes)
    sides = [
        _possible_sides(box, boxes, np.concatenate([*shared, _silhouette(page, box, paper)]))
        for box, paper in zip(boxes, papers, strict=True)
    ]
    outlines: list[Points] = [corners(box) for box in boxes]
    outlines = [_cut(page, box, sides[i], outlines[:i] + outlines[i + 1 :]) for i, box in enumerate(boxes)]
    shapes = [shapely.Polygon(outline) for outline in outlines]
    claimed = shapely.union_all(shapes)
    for i, box in enumerate(boxes):
        # A corner that went to no neighbour may have been cut off along a line in the art.
        if len(sides[i]) > 1 and not (shapely.box(*box) - claimed).buffer(-TIGHT, join_style="mitre").is_empty:
            shapes[i] = shapely.Polygon(_cut(page, box, sides[i], outlines[:i] + outlines[i + 1 :]))
    return shapes


def _segments_in_overlaps(page: np.ndarray, boxes: list[Box]) -> list[np.ndarray]:
    """The straight edges where boxes overlap. Searching the whole page would take as long as decoding it."""
    found = []
    for a, b in combinations(boxes, 2):
        if area(clip(grow(a, -LOOSE), b)):
            left, top, right, bottom = clip(grow(clip(a, b), LOOSE), (0, 0, page.shape[1], page.shape[0]))
            found.append(find_segments(page[top:bottom, left:right], SHORTEST_SIDE) + np.array([left, top], np.float32))
    return found


def _silhouette(page: np.ndarray, box: Box, paper: int | None) -> np.ndarray:
    """The straight edges around all that is drawn on the paper of a box."""
    segments = [np.empty((0, 2, 2), np.float32)]
    if paper is not None:
        left, top, right, bottom = box
        drawn = cv2.bitwise_not(
            cv2.inRange(page[top:bottom, left:right], np.array(paper - CONTRAST), np.array(paper + CONTRAST))
        )
        for shape in cv2.findContours(drawn, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE, offset=(left, top))[0]:
            if cv2.arcLength(shape, closed=True) > 4 * SHORTEST_SIDE:
                ends = cv2.approxPolyDP(shape, FRAME / 2, closed=True).astype(np.float32)
                segments.append(np.hstack([np.roll(ends, 1, axis=0), ends]))
    return np.concatenate(segments)


def _possible_sides(box: Box, boxes: Sequence[Box], segments: np.ndarray) -> list[Side]:
    """The lines that cut exactly one corner off a box."""
    short, long = np.sort(np.abs(segments[:, 1] - segments[:, 0]), axis=1).T
    segments = segments[(short > LEAST_SLANT * long) & (np.hypot(short, long) > SHORTEST_SIDE)]
    segments = segments[np.argsort(-np.linalg.norm(segments[:, 1] - segments[:, 0], axis=1))]
    inside = np.array(centre(box))
    if others := _overlapped(box, boxes):  # The middle of a triangle's box is on its long side.
        away = inside - centre(max(others, key=lambda other: area(clip(other, box))))
        inside += LOOSE * away / max(np.hypot(*away), 1)

    def towards_panel(points: np.ndarray, along: np.ndarray) -> np.ndarray:
        return turned(along) * np.sign(((inside - points) * turned(along)).sum(axis=1, keepdims=True))

    middles, heading = segments.mean(axis=1), segments[:, 1] - segments[:, 0]
    inwards = towards_panel(middles, heading / np.linalg.norm(heading, axis=1, keepdims=True))
    depths = np.sort(((np.array(corners(box))[:, None] - middles) * inwards).sum(axis=2), axis=0)
    possible = (depths[0] < -LOOSE) & (depths[1] > -TIGHT) & ((middles > box[:2]) & (middles < box[2:])).all(axis=1)
    if not possible.any():
        return []
    points, along = join(segments[possible], MOST_LINES)
    inwards = towards_panel(points, along)
    is_lighter_inside = (inwards * turned(along)).sum(axis=1, keepdims=True) > 0
    points = points - inwards * is_lighter_inside * FRAME / 2  # That is the inner edge of the frame, which is kept.
    return list(zip(points.tolist(), inwards.tolist(), strict=True))


def _cut(page: np.ndarray, box: Box, sides: list[Side], others: list[Points]) -> Points:
    """Cut a box along its plainest side first. The rest are judged again each time, since they may get shorter."""
    outline: Points = corners(box)
    taken: list[Side] = []
    is_inset = sum(polygon_area(clip_polygon(other, box)) for other in others) > INSET * area(box)
    while True:
        chords = [(chord, side) for side in sides if side not in taken and (chord := _chord(outline, *side))]
        judged = [(shown_along(page, chord, FRAME).mean(), chord, side) for chord, side in chords]
        for shown, chord, side in sorted(judged, reverse=True):
            point, inwards = side
            rest, beyond = side_of(outline, point, inwards), side_of(outline, point, [-each for each in inwards])
            # A line that starts in a corner is seldom an accident of the art, and so needs less evidence.
            least, most = (GLIMPSED, DRAWN) if _meets_corner(chord, outline) else (DRAWN, GLIMPSED)
            if shown < least or not _fills(rest, box):
                continue
            is_across_gutter = any(np.dot(inwards, earlier) > PARALLEL for _, earlier in taken)
            is_unframed = is_across_gutter or _least_framed(page, beyond, rest, is_inset) < most
            if is_unframed and _is_foreign(page, beyond, others):
                outline = rest
                taken.append(side)
                break
        else:
            return outline


def _meets_corner(chord: Points, outline: Points) -> bool:
    return any(dist(end, corner) < 2 * TIGHT for end in chord for corner in outline)


def _chord(outline: Points, point: list[float], inwards: list[float]) -> Points:
    """The ends of the stretch of a line that lies in a convex outline. Empty if it cuts nothing off."""
    ends = [corner for corner in side_of(outline, point, inwards) if corner not in outline]
    depth = max((point[0] - x) * inwards[0] + (point[1] - y) * inwards[1] for x, y in outline)
    return ends if len(ends) == 2 and depth > FRAME + 1 and dist(*ends) > SHORTEST_SIDE else []


def _fills(outline: Points, box: Box) -> bool:
    """Whether this is still the box of the outline."""
    return _reaches(outline, box) and polygon_area(outline) > SLIMMEST * area(box)


def _reaches(outline: Points, box: Sequence[float]) -> bool:
    xs, ys = zip(*outline, strict=True)
    return max(min(xs) - box[0], min(ys) - box[1], box[2] - max(xs), box[3] - max(ys)) < 2 * TIGHT


def _least_framed(page: np.ndarray, beyond: Points, rest: Points, is_inset: bool) -> float:
    """How much frame shows along a corner's barest side. One that is framed or bleeds is the panel's own.

    Any corner of an inset could be its host's, so a glimpse of frame at the tip is enough to keep it.
    """
    height, width = page.shape
    shares = [1.0]
    for start, end in pairwise([*beyond, beyond[0]]):
        x, y = (start[0] + end[0]) / 2, (start[1] + end[1]) / 2
        is_cut = start in rest and end in rest
        if not is_cut and dist(start, end) > SHORTEST_SIDE and min(x, y, width - x, height - y) > LOOSE:
            shown = shown_along(page, (start, end), LOOSE)
            tip = shown[-LOOSE - RUN : -LOOSE] if start in rest else shown[LOOSE : LOOSE + RUN]
            shares.append(1.0 if is_inset and tip.any() else shown.mean())
    return min(shares)


def _is_foreign(page: np.ndarray, beyond: Points, others: list[Points]) -> bool:
    """Whether all that is drawn in a corner lies within other panels."""
    outline = np.array(beyond).round().astype(np.int32)
    left, top, width, height = cv2.boundingRect(outline)
    pixels = page[top : top + height, left : left + width]
    corner = cv2.fillConvexPoly(np.zeros_like(pixels), outline - (left, top), (1,))
    size = cv2.countNonZero(corner)
    for other in others:
        cv2.fillConvexPoly(corner, np.array(other, np.int32) - (left, top), (0,))
    corner = cv2.erode(corner, np.ones((LOOSE, LOOSE), np.uint8), borderValue=(0,))
    greys = pixels[corner > 0]
    return not len(greys) or bool((np.abs(greys - np.median(greys)) > CONTRAST).sum() < STRAY * size)


def _uncovered(page: np.ndarray, shapes: list[shapely.Polygon]) -> list[shapely.Polygon]:
    """Where two shapes overlap, the one whose frame shows there lies on top."""
    visible = list(shapes)
    for i, j in combinations(range(len(shapes)), 2):
        if shapes[i].buffer(-LOOSE, join_style="mitre").intersects(shapes[j]):
            for under, cover in zip((j, i), _covers(page, shapes[i], shapes[j]), strict=True):
                visible[under] = _without(visible[under], cover) if cover else visible[under]
    return visible


def _covers(page: np.ndarray, a: shapely.Polygon, b: shapely.Polygon) -> Sequence[shapely.Polygon | None]:
    """What of `a` lies over `b`, and what of `b` over `a`."""
    if step := _step(page, a, b):
        return step
    sides = _sides_inside(a, b), _sides_inside(b, a)
    shown = [np.concatenate([[0], *(shown_along(page, side, LOOSE) for side in own)]).mean() for own in sides]
    if abs(shown[0] - shown[1]) < CLEARER:
        return None, None
    top, under = (a, b) if shown[0] > shown[1] else (b, a)
    # A box is drawn around what shows. If a whole side of it lies in the other, a figure may stand out over that frame.
    rest = shapely.get_coordinates(_without(under, top)).tolist()
    if max(shown) < (DRAWN if _reaches(rest, under.bounds) else UNBROKEN):
        return None, None
    return (a, None) if top is a else (None, b)


def _sides_inside(shape: shapely.Polygon, other: shapely.Polygon) -> list[Points]:
    inside = shapely.get_parts(shape.exterior & other.buffer(-LOOSE, join_style="mitre"))
    return [side for part in inside for side in pairwise(part.coords) if dist(*side) > RUN]


def _step(page: np.ndarray, a: shapely.Polygon, b: shapely.Polygon) -> list[shapely.Polygon] | None:
    """Where a level or upright gutter takes a step, each panel has one end of the band in which the boxes overlap."""
    band = np.reshape((a.envelope & b.envelope).bounds, (2, 2))
    along = int(np.ptp(band, axis=0).argmax())
    across = 1 - along
    starts, ends = np.subtract(a.bounds, b.bounds)[across::2]
    if starts * ends < TIGHT**2 or (a & b).area < FILLED * np.ptp(band, axis=0).prod():
        return None
    first, second = band.copy(), band.copy()
    first[:, across], second[:, across] = band[::-1, across] if a.bounds[across] < b.bounds[across] else band[:, across]
    lead = np.cumsum(shown_along(page, first.tolist(), LOOSE) * 1.0 - shown_along(page, second.tolist(), LOOSE))
    at = int(np.abs(2 * lead - lead[-1]).argmax())
    if not 2 * SHORTEST_SIDE < at < len(lead) - 2 * SHORTEST_SIDE:
        return None
    before, after = lead[at] / at, (lead[-1] - lead[at]) / (len(lead) - at)
    if before * after > 0 or min(abs(before), abs(after)) < GLIMPSED:
        return None
    start, end = band.copy(), band.copy()
    start[1, along] = end[0, along] = band[0, along] + at
    halves = [shapely.box(*start.ravel()), shapely.box(*end.ravel())]
    return halves if before > 0 else halves[::-1]


def _without(shape: shapely.Polygon, cover: shapely.Polygon) -> shapely.Polygon:
    """A shape less its cover and any slivers. It stays whole if it would fall apart or vanish, and has no holes."""
    rest = (shape - cover).buffer(-LOOSE, join_style="mitre").buffer(LOOSE, join_style="mitre") & shape
    largest = max(shapely.get_parts(rest), key=lambda part: part.area, default=rest)
    least = max((1 - STRAY) * rest.area, SLIMMEST * shape.area)
    return shapely.Polygon(largest.exterior) if largest.area > least else shape


def _polygon(shape: shapely.Polygon, factor: float, box: Box) -> Polygon:
    """A shape in whole pixels of the page, clockwise from its top left."""
    ring = shapely.get_coordinates(shapely.orient_polygons(shape.simplify(1)))[:-1]
    points = (ring / factor).round().clip(box[:2], box[2:]).astype(int)
    points = np.roll(points, -points.sum(axis=1).argmin(), axis=0)
    return list(dict.fromkeys((x, y) for x, y in points.tolist()))

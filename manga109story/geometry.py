"""Arithmetic on boxes and polygons. A box is (xmin, ymin, xmax, ymax) in pixels, with the far edges excluded."""

import math
from collections.abc import Iterable, Sequence

Box = tuple[int, int, int, int]
Polygon = list[tuple[int, int]]
Points = Sequence[tuple[float, float]]


def area(box: Box) -> int:
    left, top, right, bottom = box
    return (right - left) * (bottom - top) if right > left and bottom > top else 0


def centre(box: Box) -> tuple[float, float]:
    return (box[0] + box[2]) / 2, (box[1] + box[3]) / 2


def clip(box: Box, bounds: Box) -> Box:
    """The part of `box` inside `bounds`. Its area is zero when they do not meet."""
    (a, b, c, d), (left, top, right, bottom) = box, bounds  # Spelled out, as `max` and `min` take three times as long.
    return a if a > left else left, b if b > top else top, c if c < right else right, d if d < bottom else bottom


def shift(box: Box, dx: int, dy: int = 0) -> Box:
    return box[0] + dx, box[1] + dy, box[2] + dx, box[3] + dy


def scale(box: Box, factor: float) -> Box:
    return round(box[0] * factor), round(box[1] * factor), round(box[2] * factor), round(box[3] * factor)


def grow(box: Box, margin: int) -> Box:
    return box[0] - margin, box[1] - margin, box[2] + margin, box[3] + margin


def union(boxes: Iterable[Box]) -> Box:
    lefts, tops, rights, bottoms = zip(*boxes, strict=True)
    return min(lefts), min(tops), max(rights), max(bottoms)


def share_inside(box: Box, other: Box) -> float:
    """How much of `box` lies inside `other`, from 0 to 1."""
    return area(clip(box, other)) / (area(box) or 1)


def iou(a: Box, b: Box) -> float:
    both = area(clip(a, b))
    return both / (area(a) + area(b) - both or 1)


def distance(a: Box, b: Box) -> float:
    """The shortest way from one box to the other; zero when they touch."""
    left, top, right, bottom = clip(a, b)
    return math.hypot(max(0, left - right), max(0, top - bottom))


def corners(box: Box) -> Polygon:
    """A box as a polygon, clockwise from the top left."""
    left, top, right, bottom = box
    return [(left, top), (right, top), (right, bottom), (left, bottom)]


def polygon_area(polygon: Points) -> float:
    return abs(sum(polygon[i - 1][0] * y - polygon[i - 1][1] * x for i, (x, y) in enumerate(polygon))) / 2


def side_of(polygon: Points, point: Sequence[float], normal: Sequence[float]) -> Points:
    """The piece of a polygon on the side of a line that `normal` points to."""
    sides = [(x - point[0]) * normal[0] + (y - point[1]) * normal[1] for x, y in polygon]
    piece = []
    for i, (x, y) in enumerate(polygon):
        if sides[i - 1] * sides[i] < 0:
            back = sides[i] / (sides[i] - sides[i - 1])
            piece.append((x + (polygon[i - 1][0] - x) * back, y + (polygon[i - 1][1] - y) * back))
        if sides[i] >= 0:
            piece.append((x, y))
    return piece


def clip_polygon(polygon: Points, box: Box) -> Points:
    for corner, inwards in zip(corners(box), [(0, 1), (-1, 0), (0, -1), (1, 0)], strict=True):
        polygon = side_of(polygon, corner, inwards)
    return polygon

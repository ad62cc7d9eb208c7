"""Seeded pages of slanted and overlapping panels whose true outlines are known, and the scores of crops on them."""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np
import shapely
from numpy.random import Generator
from shapely import affinity

from manga109story.annotate.crops import own_pixels
from manga109story.geometry import Box, clip
from manga109story.schema import Panel

WIDTH, HEIGHT = 827, 1170
PRINTED = (55, 70, 772, 1100)
BLEEDING = (-20, -20, WIDTH + 20, HEIGHT + 20)
LOOSENESS = 3  # Each side of a box is off by up to this, as when people draw them.

Shapes = list[shapely.Polygon]  # Later ones lie on top.


class Kind(NamedTuple):
    shapes: Callable[[Generator], Shapes]
    paper: int = 255


class Drawn(NamedTuple):
    grey: np.ndarray
    boxes: list[Box]
    owner: np.ndarray
    """For each pixel, the index of the panel that shows there, or -1."""


class Score(NamedTuple):
    iou: float
    foreign: float
    """The share of the crop that shows a neighbour."""
    lost: float
    """The share of the panel, its frame aside, that is missing from the crop."""


def _tiers(chance: Generator, slant: float, bounds: Box = PRINTED, gutters: bool = True) -> Shapes:
    """Rows of one to three panels. Each gutter slants by up to `slant` of the mean size of a panel."""
    left, top, right, bottom = bounds

    def dividers(start: int, end: int, count: int) -> list[np.ndarray]:
        step = (end - start) / count
        tilts = step * slant * chance.uniform(-0.5, 0.5, count) * (chance.random(count) < 0.8)
        inner = [start + step * (i + chance.uniform(-0.1, 0.1)) + tilts[i] * np.array([1, -1]) for i in range(1, count)]
        return [np.full(2, start - 50), *inner, np.full(2, end + 50)]

    down, across = (chance.uniform(6, 14), chance.uniform(3, 7)) if gutters else (0, 0)
    shapes = []
    for above, below in pairwise(dividers(top, bottom, int(chance.integers(2, 5)))):
        first, last = above + down, below - down
        row = shapely.Polygon([(left, first[0]), (right, first[1]), (right, last[1]), (left, last[0])])
        _, y0, _, y1 = row.bounds
        for before, after in pairwise(dividers(left, right, int(chance.integers(1, 4)))):
            first, last = before + across, after - across
            column = shapely.Polygon([(first[0], y0), (last[0], y0), (last[1], y1), (first[1], y1)])
            shapes.append(row & column & shapely.box(*bounds))
    return shapes


def _overlapping(chance: Generator, turn: float = 0) -> Shapes:
    """Two large panels, with smaller ones on a corner, across the gutter or wholly inside."""
    left, top, right, bottom = PRINTED
    middle = chance.uniform(500, 680)
    shapes = [shapely.box(left, top, right, middle - 10), shapely.box(left, middle + 10, right, bottom)]
    for low, high in (left - 20, 170), (440, 570):
        x, y = chance.uniform(low, high), chance.uniform(top - 20, bottom - 280)
        shape = shapely.box(x, y, x + chance.uniform(150, 220), y + chance.uniform(160, 290))
        shapes.append(affinity.rotate(shape, chance.uniform(-turn, turn)))
    return shapes


def _cascade(chance: Generator) -> Shapes:
    """Each panel covers a corner of the next or of the one before."""
    shapes = []
    for i in range(4):
        x, y = (55, 330)[i % 2] + chance.uniform(0, 30), 70 + 230 * i + chance.uniform(0, 20)
        shapes.append(shapely.box(x, y, x + chance.uniform(360, 410), y + chance.uniform(290, 330)))
    return [shapes[i] for i in chance.permutation(4)]


def _shards(chance: Generator) -> Shapes:
    """Cuts at any angle, which leave triangles and pentagons."""
    shapes = [shapely.box(*PRINTED)]
    for _ in range(chance.integers(2, 5)):
        largest = max(shapes, key=lambda shape: shape.area)
        x, y = largest.centroid.coords[0] + chance.uniform(-40, 40, 2)
        gutter = affinity.rotate(shapely.box(x - 2000, y - 7, x + 2000, y + 7), chance.uniform(0, 180))
        shapes = [shape for shape in shapes if shape is not largest] + list((largest - gutter).geoms)
    return shapes


def _stepped(chance: Generator) -> Shapes:
    """Rows whose gutter takes a step."""
    left, _, right, _ = PRINTED
    gutters = []
    for y in 400, 760:
        x, step = chance.uniform(250, 580), chance.uniform(30, 70) * chance.choice([-1, 1])
        line = shapely.LineString([(left - 9, y - step), (x, y - step), (x, y + step), (right + 9, y + step)])
        gutters.append(line.buffer(chance.uniform(5, 11), join_style="mitre"))
    return list((shapely.box(*PRINTED) - shapely.union_all(gutters)).geoms)


KINDS = {
    "rectangles": Kind(lambda chance: _tiers(chance, 0)),
    "slanted": Kind(lambda chance: _tiers(chance, 0.6)),
    "single lines": Kind(lambda chance: _tiers(chance, 0.6, gutters=False)),
    "black gutters": Kind(lambda chance: _tiers(chance, 0.6), paper=0),
    "overlapping": Kind(_overlapping),
    "stepped": Kind(_stepped),
    "bleeding slants": Kind(lambda chance: _tiers(chance, 0.6, BLEEDING)),
    "tilted on top": Kind(lambda chance: _overlapping(chance, turn=14)),
    "cascade": Kind(_cascade),
    "shards": Kind(_shards),
}


def draw(kind: Kind, seed: int) -> Drawn:
    chance = np.random.default_rng(seed)
    page, owner = np.full((HEIGHT, WIDTH), kind.paper, np.uint8), np.full((HEIGHT, WIDTH), -1, np.int8)
    pen, halo = int(chance.integers(1, 4)), chance.choice([0, 7])
    shapes = kind.shapes(chance)
    for index, shape in enumerate(shapes):
        if halo and any(shape.intersection(earlier).area > 100 for earlier in shapes[:index]):
            around = _filled(shape.buffer(halo, join_style="mitre"))
            page[around], owner[around] = kind.paper, -1
        inside = _filled(shape)
        page[inside], owner[inside] = _art(chance, shape.bounds)[inside], index
        cv2.polylines(page, [_corners(shape)], True, (0,), pen, cv2.LINE_AA)
    for shape in shapes[::2]:  # A bubble that breaks through the frame.
        spot = shape.buffer(-25).exterior.interpolate(chance.random(), normalized=True)
        if not spot.is_empty:
            _bubble(page, (round(spot.x), round(spot.y)))
    boxes = []
    for index in range(len(shapes)):
        x, y, width, height = cv2.boundingRect((owner == index).view(np.uint8))
        loose = np.array([x, y, x + width, y + height]) + chance.integers(-LOOSENESS, LOOSENESS + 1, 4)
        boxes.append(clip(tuple(loose.tolist()), (0, 0, WIDTH, HEIGHT)))
    scanned = cv2.imencode(".jpg", cv2.GaussianBlur(page, (0, 0), 0.5), (cv2.IMWRITE_JPEG_QUALITY, 80))[1]
    return Drawn(np.asarray(cv2.imdecode(scanned, cv2.IMREAD_GRAYSCALE)), boxes, owner)


def scores(page: Drawn, panels: list[Panel]) -> list[Score]:
    """For each panel, how its crop compares with what truly shows of it."""
    found = []
    for index, panel in enumerate(panels):
        left, top, right, bottom = panel.box
        owner, own = page.owner[top:bottom, left:right], own_pixels(panels, index)
        kept, true = np.ones(owner.shape, bool) if own is None else own > 0, owner == index
        art = cv2.erode(true.view(np.uint8), np.ones((7, 7), np.uint8)) > 0
        iou = (kept & true).sum() / (kept | true).sum()
        found.append(Score(iou, (kept & ~true & (owner >= 0)).mean(), (art & ~kept).sum() / true.sum()))
    return found


def _corners(shape: shapely.Polygon) -> np.ndarray:
    return shapely.get_coordinates(shape).round().astype(np.int32)


def _filled(shape: shapely.Polygon) -> np.ndarray:
    return cv2.fillPoly(np.zeros((HEIGHT, WIDTH), np.uint8), [_corners(shape)], (1,)) > 0


def _art(chance: Generator, bounds: tuple[float, ...]) -> np.ndarray:
    """Tone, figures, and the straight lines that could be taken for a frame: horizons, buildings and speed lines."""
    art = np.full((HEIGHT, WIDTH), chance.choice([255, 255, 255, 200, 130, 70]), np.uint8)
    if chance.random() < 0.25:
        art[::4, ::4] = art[1::4, ::4] = 30

    def spot() -> list[int]:
        return [int(each) for each in chance.uniform(bounds[:2], bounds[2:])]

    if chance.random() < 0.3:
        focus = np.array(spot())
        for angle in chance.uniform(0, 2 * np.pi, 70):
            start, end = (focus + reach * np.array([np.cos(angle), np.sin(angle)]) for reach in (80, 1500))
            cv2.line(art, start.astype(int).tolist(), end.astype(int).tolist(), (20,), 1, cv2.LINE_AA)
    for _ in range(chance.integers(0, 4)):
        start, end = np.array(spot()), np.array(spot())
        cv2.line(art, (5 * start - 4 * end).tolist(), (5 * end - 4 * start).tolist(), (0,), int(chance.integers(1, 3)))
    for _ in range(chance.integers(0, 3)):
        cv2.rectangle(art, spot(), spot(), (int(chance.integers(0, 160)),), int(chance.choice([1, 2, cv2.FILLED])))
    for _ in range(chance.integers(3, 12)):
        figure = (spot(), chance.uniform(20, 170, 2).tolist(), chance.uniform(0, 180))
        cv2.ellipse(art, figure, (int(chance.choice([255, 255, 170, 0])),), cv2.FILLED)
        cv2.ellipse(art, figure, (0,), 1, cv2.LINE_AA)
    return art


def _bubble(page: np.ndarray, middle: tuple[int, int]) -> None:
    cv2.ellipse(page, (middle, (85, 115), 0), (255,), cv2.FILLED)
    cv2.ellipse(page, (middle, (85, 115), 0), (0,), 1, cv2.LINE_AA)
    cv2.putText(page, "Oh!", (middle[0] - 18, middle[1] + 6), cv2.FONT_HERSHEY_SIMPLEX, 0.7, (0,))

"""Marks that tell a captioner which panel and which figure is which. None is drawn on lettering if there is room."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from manga109story import geometry
from manga109story.annotate import panel_numbers
from manga109story.annotate.assign import is_rectangle
from manga109story.geometry import Box, area, clip
from manga109story.schema import Page

LETTER_COLOUR = "#0b57d0"
LETTER_SIZE = 0.62  # Of a number's.
NUMBER_SIZES = (1, 0.8, 0.6)  # A number shrinks before it covers lettering.
MARGIN = 2  # Pixels around lettering, since its boxes are tight.
# Where in a box a mark may go, as shares of the room across and down.
USUAL_SPOTS = np.array(panel_numbers.SPOTS)
GRID = np.mgrid[0:1:15j, 0:1:15j].reshape(2, -1).T
# What it costs to cover a whole mark's area of each. A bubble may hold lettering that was not annotated.
LETTERING, OTHER_PANEL, BUBBLE, OTHER_FIGURE, FACE, BODY = 1e6, 100, 30, 20, 10, 3
DISTANCE, OFF_THE_CHIN = 0.1, 10  # What it costs to stand a whole box away from the best spot.

Obstacle = tuple[Box, float]


class Mark(NamedTuple):
    label: str
    square: Box


def placed(page: Page, letters: Mapping[str, str], scale: float = 1) -> list[Mark]:
    """Each panel's number, and a letter on each figure whose id has one in `letters`, for the page at this scale."""

    def scaled(box: Box) -> Box:
        return geometry.scale(box, scale)

    side = 2 * panel_numbers.radius(round(page.width * scale), round(page.height * scale))
    figures = [(panel, figure) for panel in page.panels for figure in panel.characters or []]
    obstacles = [(geometry.grow(scaled(text.box), MARGIN), LETTERING) for text in page.texts]
    obstacles += [(scaled(bubble.box), BUBBLE) for bubble in page.bubbles]
    obstacles += [(scaled(figure.face), FACE) for _, figure in figures if figure.face]
    marks = []

    def add(label: str, square: Box) -> None:
        marks.append(Mark(label, square))
        obstacles.append((square, LETTERING))

    for number, panel in enumerate(page.panels, 1):
        box, others = scaled(panel.box), [(scaled(each.box), OTHER_PANEL) for each in page.panels if each is not panel]
        others += [(scaled(each.bounds), BODY) for each in panel.characters or []]
        outline = None if is_rectangle(panel) else np.array(panel.polygon) * scale
        add(str(number), _number_square(box, outline, _near(geometry.grow(box, side), obstacles + others), side))
    for panel, figure in figures:
        if figure.id in letters and area(body := clip(scaled(figure.bounds), scaled(panel.box))):
            others = [(scaled(each.bounds), OTHER_FIGURE) for each in panel.characters or [] if each.id != figure.id]
            near = _near(geometry.grow(body, side), obstacles + others)
            if square := _letter_square(body, figure.face and scaled(figure.face), near, round(side * LETTER_SIZE)):
                add(letters[figure.id], square)
    return marks


def draw(pixels: np.ndarray, marks: Iterable[Mark]) -> None:
    for label, square in marks:
        colour = panel_numbers.COLOUR if label.isdigit() else LETTER_COLOUR
        panel_numbers.draw_mark(pixels, square, label, colour)


def _number_square(box: Box, outline: np.ndarray | None, near: list[Obstacle], side: int) -> Box:
    for spots, size in ((USUAL_SPOTS, 1), *((GRID, size) for size in NUMBER_SIZES)):
        squares = _squares(box, round(side * size), spots)
        costs = _costs(squares, near)
        if outline is not None:
            costs += OTHER_PANEL * _outside(squares, outline)
        if spots is GRID:
            costs += DISTANCE * np.hypot(*(GRID - USUAL_SPOTS[0]).T)
        if costs.min() < (_one_pixel(squares) if spots is GRID else 1e-9):
            break
    return tuple(squares[costs.argmin()].tolist())


def _letter_square(body: Box, face: Box | None, near: list[Obstacle], side: int) -> Box | None:
    """As near to the chin as there is room, or None if there is only lettering. The XML gives the box in any case."""
    chin = ((face[0] + face[2]) / 2, face[3] + side / 2) if face else geometry.centre(body)
    squares = _squares(body, side, GRID)
    distances = np.hypot(*(squares[:, :2] + side / 2 - chin).T) / max(body[2] - body[0], body[3] - body[1])
    costs = _costs(squares, near) + OFF_THE_CHIN * distances
    return tuple(squares[costs.argmin()].tolist()) if costs.min() < _one_pixel(squares) else None


def _squares(box: Box, side: int, spots: np.ndarray) -> np.ndarray:
    left, top, right, bottom = box
    corners = (spots * (right - left - side, bottom - top - side) + (left, top)).round().astype(np.int32)
    return np.concatenate([corners, corners + side], axis=1)


def _costs(squares: np.ndarray, obstacles: list[Obstacle]) -> np.ndarray:
    if not obstacles:
        return np.zeros(len(squares))
    boxes = np.array([box for box, _ in obstacles], np.int32)[:, :, None]
    left, top, right, bottom = squares.T
    widths = np.maximum(np.minimum(right, boxes[:, 2]) - np.maximum(left, boxes[:, 0]), 0)
    heights = np.maximum(np.minimum(bottom, boxes[:, 3]) - np.maximum(top, boxes[:, 1]), 0)
    return np.array([cost for _, cost in obstacles]) @ (widths * heights) / (right[0] - left[0]) ** 2


def _one_pixel(squares: np.ndarray) -> float:
    """The cost of covering one pixel of lettering."""
    return LETTERING / float(squares[0, 2] - squares[0, 0]) ** 2


def _outside(squares: np.ndarray, outline: np.ndarray) -> np.ndarray:
    """Whether each square's centre is outside a polygon: a ray from it then crosses an even number of edges."""
    x, y = ((squares[:, :2] + squares[:, 2:]) / 2).T[:, :, None]
    (x1, y1), (x2, y2) = outline.T, np.roll(outline, 1, axis=0).T
    crosses = ((y1 > y) != (y2 > y)) & (((x - x1) * (y2 - y1) < (x2 - x1) * (y - y1)) == (y2 > y1))
    return crosses.sum(axis=1) % 2 == 0


def _near(box: Box, obstacles: list[Obstacle]) -> list[Obstacle]:
    return [each for each in obstacles if area(clip(each[0], box))]

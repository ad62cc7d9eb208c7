"""Panel numbers drawn on a page, where they hide the least.

Caption sets of edition 1 go on with these places, so they must not change. Later ones use `marks`.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from manga109story.geometry import Box, area, clip

COLOUR = "#d4145a"
RADIUS = 0.021  # Of the page's height. Still legible to a model that sees 512 pixels.
# Where in a panel a number may go, best first, as shares of the room across and down.
SPOTS = ((1, 0), (0, 0), (0.5, 0), (1, 1), (0, 1), (0.5, 1), (1, 0.5), (0, 0.5), (0.5, 0.5))
HIDING_A_NUMBER = 100  # Costs so many times as much as hiding anything else.


def radius(width: int, height: int) -> int:
    return max(6, round(min(height, 1.5 * width) * RADIUS))


def places(panels: Sequence[Box], keep_clear: Sequence[Box], radius: int) -> list[Box]:
    """A square for each panel's number: the first spot that is clear, and that lies in no other panel."""
    side = 2 * radius
    placed: list[Box] = []
    for panel in panels:
        left, top, right, bottom = panel
        near = [box for box in (*keep_clear, *panels) if box != panel and area(clip(box, panel))]
        corners = [(round(left + x * (right - left - side)), round(top + y * (bottom - top - side))) for x, y in SPOTS]
        squares = [(x, y, x + side, y + side) for x, y in corners]
        hidden = [_covered(square, near) + HIDING_A_NUMBER * _covered(square, placed) for square in squares]
        placed.append(squares[hidden.index(min(hidden))])
    return placed


def number_panels(pixels: np.ndarray, squares: Sequence[Box]) -> None:
    """Draw 1, 2, 3… in these squares of an RGB page, in place."""
    for number, square in enumerate(squares, 1):
        draw_mark(pixels, square, str(number), COLOUR)


def draw_mark(pixels: np.ndarray, square: Box, label: str, colour: str) -> None:
    """Draw a label in a circle, in place."""
    left, top, right, bottom = clip(square, (0, 0, pixels.shape[1], pixels.shape[0]))
    if right > left and bottom > top:
        circle = _circle(label, square[2] - square[0], colour)
        shown = circle[top - square[1] : bottom - square[1], left - square[0] : right - square[0]]
        np.copyto(pixels[top:bottom, left:right], shown[..., :3], where=shown[..., 3:] > 0)


def _covered(square: Box, boxes: Sequence[Box]) -> int:
    return sum(area(clip(square, box)) for box in boxes)


@lru_cache(256)
def _circle(label: str, side: int, colour: str) -> np.ndarray:
    circle = Image.new("RGBA", (side, side))
    draw, font = ImageDraw.Draw(circle), ImageFont.load_default(side * 0.7)
    draw.ellipse((0, 0, side - 1, side - 1), colour, "white", max(1, side // 16))
    draw.text((side / 2, side / 2), label, "white", font, anchor="mm", stroke_width=side / 60)
    return np.asarray(circle)

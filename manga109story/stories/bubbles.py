"""A speech bubble's size, outline and tail, and drawing it."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from manga109story.geometry import Box, area, centre, clip
from manga109story.stories.typesetting import Block, render

ROUNDNESS = 2.6  # The exponent of a bubble's outline: 2 is an ellipse, and more is squarer.
SLACK = 2 ** (1 / ROUNDNESS)  # Such an outline passes through the corners of a block this much smaller.
HEAD = 0.7  # A face ends this far down a figure, in widths: most of a round cartoon, and a quarter of a person.
LONGEST_TAIL = 2.5  # In ems.
SMOOTHING = 3  # Outlines are drawn this much larger and scaled down.


class Bubble(NamedTuple):
    box: Box
    block: Block
    cost: float
    speaker: Box | None = None
    """The body that its tail points at."""


def outline_size(block: Block) -> tuple[int, int]:
    width, height = (round(max(side * SLACK / block.font.size + 0.8, 3) * block.font.size) for side in block.size)
    return width, height


def face(body: Box) -> Box:
    left, top, right, bottom = body
    return left, top, right, top + round(HEAD * min(right - left, bottom - top))


def draw_bubbles(panel: Image.Image, bubbles: Sequence[Bubble], has_figures: bool) -> Image.Image:
    """Among figures, a speech that is none of theirs gets no tail, which would point at the wrong one."""
    for bubble in bubbles:
        shape = Image.new("L", (panel.width * SMOOTHING, panel.height * SMOOTHING))
        body, tail = outline(bubble, np.array(panel.size) / 2)
        for polygon in [body] if has_figures and not bubble.speaker else [body, tail]:
            ImageDraw.Draw(shape).polygon((polygon * SMOOTHING).ravel().tolist(), fill=255)
        shape = shape.reduce(SMOOTHING)
        panel.paste("black", mask=shape.filter(ImageFilter.MaxFilter(5)))
        panel.paste("white", mask=shape)
    for bubble in bubbles:  # After all the outlines, so that no tail covers a word.
        ink, (x, y) = render(bubble.block), centre(bubble.box)
        panel.paste("black", (round(x - ink.width / 2), round(y - ink.height / 2)), ink)
    return panel


def outline(bubble: Bubble, otherwise: np.ndarray) -> list[np.ndarray]:
    """The polygons of a bubble's body and of its tail, which points at the speaker's face or else at `otherwise`."""
    middle, radii = np.array(centre(bubble.box)), np.array(outline_size(bubble.block)) / 2
    angles = np.linspace(0, 2 * math.pi, 180, endpoint=False)
    rays = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    body = middle + radii * rays / np.linalg.norm(rays, ROUNDNESS, axis=1, keepdims=True)
    head = face(bubble.speaker) if bubble.speaker else None
    length = em = bubble.block.font.size
    if head and not area(clip(head, bubble.box)):
        root = body[np.linalg.norm(body - centre(head), axis=1).argmin()]
        way = centre(head) - root
        length = np.clip(np.linalg.norm(root.clip(head[:2], head[2:]) - root) - em / 4, 0.8 * em, LONGEST_TAIL * em)
    else:
        root = body[((((centre(head) if head else otherwise) - middle) / radii) @ rays.T).argmax()]
        way = (root - middle) / radii**2  # Square to the outline, or the tail of a flat bubble would lie along it.
    way = way / np.linalg.norm(way)
    base, side = root - way * em / 2, np.array([way[1], -way[0]]) * em / 2
    return [body, np.array([base + side, root + way * length, base - side])]

"""Speech bubbles: inside their panel, in reading order, and over the emptiest art."""

import math
from collections.abc import Iterable, Sequence
from itertools import chain, pairwise
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFilter
from PIL.ImageFont import FreeTypeFont

from manga109story.annotate.order import order_panels
from manga109story.geometry import Box, centre, clip, shift
from manga109story.stories.sentences import evenly
from manga109story.stories.typesetting import Block, blocks, render

TYPE_SIZES = (1 / 52, 1 / 60, 1 / 70, 1 / 84)  # Of the page's height, from print's usual size to its least.
MOST_LETTERS = 5000  # More would not fit on a whole page at the least size.
ROUNDNESS = 2.6  # The exponent of a bubble's outline: 2 is an ellipse, and more is squarer.
SLACK = 2 ** (1 / ROUNDNESS)  # Such an outline passes through the corners of a block this much smaller.
OTHER_PANEL, TAKEN = 1e3, 1e10  # The cost of covering a pixel of another panel or bubble. That of art is below 1e3.
SMOOTHING = 3  # Outlines are drawn this much larger and scaled down.


class Bubble(NamedTuple):
    box: Box
    block: Block
    cost: float


def letter(
    clean: Image.Image, boxes: Sequence[Box], dialogues: Sequence[Sequence[str]], font: Path
) -> tuple[Image.Image, list[list[Box]]]:
    """The lettered page, and each panel's bubbles. A panel whose dialogue fits at no readable size gets none."""
    page = clean.copy()
    in_order = {way: order_panels(boxes, way).indices == list(range(len(boxes))) for way in ("rtl", "ltr")}
    from_right = in_order["rtl"] or not in_order["ltr"]
    types = [FreeTypeFont(font, round(page.height * share)) for share in TYPE_SIZES]
    placed: list[list[Box]] = []
    for box, speeches in zip(boxes, dialogues, strict=True):
        bubbles: list[Bubble] = []
        if 0 < sum(map(len, speeches)) <= MOST_LETTERS:
            art = busyness(np.asarray(clean.crop(box), np.float32), page.height)
            cost = art + OTHER_PANEL * (layers(box, boxes) > 1) + TAKEN * layers(box, chain(*placed))
            bubbles = arrange(speeches, types, cost, from_right)
            page.paste(drawn(page.crop(box), bubbles), box)
        placed.append([shift(bubble.box, box[0], box[1]) for bubble in bubbles])
    return page, placed


def busyness(pixels: np.ndarray, page_height: int) -> np.ndarray:
    """How much each pixel matters: how much darker or more coloured it is than the ground, and the detail near it."""
    paleness = cv2.GaussianBlur(pixels.min(2), (0, 0), page_height / 400)  # Screentone is ground, not detail.
    figure = (np.percentile(paleness, 75) - paleness).clip(0)  # A figure may well fill half of its panel.
    return figure + np.abs(paleness - cv2.GaussianBlur(paleness, (0, 0), page_height / 100))


def layers(panel: Box, boxes: Iterable[Box]) -> np.ndarray:
    """How many of the boxes cover each pixel of a panel."""
    count = np.zeros((panel[3] - panel[1], panel[2] - panel[0]))
    for left, top, right, bottom in (shift(clip(box, panel), -panel[0], -panel[1]) for box in boxes):
        count[top : max(top, bottom), left : max(left, right)] += 1
    return count


def arrange(speeches: Sequence[str], types: Sequence[FreeTypeFont], cost: np.ndarray, from_right: bool) -> list[Bubble]:
    """The cheapest bubbles in the first type that fits. Speeches fill a grid of slots, which fixes their order."""
    for font in types:
        shapes = [sorted(blocks(speech, font), key=awkwardness) for speech in speeches]
        grids = (fill(evenly(shapes, rows), cost, from_right) for rows in range(1, len(speeches) + 1))
        if found := [grid for grid in grids if grid]:
            return min(found, key=lambda grid: sum(bubble.cost for bubble in grid))
    return []


def outline_size(block: Block) -> tuple[int, int]:
    width, height = (round(max(side * SLACK / block.font.size + 0.8, 3) * block.font.size) for side in block.size)
    return width, height


def awkwardness(block: Block) -> float:
    """A bubble's area, weighted against shapes unlike a letterer's: tall for Japanese and wide for English."""
    width, height = outline_size(block)
    return width * height * math.exp(abs(math.log(width / height / (0.7 if block.vertical else 1.4))))


def fill(rows: Sequence[Sequence[list[Block]]], cost: np.ndarray, from_right: bool) -> list[Bubble]:
    """Put each speech at the cheapest place in its slot, or return nothing if one does not fit."""
    height, width = cost.shape
    bubbles = []
    tiers = shares(height, [max(outline_size(shapes[0])[1] for shapes in row) for row in rows])
    for row, (top, bottom) in zip(rows, tiers, strict=True):
        highest = top
        for shapes, (start, stop) in zip(row, shares(width, [outline_size(s[0])[0] for s in row]), strict=True):
            slot = (width - stop, top, width - start, bottom) if from_right else (start, top, stop, bottom)
            bubble = next(filter(None, (settle(block, slot, highest, cost) for block in shapes)), None)
            if not bubble:
                return []
            bubbles.append(bubble)
            highest = bubble.box[1]  # One that stood higher than the one before it would be read first.
    return bubbles


def shares(total: int, weights: Sequence[int]) -> list[tuple[int, int]]:
    edges = np.rint(np.cumsum([0, *weights]) * total / sum(weights)).astype(int).tolist()
    return list(pairwise(edges))


def settle(block: Block, slot: Box, highest: int, cost: np.ndarray) -> Bubble | None:
    (width, height), gap = outline_size(block), round(block.font.size / 4)
    left, top, right, bottom = slot[0] + gap, slot[1] + gap, slot[2] - gap, slot[3] - gap
    if width > right - left or height > bottom - top:
        return None
    top = max(top, min(highest, bottom - height))
    sums = cv2.integral(cost[top:bottom, left:right])
    totals = sums[height:, width:] - sums[:-height, width:] - sums[height:, :-width] + sums[:-height, :-width]
    lowness = np.arange(len(totals))[:, None] / len(cost)
    y, x = np.unravel_index((totals / (width * height) + 10 * lowness).argmin(), totals.shape)  # Ties go to the top.
    box = shift((0, 0, width, height), left + int(x), top + int(y))
    return Bubble(box, block, totals[y, x] + awkwardness(block)) if totals[y, x] < TAKEN / 2 else None


def drawn(panel: Image.Image, bubbles: Sequence[Bubble]) -> Image.Image:
    for bubble in bubbles:
        shape = Image.new("L", (panel.width * SMOOTHING, panel.height * SMOOTHING))
        for polygon in outline(bubble, np.array(panel.size) / 2):  # Nothing here knows who speaks.
            ImageDraw.Draw(shape).polygon((polygon * SMOOTHING).ravel().tolist(), fill=255)
        shape = shape.reduce(SMOOTHING)
        panel.paste("black", mask=shape.filter(ImageFilter.MaxFilter(5)))
        panel.paste("white", mask=shape)
    for bubble in bubbles:  # After all the outlines, so that no tail covers a word.
        ink, (x, y) = render(bubble.block), centre(bubble.box)
        panel.paste("black", (round(x - ink.width / 2), round(y - ink.height / 2)), ink)
    return panel


def outline(bubble: Bubble, target: np.ndarray) -> list[np.ndarray]:
    """The polygons of a bubble's body, and of its tail towards `target`."""
    middle, radii = np.array(centre(bubble.box)), np.array(outline_size(bubble.block)) / 2
    angles = np.linspace(0, 2 * math.pi, 180, endpoint=False)
    rays = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    body = middle + radii * rays / np.linalg.norm(rays, ROUNDNESS, axis=1, keepdims=True)
    root = body[(((target - middle) / radii) @ rays.T).argmax()]
    way = (root - middle) / radii**2  # Square to the outline, or the tail of a flat bubble would lie along it.
    way, em = way / np.linalg.norm(way), bubble.block.font.size
    base, side = root - way * em / 2, np.array([way[1], -way[0]]) * em / 2
    return [body, np.array([base + side, root + way * em, base - side])]

"""Placing speech bubbles: inside their panel, in reading order, off the characters, and over the emptiest art."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain, pairwise, zip_longest
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image
from PIL.ImageFont import FreeTypeFont

from manga109story.annotate.order import order_panels
from manga109story.geometry import Box, centre, clip, grow, shift
from manga109story.stories.bubbles import Bubble, draw_bubbles, face, outline_size
from manga109story.stories.sentences import evenly
from manga109story.stories.typesetting import Block, blocks

TYPE_SIZES = (1 / 52, 1 / 60, 1 / 70, 1 / 84)  # Of the page's height, from print's usual size to its least.
MOST_LETTERS = 5000  # More would not fit on a whole page at the least size.
OTHER_PANEL, TAKEN = 1e3, 1e10  # The cost of covering a pixel of another panel or bubble. That of art is below 1e3.
BODY, FACE = 2e3, 1e5  # The same for a figure, where it cannot be avoided.
PULL = 200  # The cost of a bubble that is a panel's diagonal away from its speaker, in the unit of art.


class Typeset(NamedTuple):
    """A speech in each of its possible shapes, the best first."""

    shapes: list[Block]
    speaker: Box | None


class Bodies(NamedTuple):
    """The figures that are known to be in a panel, in the page's pixels."""

    boxes: Sequence[Box] = ()
    speakers: Sequence[Box | None] = ()
    """For each speech."""

    def speakers_in(self, panel: Box) -> list[Box | None]:
        return [body and shift(body, -panel[0], -panel[1]) for body in self.speakers]


def letter(
    clean: Image.Image,
    boxes: Sequence[Box],
    dialogues: Sequence[Sequence[str]],
    font: Path,
    figures: Sequence[Bodies] | None = None,
) -> tuple[Image.Image, list[list[Box]]]:
    """The lettered page, and each panel's bubbles. A panel whose dialogue fits at no readable size gets none."""
    page, from_right, types = clean.copy(), reads_from_right(boxes), fonts(font, clean.height)
    placed: list[list[Box]] = []
    for box, speeches, bodies in zip(boxes, dialogues, figures or [Bodies()] * len(boxes), strict=True):
        bubbles: list[Bubble] = []
        if 0 < sum(map(len, speeches)) <= MOST_LETTERS:
            art = art_cost(np.asarray(clean.crop(box), np.float32), page.height)
            cost = art + OTHER_PANEL * (layers(box, boxes) > 1) + TAKEN * layers(box, chain(*placed))
            for added, allowed in attempts(box, bodies.boxes, types):
                if bubbles := arrange(speeches, bodies.speakers_in(box), allowed, cost + added, from_right):
                    break
            page.paste(draw_bubbles(page.crop(box), bubbles, bool(bodies.boxes)), box)
        placed.append([shift(bubble.box, box[0], box[1]) for bubble in bubbles])
    return page, placed


def reads_from_right(boxes: Sequence[Box]) -> bool:
    """True unless the layout can be read only from the left."""
    in_order = {way: order_panels(boxes, way).indices == list(range(len(boxes))) for way in ("rtl", "ltr")}
    return in_order["rtl"] or not in_order["ltr"]


@lru_cache(maxsize=2)
def fonts(font: Path, page_height: int) -> list[FreeTypeFont]:
    return [FreeTypeFont(font, round(page_height * share)) for share in TYPE_SIZES]


def attempts(
    panel: Box, bodies: Sequence[Box], types: Sequence[FreeTypeFont]
) -> Iterator[tuple[np.ndarray | float, Sequence[FreeTypeFont]]]:
    """The figures' cost and the types to try: off the bodies at the usual size, then off the faces, then anywhere."""
    if not bodies:
        yield 0.0, types
        return
    room_for_tail = round(types[0].size * 0.6)
    yield TAKEN * layers(panel, (grow(body, room_for_tail) for body in bodies)), types[:1]
    covered, faces = BODY * layers(panel, bodies), layers(panel, map(face, bodies))
    yield covered + TAKEN * faces, types
    yield covered + FACE * faces, types[-1:]


def has_room(
    panel: Box, bodies: Bodies, speeches: Sequence[str], font: Path, page_height: int, from_right: bool
) -> bool:
    """Whether `letter` could keep these speeches off the bodies."""
    if not 0 < sum(map(len, speeches)) <= MOST_LETTERS:
        return True
    cost, types = next(attempts(panel, bodies.boxes, fonts(font, page_height)))
    return bool(arrange(speeches, bodies.speakers_in(panel), types, np.asarray(cost), from_right))


def art_cost(pixels: np.ndarray, page_height: int) -> np.ndarray:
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


def arrange(
    speeches: Sequence[str],
    speakers: Sequence[Box | None],
    types: Sequence[FreeTypeFont],
    cost: np.ndarray,
    from_right: bool,
) -> list[Bubble]:
    """The cheapest bubbles in the first type that fits. Speeches fill a grid of slots, which fixes their order."""
    for font in types:
        shapes = (sorted(blocks(speech, font), key=shape_cost) for speech in speeches)
        said = [Typeset(*each) for each in zip_longest(shapes, speakers)]
        grids = (fill_rows(rows, height, cost, from_right) for rows, height in row_plans(said, len(cost), from_right))
        if found := [grid for grid in grids if grid]:
            return min(found, key=lambda grid: sum(bubble.cost for bubble in grid))
    return []


def row_plans(
    said: Sequence[Typeset], height: int, from_right: bool
) -> Iterator[tuple[Sequence[Sequence[Typeset]], int]]:
    """Ways to put the speeches in rows, each with the height that the rows share."""
    yield from ((evenly(said, rows), height) for rows in range(1, len(said) + 1))
    if speakers := [speech.speaker for speech in said if speech.speaker]:
        # A new row starts wherever the turn goes back, so that no tails cross. The rows stand above the heads.
        places = [(-1 if from_right else 1) * centre(each.speaker or speakers[0])[0] for each in said]
        starts = [0, *(index for index in range(1, len(said)) if places[index] <= places[index - 1]), len(said)]
        yield [said[start:stop] for start, stop in pairwise(starts)], max(0, min(body[1] for body in speakers))


def shape_cost(block: Block) -> float:
    """A bubble's area, weighted against shapes unlike a letterer's: tall for Japanese and wide for English."""
    width, height = outline_size(block)
    return width * height * math.exp(abs(math.log(width / height / (0.7 if block.vertical else 1.4))))


def fill_rows(rows: Sequence[Sequence[Typeset]], height: int, cost: np.ndarray, from_right: bool) -> list[Bubble]:
    """Put each speech at the cheapest place in its slot, or return nothing if one does not fit."""
    width, bubbles = cost.shape[1], []
    tallest = [max(outline_size(each.shapes[0])[1] for each in row) for row in rows]
    for row, tall, (top, bottom) in zip(rows, tallest, shares(height, tallest), strict=True):
        highest = top
        columns = shares(width, [outline_size(each.shapes[0])[0] for each in row])
        for (shapes, speaker), (start, stop) in zip(row, columns, strict=True):
            slot = (width - stop, top, width - start, bottom) if from_right else (start, top, stop, bottom)
            places = (cheapest_place(block, slot, highest, cost, speaker, tall) for block in shapes)
            if not (bubble := next(filter(None, places), None)):
                return []
            bubbles.append(bubble)
            highest = bubble.box[1]  # One that stood higher than the one before it would be read first.
    return bubbles


def shares(total: int, weights: Sequence[int]) -> list[tuple[int, int]]:
    edges = np.rint(np.cumsum([0, *weights]) * total / sum(weights)).astype(int).tolist()
    return list(pairwise(edges))


def cheapest_place(
    block: Block, slot: Box, highest: int, cost: np.ndarray, speaker: Box | None, tall: int
) -> Bubble | None:
    """The cheapest place in a slot. `tall` is the height of the row, which the bubble leaves free above its speaker."""
    (width, height), gap = outline_size(block), round(block.font.size / 4)
    inside_frame = grow((0, 0, cost.shape[1], len(cost)), -round(1.7 * gap))
    left, top, right, bottom = clip(grow(slot, -gap), inside_frame)
    if width > right - left or height > bottom - top:
        return None
    top = max(top, min(highest, bottom - height))
    if speaker:  # Otherwise it would sink to its speaker, and a taller one after it would stand higher.
        bottom = max(top + height, bottom - max(0, tall - height))
    sums = cv2.integral(cost[top:bottom, left:right])
    totals = sums[height:, width:] - sums[:-height, width:] - sums[height:, :-width] + sums[:-height, :-width]
    if speaker:
        xs, ys = left + width / 2 + np.arange(totals.shape[1]), top + tall + np.arange(len(totals))[:, None]
        away = np.hypot(xs - centre(speaker)[0], ys - speaker[1]) / math.hypot(*cost.shape)
        totals = totals + PULL * away * width * height
    lowness = np.arange(len(totals))[:, None] / len(cost)
    y, x = np.unravel_index((totals / (width * height) + 10 * lowness).argmin(), totals.shape)  # Ties go to the top.
    box = shift((0, 0, width, height), left + int(x), top + int(y))
    return Bubble(box, block, totals[y, x] + shape_cost(block), speaker) if totals[y, x] < TAKEN / 2 else None

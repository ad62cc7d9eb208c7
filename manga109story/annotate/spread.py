"""Splitting a scan into pages, and its annotations with it."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from manga109story.geometry import Box, centre
from manga109story.schema import Character, Direction, Page, Panel, Side, Text

WIDEST_SPREAD = 1.8  # Two pages are about 1.4 times as wide as high. Anything wider is one strip or fold-out.
# Past the fold by less than this share of a page's width, a frame is a bleed or a scan off centre...
OVERHANG = 0.1
# ...unless that is a real part of a narrow panel.
NARROW_PANEL_SHARE, SCAN_ERROR = 0.25, 0.04

TALLEST_PAGE = 3.5  # In widths. A single four-panel strip is less, and a webtoon more.
NARROWEST_STRIP = 200  # In pixels. Anything narrower is a spine or an ornament.

WIDEST_GUTTER = 0.035  # As a share of an image's width. Two inner margins are wider.
EVEN_GUTTERS = 1.3  # In a grid, the gutter down the middle is at most this many times that between the rows.
IN_LINE = 0.01  # The share of the width by which the panels of one row may differ.


class Part(NamedTuple):
    side: Side
    bounds: Box

    @property
    def name(self) -> str:
        """The end of the page's id. A slice goes by its rows of pixels, so a caption never passes to another."""
        return f"{self.bounds[1]:05}-{self.bounds[3]:05}" if self.side == "slice" else self.side


def is_spread(width: int, height: int) -> bool:
    return height < width <= WIDEST_SPREAD * height


def is_strip(width: int, height: int) -> bool:
    return width >= NARROWEST_STRIP and height > TALLEST_PAGE * width


def fold_of(page: Page) -> int | None:
    """The x of the fold in a row that is a whole spread. Any other row has none."""
    is_wide = page.side == "whole" and is_spread(page.width, page.height)
    return page.width // 2 if is_wide and not is_one_grid([panel.box for panel in page.panels], page.width) else None


def is_one_grid(boxes: Sequence[Box], width: int) -> bool:
    """Whether the same rows run through both halves of an image, with no more than a gutter between the halves."""
    left, right = [box for box in boxes if box[2] <= width / 2], [box for box in boxes if box[0] >= width / 2]
    if not left or not right or len(left) + len(right) < len(boxes):
        return False
    rows, other_rows = _rows(left), _rows(right)
    if len(rows) != len(other_rows) or len(rows) < 2:
        return False
    stray = max(abs(a - b) for pair in zip(rows, other_rows, strict=True) for a, b in zip(*pair, strict=True))
    between_rows = max(lower[0] - upper[1] for upper, lower in pairwise(rows))
    between_halves = min(box[0] for box in right) - max(box[2] for box in left)
    return stray <= IN_LINE * width and between_halves <= min(EVEN_GUTTERS * between_rows, WIDEST_GUTTER * width)


def _rows(boxes: Sequence[Box]) -> list[tuple[int, int]]:
    """The top and the bottom of each run of boxes that overlap in height."""
    rows: list[tuple[int, int]] = []
    for _, top, _, bottom in sorted(boxes, key=lambda box: box[1]):
        if rows and top < rows[-1][1]:
            rows[-1] = rows[-1][0], max(rows[-1][1], bottom)
        else:
            rows.append((top, bottom))
    return rows


def frames_span_fold(frames: Sequence[Panel], width: int) -> bool:
    fold = width // 2
    for xmin, _, xmax, _ in (frame.box for frame in frames):
        past = min(fold - xmin, xmax - fold)
        if past > OVERHANG * fold or (past > SCAN_ERROR * fold and past > NARROW_PANEL_SHARE * (xmax - xmin)):
            return True
    return False


def parts(width: int, height: int, *, split: bool, direction: Direction) -> list[Part]:
    """The pages of a scan, in reading order."""
    if not split:
        return [Part("whole", (0, 0, width, height))]
    right, left = Part("right", (width // 2, 0, width, height)), Part("left", (0, 0, width // 2, height))
    return [right, left] if direction == "rtl" else [left, right]


def slices(width: int, height: int, cuts: Sequence[int], kept: Sequence[Part]) -> list[Part]:
    """The pages of a strip, from the top. Those that are `kept` from an earlier build overrule the cuts near them."""
    spans = [part.bounds[1::2] for part in kept]
    free = [cut for cut in cuts if not any(top - width / 2 < cut < bottom + width / 2 for top, bottom in spans)]
    edges = sorted({0, height, *free, *(edge for span in spans for edge in span)})
    return [Part("slice", (0, top, width, bottom)) for top, bottom in pairwise(edges)]


def lies_on(part: Part, mark: Panel | Text | Character) -> bool:
    """Whether a mark belongs to this page. Every mark belongs to exactly one of a scan's pages."""
    x, y = centre(mark.bounds if isinstance(mark, Character) else mark.box)
    if part.side == "slice":
        return part.bounds[1] <= y < part.bounds[3]
    return part.side == "whole" or (x >= part.bounds[0] if part.side == "right" else x < part.bounds[2])

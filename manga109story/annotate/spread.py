"""Splitting a scan into pages, and its annotations with it."""

from collections.abc import Sequence
from typing import NamedTuple

from manga109story.geometry import Box, centre
from manga109story.schema import Character, Direction, Panel, Side, Text

WIDEST_SPREAD = 1.8  # Two pages are about 1.4 times as wide as high. Anything wider is one strip or fold-out.
# Past the fold by less than this share of a page's width, a frame is a bleed or a scan off centre...
OVERHANG = 0.1
# ...unless that is a real part of a narrow panel.
NARROW_PANEL_SHARE, SCAN_ERROR = 0.25, 0.04


class Part(NamedTuple):
    side: Side
    bounds: Box


def is_spread(width: int, height: int) -> bool:
    return height < width <= WIDEST_SPREAD * height


def fold_of(side: Side, width: int, height: int) -> int | None:
    """The x of the fold in a row that is a whole spread. Any other row has none."""
    return width // 2 if side == "whole" and is_spread(width, height) else None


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


def lies_on(part: Part, mark: Panel | Text | Character) -> bool:
    """Whether a mark belongs to this page. Every mark belongs to exactly one of a scan's pages."""
    x = centre(mark.bounds if isinstance(mark, Character) else mark.box)[0]
    return part.side == "whole" or (x >= part.bounds[0] if part.side == "right" else x < part.bounds[2])

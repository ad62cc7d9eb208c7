"""Panel layouts. Every function gives its panels in reading order: right to left, then down."""

from random import Random
from typing import NamedTuple

from manga109story.geometry import Box

WIDTH, HEIGHT = 1654, 1170
# Margins and gutters stay white when a page is shrunk to 48×64 pixels for the tiny model.
# They are measured from the middle of a border.
MARGIN, COLUMN_GAP, ROW_GAP = 46, 42, 58
RIGHT_PAGE = (WIDTH // 2 + MARGIN, ROW_GAP, WIDTH - MARGIN, HEIGHT - ROW_GAP)
LEFT_PAGE = (MARGIN, ROW_GAP, WIDTH // 2 - MARGIN, HEIGHT - ROW_GAP)
SLANT = 30  # How far each end of a slanted gutter lies from its middle.
STRIP_SHARE = 0.07

# A page is a stack of rows, and a row is the number of panels in it, or two stacked panels beside a tall one.
# Repeats make each count from two to six about equally likely.
STACK = "stack"
PLANS: tuple[tuple[int | str, ...], ...] = (
    (1,), (1, 1), (1, 1), (1, 1), (1, 1),
    (1, 2), (2, 1), (1, 1, 1), (1, 1, 1), (STACK,),
    (2, 2), (1, 2, 1), (2, 1, 1), (1, 1, 2), (STACK, 1), (1, STACK),
    (2, 1, 2), (1, 2, 2), (2, 2, 1), (STACK, 2), (2, STACK),
    (2, 2, 2), (2, 2, 2), (2, 2, 2), (2, 1, 3),
)  # fmt: skip

Point = tuple[float, float]


class Frame(NamedTuple):
    """A panel's corners, clockwise."""

    top_left: Point
    top_right: Point
    bottom_right: Point
    bottom_left: Point

    @classmethod
    def of(cls, box: Box) -> "Frame":
        left, top, right, bottom = box
        return cls((left, top), (right, top), (right, bottom), (left, bottom))

    def inner(self, padding: int) -> Box:
        """An upright box that stays `padding` away from every edge."""
        xs, ys = sorted(x for x, _ in self), sorted(y for _, y in self)
        return round(xs[1]) + padding, round(ys[1]) + padding, round(xs[2]) - padding, round(ys[2]) - padding

    def cut_across(self, y: float, slant: float = 0, gap: float = ROW_GAP) -> tuple["Frame", "Frame"]:
        """The parts above and below a gutter at height `y`."""
        a, b, c, d = self
        above = Frame(a, b, _at_height(b, c, y + slant - gap / 2), _at_height(a, d, y - slant - gap / 2))
        below = Frame(_at_height(a, d, y - slant + gap / 2), _at_height(b, c, y + slant + gap / 2), c, d)
        return above, below

    def cut_down(self, x: float, slant: float = 0) -> tuple["Frame", "Frame"]:
        """The parts right and left of a gutter at `x`."""
        left, right = self._transposed().cut_across(x, slant, COLUMN_GAP)
        return right._transposed(), left._transposed()

    def _transposed(self) -> "Frame":
        a, b, c, d = ((y, x) for x, y in self)
        return Frame(a, d, c, b)


def _at_height(start: Point, end: Point, y: float) -> Point:
    return start[0] + (end[0] - start[0]) * (y - start[1]) / (end[1] - start[1]), y


def two_pages(rng: Random, slant_share: float) -> list[Frame]:
    return [frame for page in (RIGHT_PAGE, LEFT_PAGE) for frame in _page(Frame.of(page), slant_share, rng)]


def across_gutter(rng: Random) -> list[Frame]:
    """One panel over both pages, and a row under it on each."""
    y = HEIGHT * rng.uniform(0.5, 0.6)
    wide, _ = Frame.of((MARGIN, ROW_GAP, WIDTH - MARGIN, HEIGHT - ROW_GAP)).cut_across(y)
    rows = [Frame.of(page).cut_across(y)[1] for page in (RIGHT_PAGE, LEFT_PAGE)]
    return [wide, *(frame for row in rows for frame in _row(row, rng.choice((1, 2)), 0, rng))]


def _page(page: Frame, slant_share: float, rng: Random) -> list[Frame]:
    if rng.random() < STRIP_SHARE:
        return [frame for strip in _row(page, 2, 0, None) for frame in _rows(strip, [1, 1, 1, 1])]
    plan = rng.choice(PLANS)
    slant = rng.choice((-SLANT, SLANT)) if rng.random() < slant_share and STACK not in plan and 3 not in plan else 0
    # Slanting both ways at once would leave too little room for the characters.
    row_slant, column_slant = (slant, 0) if len(plan) < 3 or rng.random() < 0.5 else (0, slant)
    heights = [(1.9 if kind == STACK else 1) * rng.uniform(0.92, 1.08) for kind in plan]
    rows = _rows(page, heights, row_slant)
    return [frame for row, kind in zip(rows, plan, strict=True) for frame in _row(row, kind, column_slant, rng)]


def _rows(frame: Frame, heights: list[float], slant: float = 0) -> list[Frame]:
    _, top, _, bottom = frame.inner(0)
    unit = (bottom - top + ROW_GAP) / sum(heights)
    rows = []
    for count in range(1, len(heights)):
        row, frame = frame.cut_across(top - ROW_GAP / 2 + unit * sum(heights[:count]), slant)
        rows.append(row)
    return [*rows, frame]


def _row(row: Frame, kind: int | str, slant: float, rng: Random | None) -> list[Frame]:
    """Cut a row into panels: evenly, or a little off the middle when there is an `rng`."""
    left, _, right, _ = row.inner(0)
    if kind == 1:
        return [row]
    if kind == 3:
        first, rest = row.cut_down(right + COLUMN_GAP / 2 - (right - left + COLUMN_GAP) / 3)
        return [first, *_row(rest, 2, 0, None)]
    first, second = row.cut_down(left + (right - left) * (rng.uniform(0.43, 0.57) if rng else 0.5), slant)
    if kind != STACK:
        return [first, second]
    return [*_rows(first, [1, 1]), second] if rng and rng.random() < 0.5 else [first, *_rows(second, [1, 1])]

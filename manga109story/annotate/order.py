"""The order in which the panels of a page, and the texts of a panel, are read.

As in the paper (section 3), the page is cut along its gutters again and again, rows first. Beyond that, gutters may
slant, four-panel strips are told by their shape, and a layout that has no gutter to cut along still gets an order.
"""

from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise
from statistics import median
from typing import NamedTuple

from manga109story.geometry import Box, area, share_inside, union
from manga109story.schema import Direction

X, Y = 0, 1

# How far boxes may reach across a cut, as a share of the smaller box.
STRAIGHT = 0.08  # A straight gutter, loosely annotated.
SLANTED = 0.35  # A slanted gutter, or a figure that breaks out of its frame. A deeper cut leaves doubt.
STEEP = 0.7  # Beyond this, the boxes lie over each other and there is no gutter.

INSET = 0.8  # A box with this much of it inside another is laid over that one.
CORNER = 0.15  # An inset this near an edge of its host is at that edge: a bleeding host reaches a margin farther.
# A panel belongs to one page when it overhangs the fold by less than these shares of its own width and the spread's.
OVERHANG, SPREAD_OVERHANG = 0.25, 0.05

STRIP_PANELS = 4
SAME_SIZE = 0.08  # The panels of a strip are ruled alike, so they differ by the annotation's error alone.
HAIRLINE = 0.01  # Gaps below this share of a panel's width cannot be told apart.
# The gap between columns over the gap between rows, from which columns of equal panels are strips. Story manga leads
# the eye along a row by making it a half or less. Western comics have even grids, which are read by rows.
WIDER_GAP = 1.25
STRIP_GAP = {"rtl": 0.65, "ltr": WIDER_GAP}
LOOSE_STRIP_GAP = 2.0  # Three equal panels, or four unequal ones, are common in a grid, so it takes a far wider gap.

# How much a step down a panel delays a text, against a step across it. Manga is lettered in columns, and so is read
# across first; Western comics are lettered in lines, and so are read down first.
TEXT_DESCENT = {"rtl": 0.8, "ltr": 2.0}


class Order(NamedTuple):
    indices: list[int]
    """Indices into the boxes, in reading order."""
    sure: bool
    """False when the layout leaves doubt."""


class _Panel(NamedTuple):
    box: Box
    """Mirrored if need be, so that reading always starts at the top left."""
    number: int


_Group = list[_Panel]
_Step = tuple[list[_Group], bool]  # The parts of a group in reading order, and whether that order is sure.


def order_panels(boxes: Sequence[Box], direction: Direction = "rtl", gutter: int | None = None) -> Order:
    """Put panels in reading order. The order of the input does not matter.

    Args:
        boxes: The panels, at any scale.
        direction: Which way the page is read.
        gutter: The x of the fold, when the boxes are those of a whole spread.
    """
    fold = -gutter if gutter is not None and direction == "rtl" else gutter
    pending = [_facing(boxes, direction)]
    indices, sure = [], True
    while pending:
        group = pending.pop()
        if len(group) <= 1:
            indices += [panel.number for panel in group]
            continue
        parts, clear = _at_fold(group, fold) or _at_gutters(group, direction) or (_untangle(group), False)
        pending += reversed(parts)
        sure &= clear
    return Order(indices, sure)


def order_texts(boxes: Sequence[Box], direction: Direction = "rtl") -> list[int]:
    """Put the texts of one panel in reading order: by where each begins, from the panel's first corner onwards."""
    texts = sorted(_facing(boxes, direction), key=lambda text: text.box[X] + TEXT_DESCENT[direction] * text.box[Y])
    return [text.number for text in texts]


def _facing(boxes: Sequence[Box], direction: Direction) -> _Group:
    """The boxes as a left-to-right reader meets them, sorted so that later ties do not depend on the input's order."""
    turned = [(-x1, y0, -x0, y1) if direction == "rtl" else (x0, y0, x1, y1) for x0, y0, x1, y1 in boxes]
    return sorted(_Panel(box, number) for number, box in enumerate(turned))


def _size(box: Box, axis: int) -> int:
    return max(box[axis + 2] - box[axis], 1)


def _reach(first: Box, second: Box, axis: int) -> float:
    """How far `first` reaches past the start of `second`, as a share of the smaller. Negative across a gap."""
    return (first[axis + 2] - second[axis]) / min(_size(first, axis), _size(second, axis))


def _overlap(a: Box, b: Box, axis: int) -> float:
    return min(_reach(a, b, axis), _reach(b, a, axis))


def _cuts(group: _Group, axis: int) -> tuple[_Group, list[float]]:
    """The group sorted along an axis, and how deep into the boxes a cut after each panel would go."""
    panels = sorted(group, key=lambda panel: (panel.box[axis] + panel.box[axis + 2], panel))
    boxes = [panel.box for panel in panels]

    def ends_last(a: Box, b: Box) -> Box:
        return a if a[axis + 2] > b[axis + 2] else b

    def starts_first(a: Box, b: Box) -> Box:
        return a if a[axis] < b[axis] else b

    before, after = accumulate(boxes[:-1], ends_last), list(accumulate(boxes[:0:-1], starts_first))
    return panels, [_reach(a, b, axis) for a, b in zip(before, reversed(after), strict=True)]


def _split(group: _Group, axis: int, depth: float = STRAIGHT) -> list[_Group]:
    """The rows (Y) or columns (X) that are left by every cut no deeper than `depth`."""
    panels, depths = _cuts(group, axis)
    ends = [0, *(end for end, cut in enumerate(depths, 1) if cut <= depth), len(panels)]
    return [panels[start:end] for start, end in pairwise(ends)]


def _runs(parts: list[_Group], belong_together: Callable[[_Group], bool]) -> list[list[_Group]]:
    """Gather neighbouring parts for as long as their panels belong together."""
    runs = [[parts[0]]]
    for part in parts[1:]:
        if belong_together(_joined([*runs[-1], part])):
            runs[-1].append(part)
        else:
            runs.append([part])
    return runs


def _joined(parts: list[_Group]) -> _Group:
    return [panel for part in parts for panel in part]


def _at_fold(group: _Group, fold: int | None) -> _Step | None:
    """Cut a spread into the bands that spanning panels leave, and such a band into its two pages."""
    if fold is None:
        return None
    most = SPREAD_OVERHANG * _size(union(box for box, _ in group), X)

    def keep_to_their_pages(panels: _Group) -> bool:
        return all(min(fold - box[0], box[2] - fold) <= min(most, OVERHANG * _size(box, X)) for box, _ in panels)

    if keep_to_their_pages(group):
        first = [panel for panel in group if panel.box[0] + panel.box[2] < 2 * fold]
        parts = [first, [panel for panel in group if panel not in first]]
    else:
        parts = [_joined(run) for run in _runs(_split(group, Y, SLANTED), keep_to_their_pages)]
    return (parts, True) if len(parts) > 1 and all(parts) else None


def _at_gutters(group: _Group, direction: Direction) -> _Step | None:
    """Cut along the straight gutters between rows, or failing those along the best gutter that there is."""
    rows = _split(group, Y)
    if len(rows) > 1:
        steps = [_grid(run, direction) for run in _runs(rows, lambda panels: len(_split(panels, X)) > 1)]
        return [part for parts, _ in steps for part in parts], all(sure for _, sure in steps)

    down, across = min(_cuts(group, Y)[1]), min(_cuts(group, X)[1])
    rows, columns = _split(group, Y, down), _split(group, X, max(across, STRAIGHT))
    rows_slant = down <= STEEP and _slants(rows, Y)
    # Western pages are read by rows also where these are staggered.
    if (down <= SLANTED and (rows_slant or direction == "ltr")) or (down <= across and (down <= SLANTED or rows_slant)):
        return rows, (down <= SLANTED and (rows_slant or down <= across)) or across > STEEP
    if across <= SLANTED or (across <= STEEP and _slants(columns, X)):
        # Columns whose rows line up are one block, such as a grid beside a tall panel.
        blocks = _runs(columns, lambda panels: len(_split(panels, Y)) > 1)
        return [_joined(block) for block in blocks], down > (SLANTED if across <= SLANTED else STEEP)
    return None


def _slants(parts: list[_Group], axis: int) -> bool:
    """Whether the gutter after the first part slants. One that steps instead never makes facing boxes overlap."""
    return any(_overlap(a, b, 1 - axis) > SLANTED and _reach(a, b, axis) > 0 for a, _ in parts[0] for b, _ in parts[1])


def _grid(rows: list[_Group], direction: Direction) -> _Step:
    """Panels with gutters both ways are read by rows, unless a column is a strip."""
    if len(rows) == 1:
        return rows, True
    columns = _split(_joined(rows), X)
    stacks = [[row[0].box for row in _split(column, Y) if len(row) == 1] for column in columns]
    equal, tallest = max(map(_equal_panels, stacks), key=len), max(stacks, key=len)
    if len(equal) < STRIP_PANELS - 1 and len(tallest) < STRIP_PANELS:
        return rows, True
    strip = equal if len(equal) >= STRIP_PANELS - 1 else tallest
    hairline = HAIRLINE * _size(strip[0], X)
    row_gap = median(lower[1] - upper[3] for upper, lower in pairwise(strip))
    column_gap = max(_column_gap(first, second) for first, second in pairwise(columns))
    ratio = max(column_gap, hairline) / max(row_gap, hairline)
    if len(equal) < STRIP_PANELS:
        return (columns, False) if ratio >= LOOSE_STRIP_GAP else (rows, ratio < WIDER_GAP)
    return (columns, ratio >= 1) if ratio >= STRIP_GAP[direction] else (rows, False)


def _equal_panels(boxes: list[Box]) -> list[Box]:
    """The most panels of one size in a column, from the top down. That leaves out a strip's title box."""

    def like(model: Box) -> list[Box]:
        return [box for box in boxes if all(abs(_size(box, a) / _size(model, a) - 1) <= SAME_SIZE for a in (X, Y))]

    return max(map(like, boxes), key=len, default=[])


def _column_gap(first: _Group, second: _Group) -> float:
    return median(box[0] for box, _ in second) - median(box[2] for box, _ in first)


def _untangle(group: _Group) -> list[_Group]:
    """Take one step where no gutter runs through: move a panel out from under its insets, or pick the first panel."""
    host = max(group, key=lambda panel: (area(panel.box), panel))
    others = [panel for panel in group if panel is not host]
    insets = [box for box, _ in others if share_inside(box, host.box) >= INSET]
    if insets and (rest := _after_leading_inset(host.box, insets)):
        return [[*others, _Panel(rest, host.number)]]
    group = sorted(group, key=lambda panel: (panel.box[Y], panel))
    free = (panel for panel in group if not any(_precedes(box, panel.box) for box, _ in group))
    first = next(free, group[0])
    return [[first], [panel for panel in group if panel is not first]]


def _after_leading_inset(host: Box, insets: list[Box]) -> Box | None:
    """What is left of `host` beside or below an inset in its first corner, which is read before it."""
    left, top, right, bottom = host
    slack_x, slack_y = CORNER * _size(host, X), CORNER * _size(host, Y)
    for inset in sorted(insets):
        if inset[0] - left <= slack_x and inset[1] - top <= slack_y:
            if right - inset[2] > slack_x:
                return inset[2], top, right, bottom
            if bottom - inset[3] > slack_y:
                return left, inset[3], right, bottom
    return None


def _precedes(a: Box, b: Box) -> bool:
    """Whether `a` has to be read before `b`: it is straight above it, straight before it, or its host."""
    if max(share_inside(a, b), share_inside(b, a)) >= INSET:
        return area(a) > area(b)
    across, down = _overlap(a, b, X), _overlap(a, b, Y)
    axis = Y if down <= across else X
    return max(across, down) > STRAIGHT and a[axis] + a[axis + 2] < b[axis] + b[axis + 2]

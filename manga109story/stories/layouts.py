"""Layouts, whose boxes are fractions of the page: checking a user's, and choosing one for users who give none."""

from collections.abc import Iterable, Sequence
from itertools import permutations
from random import Random

from PIL import Image

from manga109story.errors import UsageError
from manga109story.geometry import Box, clip, share_inside
from manga109story.schema import Page

Fractions = tuple[float, float, float, float]
Layout = Sequence[Fractions]

WHOLE_PAGE: Fractions = (0, 0, 1, 1)
THINNEST = 0.03  # Of the page: about one token at full size.
MOST_COVERED = 0.5  # The boxes of slanted panels overlap a little. With more than this, one panel hides another.
FINE_PAGE = (1000, 1000)
KEPT_FOR_EACH_COUNT = 64
MARGIN = 0.025  # Half a gutter of the fallback grid.


def to_fractions(box: Box, size: tuple[int, int]) -> Fractions:
    (left, top, right, bottom), (width, height) = clip(box, (0, 0, *size)), size
    return left / width, top / height, right / width, bottom / height


def to_box(fractions: Fractions, size: tuple[int, int]) -> Box:
    """The nearest box of whole pixels, at least one each way."""
    width, height = size
    left, top = min(round(fractions[0] * width), width - 1), min(round(fractions[1] * height), height - 1)
    return left, top, max(round(fractions[2] * width), left + 1), max(round(fractions[3] * height), top + 1)


def layout_of(page: Page) -> list[Fractions]:
    return [to_fractions(panel.box, (page.width, page.height)) for panel in page.panels]


def own_part(layout: Layout, index: int, size: tuple[int, int]) -> Image.Image:
    """A mask of what lies in one box and in no other."""
    mask = Image.new("1", size)
    mask.paste(255, to_box(layout[index], size))
    for other in (*layout[:index], *layout[index + 1 :]):
        mask.paste(0, to_box(other, size))
    return mask


def on_white(page: Image.Image, box: Box) -> Image.Image:
    """One panel alone on a white page."""
    canvas = Image.new("RGB", page.size, "white")
    canvas.paste(page.crop(box), box)
    return canvas


def fault(layout: Layout, most_covered: float = MOST_COVERED) -> str | None:
    """Why a layout cannot be drawn, if it cannot."""
    for number, box in enumerate(layout, 1):
        name = f"box {number}, [{', '.join(f'{edge:.4g}' for edge in box)}],"
        if len(box) != 4 or not all(0 <= edge <= 1 for edge in box):
            return f"{name} is not four fractions of the page, from 0 to 1"
        if min(box[2] - box[0], box[3] - box[1]) < THINNEST:
            return f"{name} is inside out or thinner than {THINNEST} of the page"
    for (number, box), (other, cover) in permutations(enumerate(layout, 1), 2):
        if share_inside(to_box(box, FINE_PAGE), to_box(cover, FINE_PAGE)) > most_covered:
            return f"box {number} lies mostly inside box {other}"
    return None


def check(layout: Layout, panels: int, name: object = "The layout") -> None:
    cause = f"it has {len(layout)} box(es) for {panels} script(s)" if len(layout) != panels else fault(layout)
    if cause:
        raise UsageError(f"{name} cannot work: {cause}. Give one [xmin, ymin, xmax, ymax] for each panel.")


def collect(layouts: Iterable[Layout]) -> list[list[Fractions]]:
    by_count: dict[int, list[list[Fractions]]] = {}
    for layout in layouts:
        by_count.setdefault(len(layout), []).append(list(layout))
    return [layout for same in by_count.values() for layout in same[:KEPT_FOR_EACH_COUNT]]


def choose(layouts: Sequence[Layout], panels: int, seed: int) -> Layout:
    """A training page's layout in which no boxes overlap, or rows of two if there is none with this many panels."""
    if fitting := [layout for layout in layouts if len(layout) == panels and not fault(layout, most_covered=0)]:
        return Random(seed).choice(fitting)
    rows = [[(0.0, 1.0)]] * (panels % 2) + [[(0.5, 1.0), (0.0, 0.5)]] * (panels // 2)
    return [
        (left + MARGIN, number / len(rows) + MARGIN, right - MARGIN, (number + 1) / len(rows) - MARGIN)
        for number, row in enumerate(rows)
        for left, right in row
    ]

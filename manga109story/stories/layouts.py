"""Layouts, whose boxes are fractions of the page: checking a user's, and choosing one for users who give none."""

from collections.abc import Iterable, Sequence
from itertools import permutations
from pathlib import Path
from random import Random

from PIL import Image

from manga109story.errors import UsageError
from manga109story.geometry import Box, clip, share_inside
from manga109story.schema import Page
from manga109story.shard_format import read_manifest
from manga109story.shard_format.index import Outline

Fractions = tuple[float, float, float, float]
Layout = Sequence[Fractions]

WHOLE_PAGE: Fractions = (0, 0, 1, 1)
THINNEST = 0.03  # Of the page: about one token at full size.
MOST_COVERED = 0.5  # The boxes of slanted panels overlap a little. With more than this, one panel hides another.
FINE_PAGE = (1000, 1000)
KEPT_FOR_EACH_COUNT = 64
MARGINS = (0.045, 0.035)  # At a page's sides, and at its top and bottom.
GUTTERS = (0.016, 0.022)  # Between panels and between rows. The wider one leads the eye along a row.
# A layout is a grid, row by row, and each cell holds the number of its panel. No two gutters cross.
BUILT_IN = """
    1
    1/2  1/1/2/2/2  1/1/1/2/2
    22111/33333  11111/33222  1/1/2/3/3  222111/222111/333333/333333/333333
    11111/33222/44444  22111/44433  22211/33311/44444  22111/33333/44444
    22111/33333/55544  11111/33222/55544  22211/33311/55444  22111/44433/55555
    22111/44433/66555  111111/443322/666555  22211/33311/55444/66666
    222111/554433/777666  11111/33222/55544/77666  22111/33333/55544/77666
    22111/44433/66555/88877  332211/555444/887766
"""


class RealLayout(list[Fractions]):
    """A real page's layout. Its inset or thin panels are meant, where in a typed one they are likely mistakes."""


def to_fractions(box: Box, size: tuple[int, int]) -> Fractions:
    (left, top, right, bottom), (width, height) = clip(box, (0, 0, *size)), size
    return left / width, top / height, right / width, bottom / height


def to_box(fractions: Fractions, size: tuple[int, int]) -> Box:
    """The nearest box of whole pixels, at least one each way."""
    width, height = size
    left, top = min(round(fractions[0] * width), width - 1), min(round(fractions[1] * height), height - 1)
    return left, top, max(round(fractions[2] * width), left + 1), max(round(fractions[3] * height), top + 1)


def layout_of(page: Page | Outline) -> list[Fractions]:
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
    cause = None if isinstance(layout, RealLayout) else fault(layout)
    if len(layout) != panels:
        cause = f"it has {len(layout)} box(es) for {panels} script(s)"
    if cause:
        raise UsageError(f"{name} cannot work: {cause}. Give one [xmin, ymin, xmax, ymax] for each panel.")


def collect(layouts: Iterable[Layout]) -> list[list[Fractions]]:
    by_count: dict[int, list[list[Fractions]]] = {}
    for layout in layouts:
        by_count.setdefault(len(layout), []).append(list(layout))
    return [layout for same in by_count.values() for layout in same[:KEPT_FOR_EACH_COUNT]]


def choose(layouts: Sequence[Layout], panels: int, seed: int) -> Layout:
    """One of these layouts in which no boxes overlap, or a built-in one if none has this many panels."""
    fitting = [layout for layout in layouts if len(layout) == panels and not fault(layout, most_covered=0)]
    return Random(seed).choice(fitting or [layout for layout in built_in() if len(layout) == panels])


def built_in() -> list[Layout]:
    """Layouts of 1 to 8 panels that read from right to left."""
    return [_boxes(grid.split("/")) for grid in BUILT_IN.split()]


def _boxes(rows: Sequence[str]) -> Layout:
    def span(cells: Sequence[int], count: int, axis: int) -> tuple[float, float]:
        pitch = (1 - 2 * MARGINS[axis] + GUTTERS[axis]) / count
        return MARGINS[axis] + min(cells) * pitch, MARGINS[axis] + (max(cells) + 1) * pitch - GUTTERS[axis]

    layout = []
    for number in sorted(set("".join(rows))):
        cells = [(x, y) for y, row in enumerate(rows) for x, cell in enumerate(row) if cell == number]
        columns, lines = zip(*cells, strict=True)
        (left, right), (top, bottom) = span(columns, len(rows[0]), 0), span(lines, len(rows), 1)
        layout.append((left, top, right, bottom))
    return layout


def from_shards(shards: Path | str) -> list[Layout]:
    """The layouts of the training pages, read from the tars' indexes."""
    from manga109story.shard_format.stream import Order

    return [layout_of(page) for page in Order(shards, read_manifest(shards), "train", seed=0).outlines()]

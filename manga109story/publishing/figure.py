"""The figure of a dataset's statistics: three histograms above the commonest layouts."""

import math
from collections import Counter
from collections.abc import Iterator
from html import escape
from typing import TYPE_CHECKING, NamedTuple

from manga109story.geometry import area
from manga109story.publishing.tally import (
    CHARACTERS,
    LAYOUTS_SHOWN,
    PANELS,
    WORDS,
    Tally,
    commonest_layouts,
    mean,
    quantile,
)

if TYPE_CHECKING:
    from PIL import Image

SIGNATURE = "manga109story stats"  # Marks the figures that `stats` may replace.
WIDTH, HEIGHT, MARGIN = 960, 480, 16
PLOT_TOP, PLOT_BOTTOM, AXIS_ROOM = 44, 204, 40
LAYOUTS_TOP, LAYOUT_HEIGHT = 290, 140
MOST_BARS, DIGIT_ROOM, LONGEST_NAME = 25, 9, 15
PNG_SCALE = 3  # About 400 dpi across a paper's page.
INK, GRID, BAR, PALE, PAPER = "#222222", "#dddddd", "#3b6ea5", "#c9d9ec", "#ffffff"
PILLOW_ANCHORS = {"start": "ls", "middle": "ms", "end": "rs"}


class Rectangle(NamedTuple):
    box: tuple[float, float, float, float]
    fill: str
    line: str | None = None


class Label(NamedTuple):
    x: float
    baseline: float
    text: str
    anchor: str = "middle"
    size: int = 13


Shape = Rectangle | Label


def svg(tally: Tally) -> str:
    size = f'width="{WIDTH}" height="{HEIGHT}" viewBox="0 0 {WIDTH} {HEIGHT}"'
    start = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="Helvetica, Arial, sans-serif" fill="{INK}">'
    return "\n".join([start, f"<desc>{SIGNATURE}</desc>", *map(_element, _shapes(tally)), "</svg>\n"])


def _element(shape: Shape) -> str:
    if isinstance(shape, Label):
        place = f'x="{shape.x:.1f}" y="{shape.baseline:.1f}"'
        return f'<text {place} text-anchor="{shape.anchor}" font-size="{shape.size}">{escape(shape.text)}</text>'
    left, top, right, bottom = shape.box
    place = f'x="{left:.1f}" y="{top:.1f}" width="{right - left:.1f}" height="{bottom - top:.1f}"'
    return f'<rect {place} fill="{shape.fill}" stroke="{shape.line or "none"}"/>'


def picture(tally: Tally) -> "Image.Image":
    from PIL import Image, ImageDraw, ImageFont

    image = Image.new("RGB", (WIDTH * PNG_SCALE, HEIGHT * PNG_SCALE))
    draw = ImageDraw.Draw(image)
    for shape in _shapes(tally):
        if isinstance(shape, Label):
            font = ImageFont.load_default(shape.size * PNG_SCALE)
            draw.text(
                (shape.x * PNG_SCALE, shape.baseline * PNG_SCALE), shape.text, INK, font, PILLOW_ANCHORS[shape.anchor]
            )
        else:
            draw.rectangle([edge * PNG_SCALE for edge in shape.box], shape.fill, shape.line, PNG_SCALE)
    return image


def _shapes(tally: Tally) -> Iterator[Shape]:
    yield Rectangle((0, 0, WIDTH, HEIGHT), PAPER)
    shown = [name for name in (PANELS, WORDS, CHARACTERS) if tally.measures[name]]
    room = (WIDTH - MARGIN) / len(shown)
    for place, name in enumerate(shown):
        yield from _histogram(name, tally.measures[name], MARGIN + place * room, (place + 1) * room - MARGIN / 2)
    yield Label(MARGIN, LAYOUTS_TOP - 18, "Commonest layouts, by the panels in each tier", "start", 16)
    room = (WIDTH - MARGIN) / LAYOUTS_SHOWN
    for place, (name, _) in enumerate(commonest_layouts(tally)):
        yield from _layout(tally, name, MARGIN + place * room, room - MARGIN)


def _histogram(name: str, values: Counter[int], left: float, right: float) -> Iterator[Shape]:
    """The last bar takes the rare long tail, which would otherwise flatten the rest."""
    yield Label(left, PLOT_TOP - 18, f"{name.capitalize()} (mean {mean(values):.1f})", "start", 16)
    step = _round_step((quantile(values, 0.99) + 1) / MOST_BARS)
    last = quantile(values, 0.99) // step + 1
    shares = [0.0] * (min(last, max(values) // step) + 1)
    for value, count in values.items():
        shares[min(value // step, last)] += 100 * count / values.total()
    rise = _round_step(max(shares) / 4)
    top = rise * math.ceil(max(shares) / rise)
    left, unit = left + AXIS_ROOM, (PLOT_BOTTOM - PLOT_TOP) / top
    for percent in range(0, top + 1, rise):
        y = PLOT_BOTTOM - percent * unit
        yield Rectangle((left, y, right, y + 0.8), GRID if percent else INK)
        yield Label(left - 6, y + 4, f"{percent}%", "end")
    width = (right - left) / len(shares)
    every = _round_step(DIGIT_ROOM * (len(str(last * step)) + 1) / width)
    for place, share in enumerate(shares):
        x = left + place * width
        if share:
            yield Rectangle((x + 0.08 * width, PLOT_BOTTOM - share * unit, x + 0.92 * width, PLOT_BOTTOM), BAR)
        # A bar of one value is labelled in its middle, and a bar of a range at its start.
        at = x + width / 2 if step == 1 else x
        if place == last:
            yield Label(at, PLOT_BOTTOM + 18, f"{place * step}+")
        elif place % every == 0 and (last >= len(shares) or last - place >= every):
            yield Label(at, PLOT_BOTTOM + 18, str(place * step))


def _round_step(least: float) -> int:
    """The first of 1, 2, 5, 10, 20 and so on that is at least this."""
    power = 10 ** math.floor(math.log10(max(least, 1)))
    return next(digit * power for digit in (1, 2, 5, 10) if digit * power >= least)


def _layout(tally: Tally, name: str, left: float, room: float) -> Iterator[Shape]:
    (width, height), panels = tally.examples[name]
    zoom = min(room / width, LAYOUT_HEIGHT / height)
    x, y = left + (room - width * zoom) / 2, LAYOUTS_TOP + (LAYOUT_HEIGHT - height * zoom) / 2
    yield Rectangle((x, y, x + width * zoom, y + height * zoom), PAPER, GRID)
    for a, b, c, d in sorted(panels, key=area, reverse=True):  # An inset stays in sight.
        yield Rectangle((x + a * zoom, y + b * zoom, x + c * zoom, y + d * zoom), PALE, BAR)
    short = name if len(name) <= LONGEST_NAME else f"{name.count('-') + 1} tiers"
    yield Label(left + room / 2, LAYOUTS_TOP + LAYOUT_HEIGHT + 19, short, size=14)
    yield Label(left + room / 2, LAYOUTS_TOP + LAYOUT_HEIGHT + 36, f"{tally.layouts[name] / tally.layouts.total():.1%}")

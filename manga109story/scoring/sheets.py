"""Pictures of many pages side by side."""

from collections.abc import Sequence

from PIL import Image, ImageDraw, ImageFont
from pylopdf_fonts_jp import sans_path

MOST_PAIRS, PAIRS_IN_A_ROW = 24, 4
CELL_WIDTH, CELL_HEIGHT, GAP, SEAM = 192, 256, 20, 2
GROUND = "lightsteelblue"


def contact_sheet(ids: Sequence[str], made: Sequence[Image.Image], real: Sequence[Image.Image]) -> Image.Image:
    """The first drawn pages, each to the left of the real one."""
    pairs = [(f"{name}: drawn, real", pair) for name, *pair in zip(ids[:MOST_PAIRS], made, real, strict=False)]
    return sheet(pairs, PAIRS_IN_A_ROW)


def sheet(strips: Sequence[tuple[str, Sequence[Image.Image]]], columns: int) -> Image.Image:
    """Each strip is a label and the pages under it. All have as many pages."""
    width, height = len(strips[0][1]) * (CELL_WIDTH + SEAM) + GAP, CELL_HEIGHT + GAP
    picture = Image.new("RGB", (columns * width, -(-len(strips) // columns) * height), GROUND)
    font = ImageFont.truetype(sans_path(), 13)
    for number, (label, pages) in enumerate(strips):
        x, y = number % columns * width, number // columns * height
        ImageDraw.Draw(picture).text((x + 4, y), " ".join(label.split()), "black", font)
        for column, page in enumerate(pages):
            picture.paste(page.resize((CELL_WIDTH, CELL_HEIGHT)), (x + column * (CELL_WIDTH + SEAM), y + GAP))
    return picture

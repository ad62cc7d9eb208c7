"""A picture of one character's clearest faces and bodies, for a model to describe."""

import io
import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from PIL import Image, ImageOps

from manga109story.geometry import Box, area, centre, clip, share_inside
from manga109story.schema import Page
from manga109story.workspace.cast import Who
from manga109story.workspace.folder import Workspace

COLUMNS = 3
WIDTH, FACE_HEIGHT, BODY_HEIGHT, GAP = 256, 256, 384, 12
AROUND_FACE = 1.7  # A face box leaves out the hair.
ENOUGH = 150  # Pixels a side. A larger face is no clearer, and is often cut off by its panel.
FULL_FIGURE = 4  # Face heights from which a body shows the clothes.
WORST = 0.1  # Of the best crop's clarity. Below it a crop shows a sleeve or a bubble.
QUALITY = 90


class Crop(NamedTuple):
    page: str
    image: str
    box: Box
    is_face: bool
    clarity: float


def clearest(pages: Iterable[Page]) -> dict[Who, list[Crop]]:
    """For each character who is drawn, the best few faces and bodies, from different pages where there are enough."""
    found: dict[Who, list[Crop]] = {}
    for page in pages:
        for who, crop in _crops(page):
            found.setdefault(who, []).append(crop)
    return {who: [*_best(crops, is_face=True), *_best(crops, is_face=False)] for who, crops in found.items()}


def size(crops: list[Crop]) -> tuple[int, int]:
    rows = _rows(crops)
    return max(len(row) for row, _ in rows) * (WIDTH + GAP) + GAP, sum(height + GAP for _, height in rows) + GAP


def jpeg(workspace: Workspace, crops: list[Crop]) -> bytes:
    """Faces above and bodies below, on grey."""
    sheet, top = Image.new("RGB", size(crops), "gray"), GAP
    for row, height in _rows(crops):
        for column, crop in enumerate(row):
            with Image.open(io.BytesIO(workspace.read(crop.image))) as page:
                cell = ImageOps.pad(page.crop(crop.box).convert("RGB"), (WIDTH, height), color="gray")
            sheet.paste(cell, (GAP + column * (WIDTH + GAP), top))
        top += height + GAP
    sheet.save(content := io.BytesIO(), "JPEG", quality=QUALITY)
    return content.getvalue()


def _rows(crops: list[Crop]) -> list[tuple[list[Crop], int]]:
    faces, bodies = [crop for crop in crops if crop.is_face], [crop for crop in crops if not crop.is_face]
    return [(row, height) for row, height in ((faces, FACE_HEIGHT), (bodies, BODY_HEIGHT)) if row]


def _best(crops: list[Crop], is_face: bool) -> list[Crop]:
    left, chosen = [crop for crop in crops if crop.is_face == is_face], list[Crop]()
    best = max((crop.clarity for crop in left), default=0)
    left = [crop for crop in left if crop.clarity >= best * WORST]
    while left and len(chosen) < COLUMNS:
        used = {crop.page for crop in chosen}
        chosen.append(max(left, key=lambda crop: crop.clarity * (0.5 if crop.page in used else 1)))
        left.remove(chosen[-1])
    return chosen


def _crops(page: Page) -> Iterator[tuple[Who, Crop]]:
    for panel in page.panels:
        figures = panel.characters or []
        for figure in figures:
            others = [each for each in figures if each is not figure]
            covers = [*(text.box for text in panel.texts or []), *(each.bounds for each in others)]
            for wanted, is_face in ((figure.face and _with_hair(figure.face), True), (figure.box, False)):
                # Within the panel, so that the next one's figures stay out.
                if not wanted or not (box := _within(wanted, panel.box)):
                    continue
                clarity = min(math.sqrt(area(box)) / (ENOUGH * AROUND_FACE), 1) * area(box) / area(wanted)
                clarity *= math.prod(1 - share_inside(box, cover) * 0.9 for cover in covers)
                clarity *= math.prod(1 - share_inside(each.face, box) * 0.8 for each in others if each.face)
                if not is_face:
                    clarity *= _shows_clothes(box, figure.face)
                yield (figure.id, figure.name), Crop(page.id, page.image, box, is_face, clarity)


def _with_hair(face: Box) -> Box:
    (x, y), half = centre(face), max(face[2] - face[0], face[3] - face[1]) * AROUND_FACE / 2
    y -= half / 6
    return round(x - half), round(y - half), round(x + half), round(y + half)


def _within(box: Box, panel: Box) -> Box | None:
    """The part of a box in a panel, unless that is a sliver."""
    left, top, right, bottom = clip(box, panel)
    width, height = right - left, bottom - top
    return (left, top, right, bottom) if min(width, height) > max(0, width / 20, height / 20) else None


def _shows_clothes(body: Box, face: Box | None) -> float:
    """From 0 to 1. A body without a face is often a back or a hand."""
    return min((body[3] - body[1]) / max(face[3] - face[1], 1) / FULL_FIGURE, 1) ** 2 if face else 0.2

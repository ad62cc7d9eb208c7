"""Pictures of a row: its numbered panels, their order, who says what, and the bubble mask."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle, pairwise
from pathlib import Path
from string import ascii_uppercase
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageDraw, ImageFont

from manga109story.annotate import panel_numbers
from manga109story.errors import UsageError
from manga109story.geometry import Box, centre, distance
from manga109story.publishing.loader import survey
from manga109story.schema import Page
from manga109story.storage import files, outputs
from manga109story.workspace import caption_sets, rows
from manga109story.workspace.folder import Workspace, WorkspaceOption

Point = tuple[float, float]

SOFTWARE = "manga109story"  # Marks the pictures that `show` may replace.
PANEL_COLOUR, MASK_COLOUR, UNSPOKEN_COLOUR = panel_numbers.COLOUR, "#00c2d1", "#666666"
CHARACTER_COLOURS = ("#7a28cb", "#e36414", "#00695c", "#1a237e", "#6d4c41", "#827717")
MASK_OPACITY = 90  # Of 255: the lettering stays legible under it.


@dataclass(frozen=True)
class Shown:
    out: Path
    row: Page

    def __str__(self) -> str:
        captions = [f"  {number}. {panel.caption or '(no caption)'}" for number, panel in enumerate(self.row.panels, 1)]
        labels = _labels([panel.model_dump() for panel in self.row.panels])
        key = [f"{label} is {name}." for name, label in labels.items() if label != name]
        return "\n".join(
            [f"{self.row.id}, captioned by {self.row.captioner}", *captions, *key, f"Drew it in {self.out}."]
        )


def show(
    page_id: str | None = None,
    /,
    out: Path | str | None = None,
    captions: str | None = None,
    workspace: WorkspaceOption = None,
) -> Shown:
    """Draw a row's panels, order, speakers and mask, and print its captions.

    Args:
        page_id: The row's `id`. Without it, the first row that has panels.
        out: The picture to write, if not row.png in the workspace, where neither git nor a build picks it up.
        captions: The caption set, if not the default one.
    """
    space = Workspace.open(workspace)
    out = outputs.claim(out or space.root / "row.png", _is_signed, "a picture that `show` drew", UsageError)
    kind = Image.registered_extensions().get(out.suffix.lower())
    if kind not in ("PNG", "JPEG", "WEBP"):
        raise UsageError(f"Cannot write a picture to {out}. End --out with .png, .jpg or .webp.")
    name = captions or survey(space).default
    caption_sets.check_exists(space, name)
    row = _find(space, name, page_id)
    with Image.open(space.root / row.image) as image, Image.open(space.root / row.bubble_mask) as mask:
        picture = draw_row(row.model_dump() | {"image": image, "bubble_mask": mask})
    signature = Image.Exif()
    signature[ExifTags.Base.Software] = SOFTWARE
    with files.atomic(out) as partial:
        picture.save(partial, kind, exif=signature)
    return Shown(out, row)


def _is_signed(path: Path) -> bool:
    with Image.open(path) as image:
        return image.getexif().get(ExifTags.Base.Software) == SOFTWARE


def _find(workspace: Workspace, name: str, page_id: str | None) -> Page:
    # An id starts with its book's slug, so that book is tried first.
    books = sorted(workspace.books(), key=lambda book: not (page_id or "").startswith(files.slug(book.title)))
    for book in books:
        for row in rows.rows(workspace, book, name):
            if row.id == page_id or (page_id is None and row.panels):
                return row
    wanted = f"the id {page_id!r}" if page_id else "panels"
    raise UsageError(f"The caption set {name!r} has no row with {wanted}. `manga109story review` lists the pages.")


def draw_row(row: Mapping[str, Any]) -> Image.Image:
    """Draw a row, as `load_dataset` gives it.

    Panels are numbered and joined in reading order, and bubbles are tinted. Each character has a colour, which its
    box shares with the texts that it speaks and with the lines between them.
    """
    picture = row["image"].convert("RGB")
    picture.paste(MASK_COLOUR, mask=row["bubble_mask"].convert("L").point(lambda value: MASK_OPACITY * (value > 0)))
    draw, radius = ImageDraw.Draw(picture), panel_numbers.radius(*picture.size)
    width = max(1, radius // 8)
    panels = row["panels"]
    boxes = [panel["box"] for panel in panels]
    for box in boxes:
        draw.rectangle(box, outline=PANEL_COLOUR, width=width + 1)
    squares = panel_numbers.places(boxes, [bubble["box"] for bubble in row["bubbles"]], radius)
    for start, end in pairwise(map(centre, squares)):
        _dotted(draw, start, end, width)
    colours = dict(zip(_names(panels), cycle(CHARACTER_COLOURS)))
    for panel in panels:
        _speech(draw, panel, panels, colours, width)
    labels, font = _labels(panels), ImageFont.load_default(radius * 0.8)
    for character in _characters(panels):
        box, name = _box(character), character["name"]
        label = character.get("english") or labels[name]
        draw.rectangle(box, outline=colours[name], width=width)
        corner = (box[0] + 2 * width, box[3] - width)
        left, top, right, _ = draw.textbbox(corner, label, font, anchor="ld")
        draw.rectangle((left - 2 * width, top - 2 * width, right + 2 * width, box[3]), colours[name])
        draw.text(corner, label, "white", font, anchor="ld")
    pixels = np.array(picture)
    panel_numbers.number_panels(pixels, squares)
    return Image.fromarray(pixels)


def _speech(
    draw: ImageDraw.ImageDraw, panel: Mapping[str, Any], panels: Sequence[Any], colours: dict[str, str], width: int
) -> None:
    """Box each text of a panel, and join it to its speakers: in this panel, or else the nearest on the page."""
    for text in panel["texts"] or []:
        speakers = text["speakers"] or []
        left, top, right, bottom = text["box"]
        around = (left - 2 * width, top - 2 * width, right + 2 * width, bottom + 2 * width)
        draw.rectangle(around, outline=colours[speakers[0]] if speakers else UNSPOKEN_COLOUR, width=width)
        for name in speakers:
            bodies = _bodies([panel], name) or _bodies(panels, name)
            if bodies:
                body = min(bodies, key=lambda box: distance(box, text["box"]))
                start = _nearest_point(around, centre(body))
                end = _nearest_point(body, start)
                draw.line([start, end], colours[name], width + 1)
                draw.circle(end, 2 * width, colours[name])


def _characters(panels: Sequence[Any]) -> list[Any]:
    return [character for panel in panels for character in panel["characters"] or []]


def _box(character: Mapping[str, Any]) -> Box:
    return character["box"] or character["face"]


def _bodies(panels: Sequence[Any], name: str) -> list[Box]:
    return [each["face"] or each["box"] for each in _characters(panels) if each["name"] == name]


def _names(panels: Sequence[Any]) -> list[str]:
    speakers = [name for panel in panels for text in panel["texts"] or [] for name in text["speakers"] or []]
    return list(dict.fromkeys([*(character["name"] for character in _characters(panels)), *speakers]))


def _labels(panels: Sequence[Any]) -> dict[str, str]:
    """What to write for each who is drawn. Pillow's font has no Japanese, so without `english` it is A, B, … Z, AA."""
    english = {character["name"]: character.get("english") for character in _characters(panels)}
    labels = {}
    for number, name in enumerate(english):
        letters = ascii_uppercase[number % 26] * (1 + number // 26)
        labels[name] = english[name] or (name if name.isascii() and name.isprintable() else letters)
    return labels


def _nearest_point(box: Box, to: Point) -> Point:
    return min(max(to[0], box[0]), box[2]), min(max(to[1], box[1]), box[3])


def _dotted(draw: ImageDraw.ImageDraw, start: Point, end: Point, width: int) -> None:
    dots = int(math.dist(start, end) / (5 * width))
    for step in range(dots):
        point = [a + (b - a) * step / dots for a, b in zip(start, end, strict=True)]
        draw.circle(point, width * 0.8, PANEL_COLOUR)

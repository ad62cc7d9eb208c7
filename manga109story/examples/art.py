"""Drawing one spread, with the boxes and texts of what was drawn."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random
from typing import NamedTuple

import numpy as np
from PIL import Image

from manga109story.examples import layouts
from manga109story.examples.cast import BODY, CAST, FACE, CastMember, Mood, draw_character
from manga109story.examples.layouts import Frame
from manga109story.examples.lettering import LINES, NARRATION, Shape, fit_bubble
from manga109story.examples.pen import INK, WHITE, Pen, bounds, oval
from manga109story.geometry import Box, centre

SKY, CLOUD, HILL, GROUND = 184, 200, 170, 156  # Greys, so that any strong colour on a page is a character.
BORDER, PADDING = 5, 12
SLOT_WIDTH, SLOT_HEIGHT = 150, 98  # The least room in which a bubble is legible.
PAIR_WIDTH = 620  # Two characters in a narrower panel would be too small to tell apart when shrunk.
PAIR_SHARE, SILENT_SHARE, NARRATION_SHARE = 0.25, 0.12, 0.08


class Style(NamedTuple):
    """How a spread is drawn. The defaults are those of the usual example books."""

    cast: Sequence[CastMember] = CAST
    light: int = 0
    """Added to the scenery's greys."""
    slant_share: float = 0.15
    """Of pages, with slanted gutters."""
    empty_share: float = 0
    """Of panels, with nobody in them."""


USUAL = Style()


class DrawnCharacter(NamedTuple):
    name: str
    body: Box
    face: Box


class DrawnText(NamedTuple):
    text: str
    box: Box
    bubble: Box
    speaker: DrawnCharacter | None
    """None for narration."""


class DrawnPanel(NamedTuple):
    box: Box
    characters: list[DrawnCharacter]
    texts: list[DrawnText]
    """In reading order."""


@dataclass(frozen=True)
class Spread:
    image: Image.Image
    panels: list[DrawnPanel]
    """In reading order: the right page first."""
    bubble_mask: np.ndarray
    """255 inside bubbles, up to the middle of their outline."""


def draw_spread(seed: int | str = 0, *, across_gutter: bool = False, style: Style = USUAL) -> Spread:
    """One seeded spread of two pages, or of one panel across the gutter with others under it."""
    rng = Random(seed)
    canvas = np.full((layouts.HEIGHT, layouts.WIDTH, 3), 255, np.uint8)
    mask = np.zeros(canvas.shape[:2], np.uint8)
    frames = layouts.across_gutter(rng) if across_gutter else layouts.two_pages(rng, style.slant_share)
    panels = [_panel(canvas, mask, frame, style, rng) for frame in frames]
    return Spread(Image.fromarray(canvas), panels, np.uint8(255) * (mask > 127))


def _panel(canvas: np.ndarray, mask: np.ndarray, frame: Frame, style: Style, rng: Random) -> DrawnPanel:
    _background(canvas, frame, style.light, rng)
    left, top, right, bottom = frame.inner(PADDING)
    areas = [(left, top, right, bottom)]
    if right - left >= PAIR_WIDTH and (right - left > layouts.WIDTH / 2 or rng.random() < PAIR_SHARE):
        middle = (left + right) // 2
        areas = [(middle + PADDING // 2, top, right, bottom), (left, top, middle - PADDING // 2, bottom)]
    if style.empty_share and rng.random() < style.empty_share:
        areas = []
    members = rng.sample(style.cast, len(areas))
    drawn = [_character(canvas, mask, *each, rng) for each in zip(areas, members, strict=True)]
    return DrawnPanel(
        bounds(np.array(frame), BORDER / 2), [who for who, _ in drawn], [text for _, text in drawn if text]
    )


def _background(canvas: np.ndarray, frame: Frame, light: int, rng: Random) -> None:
    sky, cloud, hill, ground = ((min(255, grey + light),) * 3 for grey in (SKY, CLOUD, HILL, GROUND))
    left, top, right, bottom = frame.inner(PADDING)
    width, height = right - left, bottom - top
    horizon, size = bottom - height * 0.2, min(width, height) * 0.2
    pen = Pen(canvas, width=BORDER)
    pen.fill(frame, sky)
    for _ in range(1 + width // 400):
        x, y = rng.uniform(left + size, right - size), top + size / 2 + height * rng.uniform(0, 0.3)
        pen.fill(oval(x, y, size, size * 0.25), cloud)
        pen.fill(oval(x - size * 0.15, y - size * 0.15, size * 0.5, size * 0.33), cloud)
        x = rng.uniform(left + 2 * size, right - 2 * size)
        pen.fill(oval(x, horizon, 2 * size, size * rng.uniform(0.6, 1.3), 180, 360), hill)
    pen.fill(frame.cut_across(horizon, gap=0)[1], ground)
    pen.line(frame, closed=True)


def _character(
    canvas: np.ndarray, mask: np.ndarray, area: Box, member: CastMember, rng: Random
) -> tuple[DrawnCharacter, DrawnText | None]:
    """Draw one character, and usually a bubble."""
    moods = list(LINES)
    mood, mirrored, chance = member.mood or rng.choice(moods), rng.random() < 0.5, rng.random()
    (left, top, size), slot = _arrange(area, mirrored) if chance >= SILENT_SHARE else (_alone(area), area)
    pen = Pen.in_square(canvas, left, top, size, mirrored)
    draw_character(pen, member, mood)
    character = DrawnCharacter(member.name, bounds(pen.pixels(BODY)), bounds(pen.pixels(FACE)))
    if chance < SILENT_SHARE:
        return character, None
    speaker = None if chance < SILENT_SHARE + NARRATION_SHARE else character
    words = rng.choice(LINES[mood] if speaker else NARRATION)
    outline, letters, box = fit_bubble(words, _shape(mood, words) if speaker else "box", slot, centre(character.face))
    Pen(canvas).shape(outline, WHITE)
    Pen(mask).fill(outline, WHITE)
    canvas[box[1] : box[3], box[0] : box[2]] = np.maximum(255 - letters, INK[0])[..., None]
    return character, DrawnText(words, box, bounds(outline, 1), speaker)


def _shape(mood: Mood, words: str) -> Shape:
    return "spiky" if mood in ("surprised", "cross") and words.endswith("!") else "round"


def _alone(area: Box) -> tuple[int, int, int]:
    """The square (left, top, size) of a character with no bubble."""
    left, top, right, bottom = area
    size = min(right - left, bottom - top)
    return (left + right - size) // 2, bottom - size, size


def _arrange(area: Box, mirrored: bool) -> tuple[tuple[int, int, int], Box]:
    """The character's square (left, top, size) and the bubble's slot: beside or above, whichever leaves more room."""
    left, top, right, bottom = area
    width, height = right - left, bottom - top
    slot_width, slot_height = max(SLOT_WIDTH, width * 36 // 100), max(SLOT_HEIGHT, height * 27 // 100)
    beside, under = min(height, width - slot_width), min(width, height - slot_height)
    if under >= beside:
        slot_top = max(top, bottom - under - slot_height * 4 // 3)
        aside = max(0, width - slot_width * 3 // 2) // 2  # Off the middle, so that the tail slants.
        slot = (left + aside * (not mirrored), slot_top, right - aside * mirrored, slot_top + slot_height)
        return (left + (width - under) // 2, bottom - under, under), slot
    spare = (width - slot_width - beside) // 2
    x, slot_x = (right - spare - beside, left + spare) if mirrored else (left + spare, right - spare - slot_width)
    return (x, bottom - beside, beside), (slot_x, top, slot_x + slot_width, top + height * 2 // 3)

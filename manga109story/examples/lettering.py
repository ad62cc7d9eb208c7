"""What the characters say, and the bubbles that hold it."""

from functools import cache
from typing import Literal, NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from manga109story.examples.cast import Mood
from manga109story.examples.pen import block, oval
from manga109story.geometry import Box, centre

Shape = Literal["round", "spiky", "box"]

LINES: dict[Mood, tuple[str, ...]] = {
    "happy": ("We did\nit!", "Cake for\nall!", "What a\nday!", "Hooray!", "You came\nback!", "I found\nit!"),
    "calm": ("Time for\ntea.", "Follow\nme.", "I have\na plan.", "Nice\nclouds.", "Shall\nwe go?", "Good\nmorning."),
    "surprised": ("Look\nout!", "What was\nthat?", "Whoa!", "It\nmoved!", "A map?!", "No way!"),
    "sad": ("I lost\nmy hat.", "Oh,\ndear.", "We are\nlost.", "No cake\nleft...", "Wait\nfor me.", "Sorry."),
    "cross": ("Not\nagain!", "That is\nmine!", "Who did\nthis?", "Hmph.", "You are\nlate.", "Stop\nthat!"),
}
NARRATION = ("The next\nmorning...", "Later\nthat day...", "Far from\nhome...", "And so\nit began.", "Just\nthen...")

FONT_SIZES = (38, 34, 30, 26, 23, 20, 18, 16)
PADDING = 9  # Between the lettering and the outline.
TAIL = 22
# A bubble's width and height as a multiple of its padded lettering's. An ellipse around a box needs about √2.
ROOM: dict[Shape, float] = {"round": 1.32, "spiky": 1.62, "box": 1.1}
SPIKE_DEPTH = 0.8
OUTLINE_POINTS = 32


class Bubble(NamedTuple):
    outline: np.ndarray
    letters: np.ndarray
    """How much ink each pixel of `box` takes, from 0 to 255."""
    box: Box


def fit_bubble(words: str, shape: Shape, slot: Box, speaker: tuple[float, float]) -> Bubble:
    """The largest bubble that fits the slot. Its tail points at the speaker and may leave the slot by TAIL."""
    for size in FONT_SIZES:
        letters = _letters(words, size)
        height, width = letters.shape
        rx, ry = (width / 2 + PADDING) * ROOM[shape], (max(height, width * 0.45) / 2 + PADDING) * ROOM[shape]
        if 2 * rx <= slot[2] - slot[0] and 2 * ry <= slot[3] - slot[1]:
            break
    x, y = centre(slot)
    left, top = round(x - width / 2), round(y - height / 2)
    outline = (
        block(x - rx, y - ry, x + rx, y + ry) if shape == "box" else _outline_with_tail(x, y, rx, ry, shape, speaker)
    )
    return Bubble(outline, letters, (left, top, left + width, top + height))


def _outline_with_tail(
    x: float, y: float, rx: float, ry: float, shape: Shape, speaker: tuple[float, float]
) -> np.ndarray:
    towards = float(np.degrees(np.arctan2((speaker[1] - y) / ry, (speaker[0] - x) / rx)))
    points = oval(0, 0, rx, ry, towards, towards + 360, OUTLINE_POINTS)[:-1]
    if shape == "spiky":
        points[1::2] *= SPIKE_DEPTH
    points[0] *= 1 + TAIL / np.hypot(*points[0])
    return np.add(points, (x, y))


@cache
def _letters(words: str, size: int) -> np.ndarray:
    sheet = Image.new("L", (size * len(words), size * 4))
    font = ImageFont.load_default(size)
    ImageDraw.Draw(sheet).text((2, 2), words, 255, font, align="center", spacing=size // 8, stroke_width=size / 60)
    return np.asarray(sheet.crop(sheet.getbbox()))

"""The four characters of every example book. Each has its own colour and its own silhouette."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from manga109story.examples.pen import INK, WHITE, Colour, Pen, block, oval

Mood = Literal["happy", "calm", "surprised", "sad", "cross"]
# Where every body and face lies in the pen's square.
BODY = ((2, 0), (98, 100))
FACE = ((24, 26), (76, 66))


class CastMember(NamedTuple):
    name: str
    colour: Colour
    figure: Callable[[Pen, Colour, float], None]
    """Draws the body, given the colour and the height of the hands."""
    glance: float = 1.5
    """How far the pupils look to one side."""
    mood: Mood | None = None
    """Its one face, if it keeps one. A small model draws the mean of a face that varies, which is a smudge."""


def _cat(pen: Pen, colour: Colour, hands: float) -> None:
    pen.shape(
        [*oval(70, 70, 26, 24, 100, 0, 8), *oval(92, 70, 4, 4, 0, -180, 6), *oval(70, 70, 18, 16, 0, 100, 8)], colour
    )
    _limbs(pen, colour, hands, 27)
    pen.shape(oval(50, 78, 24, 19), colour)
    for side in (-1, 1):
        pen.shape([(50 + side * 36, 36), (50 + side * 35, 1), (50 + side * 7, 19)], colour)
    pen.shape(oval(50, 43, 39, 28), colour)
    for side in (-1, 1):
        for y in (48, 55):
            pen.line([(50 + side * 30, (y + 51) / 2), (50 + side * 46, y)])


def _robot(pen: Pen, colour: Colour, hands: float) -> None:
    pen.line([(50, 20), (50, 8)])
    pen.shape(oval(50, 6, 5, 5, points=16), colour)
    for side in (-1, 1):
        pen.shape(block(43 + side * 15, 88, 57 + side * 15, 99), colour)
        pen.shape(block(40 + side * 36, hands - 1, 60 + side * 36, hands + 9, 2), colour)
    pen.shape(block(22, 66, 78, 93, 3), colour)
    pen.shape(block(7, 35, 93, 51, 2), colour)
    pen.shape(block(14, 18, 86, 68, 5), colour)
    for x in (40, 50, 60):
        pen.fill(oval(x, 80, 2.5, 2.5, points=8), INK)


def _chick(pen: Pen, colour: Colour, hands: float) -> None:
    for side in (-1, 1):
        pen.shape([(50 + side * 12, 88), (50 + side * 24, 99), (50 + side * 5, 99)], colour)
        pen.shape([(50 + side * 32, 50), (50 + side * 47, 2 * hands - 86), (50 + side * 30, 76)], colour)
    pen.shape([(44, 18), (36, 4), (47, 9), (51, 1), (55, 9), (65, 4), (57, 18)], colour)
    pen.shape(oval(50, 54, 37, 40), colour)
    pen.shape([(45, 47), (55, 47), (50, 52)], colour)
    for x in (42, 50, 58):
        pen.line(oval(x, 76, 4, 3, 0, 180, 4))


def _frog(pen: Pen, colour: Colour, hands: float) -> None:
    for side in (-1, 1):
        pen.shape(oval(50 + side * 27, 90, 17, 9), colour)
    _limbs(pen, colour, hands, 32)
    pen.shape(oval(50, 79, 28, 18), colour)
    for side in (-1, 1):
        pen.shape(oval(50 + side * 19, 33, 16, 19), colour)
    pen.shape(oval(50, 53, 46, 21, -38, 218), colour)
    pen.fill(block(16, 37, 84, 45, 3), colour)


def _limbs(pen: Pen, colour: Colour, hands: float, reach: float) -> None:
    for side in (-1, 1):
        pen.shape(oval(50 + side * 13, 94, 10, 5, points=16), colour)
        pen.shape(oval(50 + side * reach, hands + 4, 10, 5.5, points=16), colour)


CAST = (
    CastMember("Ruby", (228, 56, 48), _cat),
    CastMember("Bolt", (48, 108, 232), _robot),
    CastMember("Pip", (252, 206, 28), _chick),
    CastMember("Moss", (44, 178, 74), _frog),
)


def draw_character(pen: Pen, member: CastMember, mood: Mood) -> None:
    member.figure(pen, member.colour, 69 if mood in ("happy", "surprised") else 77)
    for side in (-1, 1):
        _eye(pen, 50 + side * 17, side, mood, member.glance)
    if mood == "happy":
        pen.fill(oval(50, 55, 9, 9, 0, 180, 10), INK)
    elif mood == "surprised":
        pen.fill(oval(50, 60, 4.5, 5.5, points=16), INK)
    elif mood == "calm":
        pen.line(oval(50, 54, 9, 6, 20, 160, 6))
    else:
        pen.line(oval(50, 63, 8, 5, 200, 340, 6))


def _eye(pen: Pen, x: float, side: int, mood: Mood, glance: float) -> None:
    if mood == "happy":
        pen.fill([*oval(x, 43, 7, 8, 180, 360, 8), *oval(x, 43, 4.5, 5, 360, 180, 8)], INK)
        return
    pupil = 2.2 if mood == "surprised" else 4
    pen.fill(oval(x, 39, 7, 8, points=16), WHITE)
    pen.fill(oval(x + glance, 39.5, pupil, pupil * 1.2, points=16), INK)
    if mood in ("sad", "cross"):
        tilt = 2.5 * side * (1 if mood == "sad" else -1)
        pen.line([(x - 7, 30 - tilt), (x + 7, 30 + tilt)])

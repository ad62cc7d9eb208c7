"""A cast that no other book has: each character is put together from parts, in sizes and colours of its own.

It keeps one pose and one face, since a model that trains for an hour smears whatever moves.
"""

from collections.abc import Callable
from colorsys import hsv_to_rgb
from random import Random
from typing import NamedTuple, get_args

from manga109story.examples.cast import CAST, CastMember, Mood
from manga109story.examples.pen import INK, WHITE, Colour, Pen, block, oval

SYLLABLES = [consonant + vowel for consonant in "bdgkmnprstz" for vowel in "aeiou"]
GREY_SHARE = 0.15  # So that colour alone does not tell the characters apart.
SIDES = (-1, 1)


class Build(NamedTuple):
    """What a character's parts are drawn from. Lengths are in the pen's square."""

    colour: Colour
    trim: Colour
    head: float
    """Half of the head's width."""
    body: float
    """Half of the body's width."""
    size: float
    """From 0 to 1, for ears, horns and the like."""


Part = Callable[[Pen, Build], None]


def _pointed_ears(pen: Pen, build: Build) -> None:
    for side in SIDES:
        tip = 50 + side * (18 + 24 * build.size)
        pen.shape([(50 + side * (build.head - 3), 38), (tip, 1), (50 + side * 7, 22)], build.colour)


def _long_ears(pen: Pen, build: Build) -> None:
    for side in SIDES:
        x = 50 + side * (9 + 12 * build.size)
        pen.shape(oval(x, 16, 7, 15), build.colour)
        pen.fill(oval(x, 15, 3, 9), build.trim)


def _round_ears(pen: Pen, build: Build) -> None:
    radius = 8 + 7 * build.size
    for side in SIDES:
        pen.shape(oval(50 + side * (build.head - 11), 19, radius, radius), build.trim)


def _drooping_ears(pen: Pen, build: Build) -> None:
    for side in SIDES:
        pen.shape(oval(50 + side * min(build.head + 2, 40), 46, 7, 12 + 10 * build.size), build.trim)


def _feelers(pen: Pen, build: Build) -> None:
    for x in {50 + side * round(build.size) * 18 for side in SIDES}:
        pen.line([((x + 50) / 2, 24), (x, 8)])
        pen.shape(oval(x, 6, 5, 5, points=16), build.trim)


def _crest(pen: Pen, build: Build) -> None:
    step = 4 + 4 * build.size
    points = [(50 + step * n, 2 + abs(n) if n % 2 else 12) for n in range(-3, 4)]
    pen.shape([(50 - 2.5 * step, 26), *points, (50 + 2.5 * step, 26)], build.trim)


def _hat(pen: Pen, build: Build) -> None:
    crown = 2 + 16 * build.size
    pen.shape([(32, 17), (50 - crown, 1), (50 + crown, 1), (68, 17)], build.trim)
    pen.shape(block(20, 14, 80, 21, 3), build.trim)


def _buttons(pen: Pen, build: Build) -> None:
    for step in (-1, 0, 1):
        pen.fill(oval(50 + step * 10 * round(build.size), 81 + step * 7 * round(1 - build.size), 2.5, 2.5), INK)


def _belly(pen: Pen, build: Build) -> None:
    pen.shape(oval(50, 82, build.body * 0.55, 10), WHITE if build.size < 0.5 else build.trim)


def _stripes(pen: Pen, build: Build) -> None:
    for y in (75, 81, 87):
        pen.line([(50 - build.body * 0.65, y), (50 + build.body * 0.65, y)])


def _bow(pen: Pen, build: Build) -> None:
    for side in SIDES:
        pen.shape([(50, 76), (50 + side * 13, 70), (50 + side * 13, 83)], build.trim)


def _whiskers(pen: Pen, build: Build) -> None:
    for side in SIDES:
        for y in (48, 55):
            pen.line([(50 + side * 29, (y + 51) / 2), (50 + side * 46, y)])


def _beak(pen: Pen, build: Build) -> None:
    pen.shape([(45, 47), (55, 47), (50, 52)], build.trim)


def _cheeks(pen: Pen, build: Build) -> None:
    for side in SIDES:
        pen.fill(oval(50 + side * 23, 53, 5, 3.5, points=16), build.trim)


def _nothing(pen: Pen, build: Build) -> None:
    """For a character without this kind of part."""


HEADS: tuple[Part, ...] = (
    lambda pen, build: pen.shape(oval(50, 43, build.head, 27), build.colour),
    lambda pen, build: pen.shape(block(50 - build.head, 18, 50 + build.head, 68, 3 + 15 * build.size), build.colour),
    lambda pen, build: pen.shape(oval(50, 44, build.head + 2, 29, 0, 360, 6), build.colour),
    lambda pen, build: pen.shape(
        [*oval(50, 52, build.head, 35, 180), *oval(50, 52, build.head, 18, 0, 180)], build.colour
    ),
)
BODIES: tuple[Part, ...] = (
    lambda pen, build: pen.shape(oval(50, 78, build.body, 18), build.colour),
    lambda pen, build: pen.shape(block(50 - build.body, 62, 50 + build.body, 93, 4), build.colour),
    lambda pen, build: pen.shape([(36, 60), (64, 60), (58 + build.body, 93), (42 - build.body, 93)], build.trim),
)
TOPS = (_pointed_ears, _long_ears, _round_ears, _drooping_ears, _feelers, _crest, _hat)
MARKS = (_buttons, _belly, _stripes, _bow, _nothing)
FEATURES = (_whiskers, _beak, _cheeks, _nothing, _nothing)


def new_cast(rng: Random) -> list[CastMember]:
    """As many characters as the usual cast has. No two wear the same thing on their heads."""
    names = (first + rng.choice(SYLLABLES) for first in rng.sample(SYLLABLES, len(CAST)))
    return [_member(name.title(), top, rng) for name, top in zip(names, rng.sample(TOPS, len(CAST)), strict=True)]


def _member(name: str, top: Part, rng: Random) -> CastMember:
    colour = _colour(rng)
    build = Build(colour, rng.choice((colour, _colour(rng))), rng.uniform(31, 44), rng.uniform(18, 30), rng.random())
    parts = [rng.choice(BODIES), rng.choice(MARKS), top, rng.choice(HEADS), rng.choice(FEATURES)]
    if top is _hat:
        parts.append(parts.pop(2))
    stride, hands, corner = rng.uniform(11, 26), rng.uniform(69, 77), rng.choice((0, 2, 5))

    def figure(pen: Pen, colour: Colour, _: float) -> None:
        for side in SIDES:
            foot, hand = 50 + side * stride, 50 + side * (build.body + 5)
            pen.shape(block(foot - 9, 88, foot + 9, 99, corner), colour)
            pen.shape(block(hand - 11, hands - 1, hand + 11, hands + 9, corner), colour)
        for part in parts:
            part(pen, build)

    return CastMember(name, colour, figure, glance=0, mood=rng.choice(get_args(Mood)))


def _colour(rng: Random) -> Colour:
    saturation = 0 if rng.random() < GREY_SHARE else rng.uniform(0.3, 0.9)
    red, green, blue = (round(255 * each) for each in hsv_to_rgb(rng.random(), saturation, rng.uniform(0.6, 1)))
    return red, green, blue

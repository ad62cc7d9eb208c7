"""The kinds of change that a person can make to a page. See docs/review.md.

A change to the panels, texts, characters or bubbles holds all of them, so that it fits whatever a later build detects.
"""

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from manga109story.geometry import Box
from manga109story.schema import MAX_FRAMES, Flag, Record

MAX_TEXT = 20_000  # Far above real use: T5 reads about 1,200 characters.
MAX_SHAPES = 2_000  # Texts, characters or bubbles on one page.

Name = Annotated[str, Field(min_length=1, max_length=300)]
Part = Literal["layout", "texts", "characters", "bubbles", "flags", "approval"]


def _trimmed(text: str) -> str:
    """A full-width space stays, since it indents a Japanese paragraph."""
    return text.strip(" \t\r\n") if text.strip() else ""


class Place(Record):
    id: Annotated[str, Field(min_length=1)]
    box: Box


class Layout(Record):
    kind: Literal["layout"] = "layout"
    panels: Annotated[list[Place], Field(max_length=MAX_FRAMES)]
    ordered: bool
    """Whether a person chose this order. If not, it is worked out from the boxes."""


class Line(Record):
    box: Box
    text: Annotated[str, Field(max_length=MAX_TEXT)]
    speakers: list[Name] | None = None
    """None leaves them to the source."""


class Texts(Record):
    kind: Literal["texts"] = "texts"
    texts: Annotated[dict[Name, Line], Field(max_length=MAX_SHAPES)]
    """By id."""
    order: list[str] | None = None
    """The ids as they are read within each panel. Without it, the order is worked out from the boxes."""


class Figure(Record):
    """One appearance of a character. Its panel is the one that holds its box."""

    id: str
    name: Name
    box: Box | None = None
    face: Box | None = None


class Characters(Record):
    kind: Literal["characters"] = "characters"
    characters: Annotated[dict[Name, Figure], Field(max_length=MAX_SHAPES)]
    """By any key."""


class Shape(Record):
    """A bubble, which fills its box."""

    box: Box
    form: Literal["detected", "oval", "rectangle"] = "oval"
    pixels: str | None = None
    """A detected bubble's part of the mask, as a PNG in Base64."""


class Bubbles(Record):
    kind: Literal["bubbles"] = "bubbles"
    bubbles: Annotated[dict[Name, Shape], Field(max_length=MAX_SHAPES)]
    """By any key."""


class Flags(Record):
    """A verdict on the picture, so it holds in every caption set."""

    kind: Literal["flags"] = "flags"
    flags: list[Flag]


class Edit(Record):
    kind: Literal["edit"] = "edit"
    captions: str
    """The caption set that it was made in."""
    panel: str | None
    """None for the story."""
    text: Annotated[str, Field(max_length=MAX_TEXT), AfterValidator(_trimmed)]
    """Empty to bring back the set's own text."""


class Exclusion(Record):
    kind: Literal["exclusion"] = "exclusion"
    excluded: bool


class Approval(Record):
    """What was shown is right, for as long as the page's `view` stays the same."""

    kind: Literal["approval"] = "approval"
    shown: list[str] | None = None
    """A digest of each thing, from `approvals`. None, as in format 1, stands for every set's captions at the time."""


class Reset(Record):
    """Takes back every earlier change of one kind, so that this part is again as the build has it."""

    kind: Literal["reset"] = "reset"
    part: Part


class Undo(Record):
    """Takes back the page's latest change that is still in force."""

    kind: Literal["undo"] = "undo"


Change = Annotated[
    Layout | Texts | Characters | Bubbles | Flags | Edit | Exclusion | Approval | Reset | Undo,
    Field(discriminator="kind"),
]

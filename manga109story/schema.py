"""The typed page that flows through every stage.

The JSON Schemas, the `datasets` features and the field reference in the docs are derived from these classes.
Throughout, None means "was not annotated" and an empty list means "has none".
"""

import re
from typing import Annotated, Literal, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, Field

from manga109story.geometry import Box

Side = Literal["right", "left", "whole", "slice"]
Split = Literal["train", "validation", "test"]
SPLITS: tuple[Split, ...] = get_args(Split)
Direction = Literal["rtl", "ltr"]
Origin = Literal["annotated", "detected", "corrected"]
Flag = Literal["sexual", "violence"]
Doubt = Literal["panels", "captions"]

MAX_FRAMES = 200  # On one page or spread. Manga109's busiest has 24.
CATCH_ALL = re.compile(r"_?others?|その他", re.IGNORECASE)

# The path of an image file, relative to the workspace. `datasets` serves it as an `Image`.
Picture = Annotated[str, Field(json_schema_extra={"format": "image"})]

Item = TypeVar("Item")
Key = TypeVar("Key")
# In a stranger's file. Each is refused at its first fault, since a million faults would take gigabytes.
Listed = Annotated[list[Item], Field(fail_fast=True)]
Keyed = Annotated[dict[Key, Item], Field(fail_fast=True)]


def is_named(name: str) -> bool:
    """False for the catch-all character that stands for many different people."""
    return not CATCH_ALL.fullmatch(name.strip())


class Record(BaseModel):
    # Not `use_attribute_docstrings`, which parses each class's source whenever a command starts.
    model_config = ConfigDict(frozen=True, extra="forbid")


class Versioned(BaseModel):
    """The one field of a stored file that every release can read."""

    format: int


class Text(Record):
    """One block of lettering: speech, thought or narration."""

    id: str
    """The source's text id."""
    box: Box
    """Where the lettering is."""
    text: str
    """The words as annotated, line breaks included. May be empty."""
    speakers: list[str] | None = None
    """Names of the characters who say it; null when speakers were not annotated."""
    translation: str | None = None
    """The words in the captions' language; null unless the caption set was written with `--translate`."""
    bubble: int | None = None
    """The index in the page's `bubbles` of the one that holds it; null when it stands in none."""


class Character(Record):
    """One appearance of a character in a panel."""

    id: str
    """The source's character id, the same throughout a book."""
    name: str
    """The character's name. A catch-all such as `Others` stands for many people."""
    english: str | None = None
    """The cast's ASCII name for the character, unique in the book; null for a catch-all."""
    look: str | None = None
    """The cast's short description; null until a model or a person has written one."""
    box: Box | None = None
    """The body; null when only a face was annotated."""
    face: Box | None = None
    """The face; null when none was annotated."""

    @property
    def bounds(self) -> Box:
        """The body, or the face where there is no body."""
        return self.box or self.face or (0, 0, 0, 0)


class Panel(Record):
    model_config = ConfigDict(extra="allow")  # For a caption set's own fields.

    id: str
    """Manga109's frame id. Captions are keyed to it."""
    box: Box
    """The panel's bounding box."""
    polygon: list[tuple[int, int]] | None = None
    """Its real outline, as [x, y] corners within `box`."""
    caption: str | None = None
    """What happens in the panel."""
    match: float | None = None
    """How well the caption fits the picture; null until `check` has run, and for captions that it cannot judge."""
    characters: list[Character] | None = None
    """Who is drawn in it; null when characters were not annotated."""
    texts: list[Text] | None = None
    """Its lettering, in reading order; null when texts were not annotated."""


class Bubble(Record):
    box: Box
    """The bounding box of a speech bubble or narration box."""


class Origins(Record):
    """Where each part of a page comes from: the source's annotations, a detector, or a person's correction."""

    panels: Origin = "annotated"
    """The panels' boxes."""
    order: Origin = "detected"
    """The panels' reading order."""
    texts: Origin | None = "annotated"
    """The dialogue and its boxes; null when there is no source for them."""
    characters: Origin | None = None
    """Bodies and faces; null when there is no source for them."""
    speakers: Origin | None = None
    """Who says what; null when there is no source for it."""
    bubbles: Origin = "detected"
    """The bubbles and their mask."""
    captions: Literal["derived", "model", "corrected"] | None = None
    """The captions and story: derived from the annotations, written by a model, or edited since."""
    flags: Literal["model", "corrected"] | None = None
    """The flags: a captioner's verdict or a person's; null when there is neither."""


class Page(Record):
    """One row of the dataset. Every box is [xmin, ymin, xmax, ymax] in the pixels of `image`."""

    model_config = ConfigDict(extra="allow")  # For a caption set's own fields.

    id: str
    """Stable across rebuilds and machines. Safe as a file name, and free of dots."""
    book: str
    """The book's title."""
    number: int | None = None
    """The page's place in its book, from 1. A whole spread takes two numbers, and a page with no row leaves a gap."""
    file: str
    """The source image's file name."""
    side: Side
    """Which part of the source image this is. A `slice` is a page cut from a tall strip."""
    image: Picture
    """The page."""
    width: int
    """The width of `image`."""
    height: int
    """The height of `image`."""
    offset: int = 0
    """Add this to an x coordinate to get the source image's."""
    offset_y: int = 0
    """Add this to a y coordinate to get the source image's."""
    direction: Direction = "rtl"
    """Whether the page is read right to left or left to right."""
    story: str | None = None
    """The page's story."""
    captioner: str | None = None
    """The model that wrote this row's text."""
    flags: list[Flag] | None = None
    """Sensitive content that the captioner or a person reported; null when there is no verdict."""
    panels: list[Panel]
    """The panels, in reading order."""
    order_sure: bool = True
    """False when the layout leaves the reading order in doubt."""
    doubts: list[Doubt] = []
    """Why a person should look: `panels` for an unsure detection, `captions` for ones that do not fit the pictures."""
    bubbles: list[Bubble]
    """One for each speech bubble or narration box."""
    bubble_mask: Picture
    """A page-sized image, non-zero inside bubbles."""
    origins: Origins = Origins()
    """Which parts were annotated, detected or corrected."""
    needs_review: bool = False
    """True when the order, a box or a speaker changed after the captions were written."""
    fingerprint: str
    """A digest of the source image's bytes and the source's annotations of this page."""

    @property
    def texts(self) -> list[Text]:
        """Every text of the page, in reading order."""
        return [text for panel in self.panels for text in panel.texts or []]

    def contents(self) -> tuple[list[Text] | None, list[Character] | None]:
        """The texts and the characters of all panels. Each is None if that kind was not annotated."""
        characters = [character for panel in self.panels for character in panel.characters or []]
        return (
            None if all(panel.texts is None for panel in self.panels) else self.texts,
            None if all(panel.characters is None for panel in self.panels) else characters,
        )

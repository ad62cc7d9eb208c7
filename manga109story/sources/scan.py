"""What every source yields: books of scans. A scan is one image file, a page or a spread, with its annotations."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from manga109story.schema import Character, Direction, Origins, Panel, Text
from manga109story.sources.tree import File

MAX_MARKS = 2000  # Frames, texts, bodies and faces on one scan.


@dataclass(frozen=True)
class Marks:
    """A scan's annotations in its own pixels. None means that the source does not annotate that kind."""

    frames: Sequence[Panel] | None = None
    texts: Sequence[Text] | None = None
    characters: Sequence[Character] | None = None
    size: tuple[int, int] | None = None
    """The image size that the boxes refer to, where the source can be trusted on it."""


@dataclass(frozen=True)
class Scan:
    file: str
    image: File
    marks: Marks
    origins: Origins
    direction: Direction = "rtl"
    left_out: str | None = None
    """Why it is no page of the story, where its book says so."""


class Count(NamedTuple):
    pages: int = 0
    frames: int = 0
    texts: int = 0

    def plus(self, other: "Count") -> "Count":
        return Count(self.pages + other.pages, self.frames + other.frames, self.texts + other.texts)


class Skipped(NamedTuple):
    """A scan that gives no row, with how much it held."""

    reason: str
    held: Count


@dataclass
class Contents:
    scans: list[Scan] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class SourceBook:
    title: str
    licence: str
    stamp: str
    """Changes whenever anything that `read` depends on does."""
    images: int
    read: Callable[[], Contents]
    may_be_copy: bool = False
    """Whether it was found in a folder, in a format that people keep beside the same book's pages."""


@dataclass
class Found:
    """The books in the user's sources, with failures and notes for the build's report."""

    books: list[SourceBook] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

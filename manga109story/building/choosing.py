"""Settling a build's sources and each book's options, from the command and from what the workspace remembers."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from manga109story.errors import Manga109StoryError, UsageError
from manga109story.sources.discover import WHAT_TO_NAME, discover
from manga109story.sources.scan import Found, SourceBook
from manga109story.sources.twins import one_for_each_title
from manga109story.storage import files, hub
from manga109story.storage.files import slug
from manga109story.workspace.choices import BookChoices, Choices, Options, real_path, stored_path

NONE = "none"  # As the value of an option, it takes back an earlier one.


@dataclass(frozen=True)
class Asked:
    """The command's arguments. None means that one was not given."""

    sources: Sequence[Path | str]
    add: Sequence[Path | str]
    dialog: Path | str | None
    left_to_right: bool | None
    detector: str | None
    ocr: bool | None


@dataclass
class Plan:
    root: Path
    asked: Asked
    remembered: Choices
    sources: dict[str, Path | str] = field(init=False)
    """By the form in which each is remembered."""
    source_of: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        kept = [] if self.asked.sources else self.remembered.sources
        self._named = {stored_path(self.root, each): each for each in (*self.asked.sources, *self.asked.add)}
        if not self.asked.sources and not kept and (self.remembered.books or not self._named):
            raise UsageError(
                f"No earlier build's sources are known here, so name them all. {WHAT_TO_NAME} "
                "Sources go before --test-books, which takes every word after it."
            )
        self.sources = {each: self._still_there(each, "Name the sources again") for each in kept} | self._named

    @property
    def dialog(self) -> str | None:
        if self.asked.dialog is None:
            return self.remembered.dialog
        return None if self.asked.dialog == NONE else stored_path(self.root, self.asked.dialog)

    @property
    def detector(self) -> str | None:
        """The one that the command names, in a form that holds in any folder."""
        name = self.asked.detector
        if not name or name == NONE:
            return None
        return str(files.named(name).resolve()) if files.named(name).is_dir() else name

    def discover(self) -> Found:
        """The books of all sources, by title."""
        advice = f"Name it with --dialog, or pass --dialog {NONE}"
        dialog = self.dialog and (self.asked.dialog or self._still_there(self.dialog, advice))
        found = Found()
        source_of: dict[SourceBook, str] = {}
        for stored, source in self.sources.items():
            some = discover(source, dialog)
            source_of |= dict.fromkeys(some.books, stored)
            found.books += some.books
            found.notes += some.notes
            found.failures += some.failures
        one_for_each_title(found)
        seen = set()
        for book in found.books:
            if slug(book.title).lower() in seen:
                raise Manga109StoryError(f"Two books are titled {book.title!r}. Rename one, or leave one source out.")
            seen.add(slug(book.title).lower())
            self.source_of[slug(book.title)] = source_of[book]
        found.books.sort(key=lambda book: book.title)
        return found

    def options(self, title: str, before: BookChoices | None) -> Options:
        """A book's options are its own, or else those of its source's other books, unless the command changes them."""
        source = self.source_of[slug(title)]
        options = before.options if before else self._shared_options(source)
        changes: dict[str, Any] = {}
        if self.asked.left_to_right is not None:
            changes["direction"] = "ltr" if self.asked.left_to_right else "rtl"
        if self.asked.detector is not None:
            changes["detector"] = self.detector
        if self.asked.ocr is not None:
            changes["ocr"] = self.asked.ocr
        return options.model_copy(update=changes) if source in self._named or not self._named else options

    def _shared_options(self, source: str) -> Options:
        found = {book.options for book in self.remembered.books.values() if book.source == source}
        return found.pop() if len(found) == 1 else Options()

    def _still_there(self, stored: str, advice: str) -> Path | str:
        path = real_path(self.root, stored)
        if not hub.is_hub(path) and not Path(path).exists():
            raise Manga109StoryError(f"{path}, which the last build read, is gone. Nothing was changed. {advice}.")
        return path

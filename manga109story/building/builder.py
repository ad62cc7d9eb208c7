"""Building every book of the sources, each with its own options."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import NamedTuple

from manga109story.annotate.detector import Detector
from manga109story.building.annotators import annotators
from manga109story.building.book import BuiltBook, build_book, finished, marker_of
from manga109story.building.choosing import Plan
from manga109story.building.earlier_books import EarlierBooks, pixels_of, sample_of
from manga109story.building.following import Follower
from manga109story.building.pages import PageMaker
from manga109story.sources.scan import SourceBook
from manga109story.storage import files
from manga109story.workspace.choices import Options
from manga109story.workspace.folder import Book, Workspace


class Built(NamedTuple):
    book: Book
    """In the training split, until all books are known."""
    marker: BuiltBook
    options: Options
    sample: list[str]
    earlier_title: str | None
    """The slug under which it was built before."""


@dataclass
class Builder:
    workspace: Workspace
    plan: Plan
    last_build: list[Book]
    earlier: EarlierBooks
    detect_again: bool
    detector: Callable[[str], Detector]
    pool: Executor
    advance: Callable[[int], None]
    changed: set[str] = field(default_factory=set)
    """The titles of the books that are not just as the last build left them."""

    @cached_property
    def follower(self) -> Follower:
        return Follower(self.workspace, self.last_build, self.detect_again)

    def build(self, source: SourceBook) -> Built:
        remembered = self.plan.remembered.books
        options = self.plan.options(source.title, remembered.get(files.slug(source.title)))
        built = self._with(options, source, self.advance)
        earlier: str | None = files.slug(source.title)
        if source.title in self.changed or earlier not in remembered:
            earlier = self.earlier.predecessor(_book(source, built))
        # Only its pictures show that a book was renamed, and so which options are its own.
        if earlier and options != (own := self.plan.options(source.title, remembered[earlier])):
            options, built = own, self._with(own, source, lambda _: None)
        sample = sample_of(pixels_of(self.workspace, built.records))
        summary = built.model_copy(update={"stamps": {}, "results": []})
        return Built(_book(source, built), summary, options, sample, earlier)

    def _with(self, options: Options, source: SourceBook, advance: Callable[[int], None]) -> BuiltBook:
        detector = self.detector(options.detector) if options.detector else None
        marker = marker_of(self.workspace, source, options.direction, detector and detector.identity, options.ocr)
        built = finished(self.workspace, marker)
        is_last = built is not None and any(book.records == built.records for book in self.last_build)
        # Since any earlier build, detected panels may have been captioned as other ones.
        if built and built.detected and (self.detect_again or not is_last):
            built = None
        if not (built and is_last):
            self.changed.add(source.title)
        if built:
            advance(source.images)
            return built
        make = PageMaker(self.workspace, source.title, partial(annotators, detector, options.ocr), self.follower)
        built = build_book(source, options.direction, make, self.pool, advance)
        if not built.failures:  # A failure may be a passing one, such as a share that was not mounted.
            files.write(marker, built.model_dump_json())
        return built


def _book(source: SourceBook, built: BuiltBook) -> Book:
    return Book(title=source.title, split="train", records=built.records, pages=built.rows, licence=source.licence)

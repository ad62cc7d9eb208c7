"""Building every book of the sources, each with its own options."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from queue import SimpleQueue
from typing import NamedTuple

from manga109story.annotate.detector import Detector
from manga109story.building.book import BuiltBook, OpenBook, finished, marker_of
from manga109story.building.choosing import Plan
from manga109story.building.earlier_books import EarlierBooks, pixels_of, sample_of
from manga109story.building.following import Follower
from manga109story.building.pools import Pool
from manga109story.building.task import Done, Task
from manga109story.building.worked_pages import WorkedPages
from manga109story.sources.scan import SourceBook
from manga109story.storage import files
from manga109story.workspace.choices import Options
from manga109story.workspace.folder import Book, Workspace

Advance = Callable[[int], None]


class Built(NamedTuple):
    book: Book
    """In the training split, until all books are known."""
    marker: BuiltBook
    options: Options
    sample: list[str]
    earlier_title: str | None
    """The slug under which it was built before."""


class _Job(NamedTuple):
    source: SourceBook
    options: Options
    detector: Detector | None
    marker: Path


class _Sent(NamedTuple):
    job: _Job
    book: OpenBook
    place: int
    task: Task


@dataclass
class Builder:
    workspace: Workspace
    plan: Plan
    last_build: list[Book]
    earlier: EarlierBooks
    detect_again: bool
    detector: Callable[[str], Detector]
    pool: Callable[[int, bool], AbstractContextManager[Pool]]
    """Given the number of scans, and whether any needs a detector."""
    changed: set[str] = field(default_factory=set)
    """The titles of the books that are not just as the last build left them."""
    kept: set[str] = field(default_factory=set)
    """The ids of the pages that kept their panels although others were detected."""

    @cached_property
    def follower(self) -> Follower:
        return Follower(self.workspace, self.last_build)

    @cached_property
    def _worked(self) -> WorkedPages:
        return WorkedPages(self.follower.known)

    def build(self, sources: list[SourceBook], advance: Advance) -> list[Built]:
        remembered = self.plan.remembered.books
        options = {each: self.plan.options(each.title, remembered.get(files.slug(each.title))) for each in sources}
        built = self._with(options, advance)
        earlier = {each: self._earlier_title(each, built[each]) for each in sources}
        # Only its pictures show that a book was renamed, and so which options are its own.
        own = {each: self.plan.options(each.title, remembered[title]) for each, title in earlier.items() if title}
        built |= self._with({each: own[each] for each in own if own[each] != options[each]}, lambda _: None)
        options |= own
        samples = {each: sample_of(pixels_of(self.workspace, built[each].records)) for each in sources}
        return [
            Built(_book(each, built[each]), built[each], options[each], samples[each], earlier[each])
            for each in sources
        ]

    def _earlier_title(self, source: SourceBook, built: BuiltBook) -> str | None:
        if source.title in self.changed or files.slug(source.title) not in self.plan.remembered.books:
            return self.earlier.predecessor(_book(source, built))
        return files.slug(source.title)

    def _with(self, options: dict[SourceBook, Options], advance: Advance) -> dict[SourceBook, BuiltBook]:
        books, jobs = {}, []
        for source, chosen in options.items():
            detector = self.detector(chosen.detector) if chosen.detector else None
            marker = marker_of(self.workspace, source, chosen.direction, detector and detector.identity, chosen.ocr)
            if built := self._reusable(source, marker):
                books[source] = _summary(built)
                advance(source.images)
            else:
                jobs.append(_Job(source, chosen, detector, marker))
        if not jobs:
            return books
        with self.pool(sum(job.source.images for job in jobs), any(job.detector for job in jobs)) as pool:
            for job, book in self._worked_on(jobs, pool, advance):
                built = book.save(self.workspace, self._worked)
                if not built.failures:  # A failure may be a passing one, such as a share that was not mounted.
                    files.write(job.marker, built.model_dump_json())
                books[job.source] = _summary(built)
        return books

    def _reusable(self, source: SourceBook, marker: Path) -> BuiltBook | None:
        built = finished(self.workspace, marker)
        is_last = built is not None and any(book.records == built.records for book in self.last_build)
        # Since any earlier build, detected panels may have been captioned as other ones.
        if built and built.detected and (self.detect_again or not is_last):
            built = None
        if not (built and is_last):
            self.changed.add(source.title)
        return built

    def _worked_on(self, jobs: list[_Job], pool: Pool, advance: Advance) -> Iterator[tuple[_Job, OpenBook]]:
        """Each book once its scans are done. The next ones start meanwhile, so that no worker is idle."""
        under_way: dict[Future[Done], _Sent] = {}
        ended: SimpleQueue[Future[Done]] = SimpleQueue()

        def send(sent: _Sent) -> None:
            under_way[future := pool.submit(sent.task)] = sent
            future.add_done_callback(ended.put)

        def receive(until: Callable[[], int]) -> Iterator[tuple[_Job, OpenBook]]:
            while len(under_way) > until():
                sent, done = under_way.pop(future := ended.get()), future.result()
                if known := self._worked.completed(sent.task.known, done.asked):
                    send(sent._replace(task=replace(sent.task, known=known)))
                    continue
                self.kept |= done.kept
                self.follower.known.identify(done.outcome.other_cuts)
                sent.book.outcomes[sent.place] = done.outcome
                advance(1)
                if sent.book.is_done:
                    yield sent.job, sent.book

        for job in jobs:
            book = OpenBook(job.source, job.options.direction)
            advance(job.source.images - len(book.scans))
            if book.is_done:
                yield job, book
            for place in range(len(book.scans)):
                send(_Sent(job, book, place, self._task(job, book, place)))
                yield from receive(pool.room)
        yield from receive(lambda: 0)

    def _task(self, job: _Job, book: OpenBook, place: int) -> Task:
        scan, name = book.scans[place], book.names[place]
        known = self._worked.of_scan(f"{files.slug(book.title)}--{name}")
        return Task(self.workspace, book.title, job.options, job.detector, self.detect_again, scan, name, known)


def _summary(built: BuiltBook) -> BuiltBook:
    return built.model_copy(update={"stamps": {}, "results": []})


def _book(source: SourceBook, built: BuiltBook) -> Book:
    return Book(title=source.title, split="train", records=built.records, pages=built.rows, licence=source.licence)

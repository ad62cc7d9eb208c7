"""Which pages a run asks about. They are read one book at a time."""

import heapq
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from manga109story.captioning import attempts, batch_records, cast_ledger, redo, variables
from manga109story.captioning.attempts import Attempt
from manga109story.captioning.batch_records import Ticket
from manga109story.captioning.cast_requests import Wanted
from manga109story.captioning.exclusions import Exclusions
from manga109story.captioning.job import Job
from manga109story.captioning.variables import Surroundings
from manga109story.errors import UsageError
from manga109story.llm.faults import Rejected
from manga109story.llm.retry import Cancelled
from manga109story.schema import Page
from manga109story.storage import files
from manga109story.workspace import caption_sets, cast, rows, translations
from manga109story.workspace.folder import Book, Workspace
from manga109story.workspace.moves import Key

SEED = "manga109story sample 1"  # Changing it would end the overlap between old and new trial sets.


class Task(NamedTuple):
    page: Page
    ticket: Ticket
    earlier: list[Attempt]
    """The attempts at the page since its latest caption."""
    around: Surroundings
    exclusions: Exclusions

    def check_included(self) -> None:
        """A retry, or the next panel's question, is sent long after the task was made."""
        excluded = self.exclusions.since()
        if self.page.id in excluded:
            raise Cancelled
        if self.around.previous and self.around.previous.id in excluded:
            raise Rejected("the page before it was excluded meanwhile")


@dataclass
class Survey:
    """What a run will send."""

    total: int
    cast: Wanted
    """The characters on its pages who are described first."""
    other_pages: int
    """How many pages beside its own give it dialogue, a story or a character's picture."""


@dataclass(frozen=True)
class Selection:
    job: Job
    books: list[Book]
    """Read once, so that a build during the run does not change it."""
    chosen: set[str] | None
    redo_review: bool
    redo_doubtful: bool

    def tasks(self) -> Iterator[Task]:
        """The chosen pages that need a caption, and are in no open batch."""
        for _, tasks in self._by_book():
            yield from tasks

    def survey(self) -> Survey:
        job, cast_first = self.job, Wanted(self.job.workspace)
        # A model that could not describe a character is not paid for it again in this set, under any title.
        failed = {
            each.who
            for each in cast_ledger.read(job.folder)
            if each.answered and each.failure and each.model == job.model
        }
        own, drawn_on = set(), set()
        for book, tasks in self._by_book():
            lacking = set()
            for page, _, _, around, _ in tasks:
                own.add(page.id)
                if around.previous and (around.story or variables.lines(around.previous)):
                    drawn_on.add(around.previous.id)
                lacking |= {(each.id, each.name) for each in page.contents()[1] or [] if each.english and not each.look}
            # The cast is asked in JSON, which a model that needs --per-panel cannot write.
            if job.settings.knows_cast and not job.settings.per_panel and (people := lacking - failed):
                cast_first.add(book, people)
        return Survey(len(own), cast_first, len((drawn_on | cast_first.pages) - own))

    def _by_book(self) -> Iterator[tuple[Book, Iterator[Task]]]:
        batches = batch_records.open_batches(self.job.workspace, self.job.name)
        tickets = {ticket.key: ticket for batch in batches for ticket in batch.tickets}
        for book in self.books:
            yield book, self._tasks(book, batch_records.with_new_names(self.job.workspace, book, tickets))

    def _tasks(self, book: Book, waiting: Container[Key]) -> Iterator[Task]:
        workspace, name, settings = self.job.workspace, self.job.name, self.job.settings
        exclusions, records = Exclusions(workspace, book), workspace.records(book)
        pages = rows.pages(workspace, book, records)
        stored, tried = caption_sets.stored(workspace, name, book), attempts.unsettled(workspace, name, book)
        checked = checked_pages(workspace, name, book) if self.redo_review else set()
        doubtful = redo.doubtful(workspace, name, book) if self.redo_doubtful else {}

        def is_due(page: Page) -> bool:
            key, caption = Key(page.id, page.fingerprint), caption_sets.current(page, stored)
            if (self.chosen is not None and page.id not in self.chosen) or key in waiting:
                return False
            if caption is None:
                return not self.redo_doubtful
            return key in doubtful or (
                self.redo_review and key not in checked and caption.view != caption_sets.view(page)
            )

        if not (due := list(filter(is_due, pages))):
            return
        members = cast.of(workspace, book, records) if settings.uses_english_names else []
        names, english = [(each.name, each.english) for each in members], cast.english_names(members)
        previous = _previous_pages(records, pages) if settings.shows_previous else {}
        stories = (
            {row.id: row.story for row in rows.rows(workspace, book, settings.context)} if settings.context else {}
        )
        for page in due:
            if page.id in (excluded := exclusions.since()):
                continue
            before = previous.get(page.id)
            around = Surroundings(english, doubtful=Key(page.id, page.fingerprint) in doubtful)
            if before and before.id not in excluded:
                around = around._replace(previous=before, story=stories.get(before.id) or "")
            ticket = Ticket.of(
                book,
                page,
                len(stored.get(page.id, [])),
                names=names,
                texts=list(map(translations.source, variables.lines(page))) if settings.translate else [],
                doubtful=around.doubtful,
            )
            yield Task(page, ticket, tried.get(page.id, []), around, exclusions)


def select(job: Job, limit: int | None, pages: Sequence[str], redo_review: bool, redo_doubtful: bool) -> Selection:
    workspace = job.workspace
    if limit is not None and limit < 1:
        raise UsageError("--limit must be 1 or more.")
    books = workspace.books()
    if pages and limit is not None:
        raise UsageError("--pages and --limit exclude each other. Give one of them.")
    chosen = None if limit is None else sample(workspace, books, limit)
    if pages:
        chosen = {pages} if isinstance(pages, str) else set(pages)
        unknown = chosen.difference(page.id for book in books for page in rows.pages(workspace, book))
        if unknown:
            raise UsageError(f"The dataset has no page {min(unknown)!r}. --pages takes the `id` of rows.")
    return Selection(job, books, chosen, redo_review, redo_doubtful)


def checked_pages(workspace: Workspace, name: str, book: Book) -> set[Key]:
    """The pages whose caption is not marked for review: nothing changed, or a person has approved it since."""
    return {Key(row.id, row.fingerprint) for row in rows.rows(workspace, book, name) if not row.needs_review}


def sample(workspace: Workspace, books: list[Book], count: int) -> set[str]:
    """The first pages of one fixed shuffle, in which the books take turns."""
    turns = (
        (turn, *drawn)
        for book in books
        for turn, drawn in enumerate(sorted((files.digest(SEED, p.id), p.id) for p in rows.pages(workspace, book)))
    )
    return {page for _, _, page in heapq.nsmallest(count, turns)}


def _previous_pages(records: list[Page], included: list[Page]) -> dict[str, Page]:
    """The page before each, by id. A page that follows an excluded one has none."""
    by_id = {page.id: page for page in included}
    return {after.id: by_id[before.id] for before, after in pairwise(records) if before.id in by_id}

"""Captioning through the Batch API. Each step is on disk before the next, so the client may exit at any time."""

import tempfile
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from typing import IO, NamedTuple

from manga109story.captioning import attempts, batch_records, ledger, questions
from manga109story.captioning.batch_records import OpenBatch, Ticket
from manga109story.captioning.job import Job
from manga109story.captioning.memory import recall, remember
from manga109story.captioning.report import Report
from manga109story.captioning.selection import Task, checked_pages
from manga109story.cli.progress import progress
from manga109story.errors import Manga109StoryError, UsageError
from manga109story.llm import batches
from manga109story.llm.budget import Budget
from manga109story.llm.chat import Answer
from manga109story.llm.completions import Dialect, request_body
from manga109story.llm.faults import NotFound, Rejected, Transient
from manga109story.storage import journal
from manga109story.workspace import caption_sets


class _Request(NamedTuple):
    ticket: Ticket
    line: bytes
    held: float


class BatchRun:
    def __init__(self, job: Job, report: Report) -> None:
        if job.address is None:
            raise UsageError(f"The set {job.name!r} has open batches. Collect them first, without --local.")
        from manga109story.llm.server import Server  # A local model needs no HTTP client.

        self._job, self._address, self._report = job, job.address, report
        self._server = Server(job.model, job.address, job.timeout)
        self._service = batches.Batches(self._server)
        self._set = job.workspace, job.name
        self._stop: Manga109StoryError | None = None

    def close(self) -> None:
        self._server.close()

    def submit(self, tasks: Iterator[Task], total: int) -> None:
        """Upload the pages in files as large as the service takes."""
        with closing(self._job.budget()) as budget:
            self._upload(self._requests(tasks, total, budget))
        if self._stop:
            raise self._stop

    def collect(self) -> None:
        """Store the results of every job that has ended, and delete its files from the service."""
        for batch in batch_records.undeleted(*self._set, self._address.url):
            self._delete(batch)
        for batch in batch_records.open_batches(*self._set):
            try:
                job_id = batch.id or self._start(batch, maybe_started=True)
                status = self._service.status(job_id)
                if status.state in batches.ENDED:
                    self._store(batch, job_id, status)
                    self._delete(batch.model_copy(update={"results": status.files}))
            except NotFound:
                path = batch_records.path(*self._set, batch)
                raise NotFound(
                    f"{self._address.url} does not have a batch that was sent to {batch.base_url}. Use the address "
                    f"and key that sent it. If the service has dropped it, delete {path} to ask its pages again."
                ) from None
        if self._stop:
            raise self._stop

    def _upload(self, requests: Iterator[_Request]) -> None:
        request = next(requests, None)
        while request:
            # Beside the set, since the system's temporary folder may be small, or shared with other people.
            with tempfile.TemporaryFile(dir=caption_sets.folder(*self._set)) as file:
                tickets: list[Ticket] = []
                held = 0.0
                while request and (not tickets or _fits(file, len(tickets), request.line)):
                    file.write(request.line)
                    tickets.append(request.ticket)
                    held += request.held
                    request = next(requests, None)
                uploaded = self._service.upload(file)
            batch = OpenBatch(base_url=self._address.url, file=uploaded, tickets=tickets, held=held)
            batch_records.save(*self._set, batch)
            self._start(batch, maybe_started=False)

    def _requests(self, tasks: Iterator[Task], total: int, budget: Budget) -> Iterator[_Request]:
        job, dialect = self._job, self._dialect()
        with progress("Submitting", total) as advance:
            for page, ticket, earlier, around, _ in tasks:
                advance(1)
                try:
                    image = questions.page_image(job.workspace.root, page, job.settings)
                except Rejected as fault:
                    self._fail(ticket, fault, None)
                    continue
                question = replace(questions.about_page(page, job.settings, earlier=earlier, around=around), jpeg=image)
                held = budget.hold_for_batch(question)
                if held is None:
                    self._stop = budget.exhausted(question, batch=True)
                    return
                body = request_body(job.model, question, dialect)
                yield _Request(ticket, batches.request_line(page.id, body), held)

    def _start(self, batch: OpenBatch, maybe_started: bool) -> str:
        try:
            job_id = self._service.start(batch.file, maybe_started)
        except Rejected as fault:
            if not isinstance(fault, Transient):  # No job was started, nor ever will be.
                self._delete(batch)
            raise Manga109StoryError(f"{self._address.url} did not start a batch ({fault}). Try again.") from None
        batch_records.save(*self._set, batch.model_copy(update={"id": job_id}))
        return job_id

    def _store(self, batch: OpenBatch, job_id: str, status: batches.Status) -> None:
        stored = self._stored_from(batch, job_id)
        unanswered = {ticket.page: ticket for ticket in batch.tickets if ticket.page not in stored}
        dialect, checked = self._dialect(), self._checked(batch)
        for file in status.files:
            for page, outcome in self._service.results(file):
                ticket = unanswered.pop(page, None)
                if ticket and isinstance(outcome, Answer) and page in checked:
                    ledger.store_attempt(self._job, ticket, outcome, text=outcome.text, batch=job_id)
                elif ticket and isinstance(outcome, Answer):
                    self._caption(ticket, outcome, job_id)
                elif ticket and isinstance(outcome, Manga109StoryError):
                    self._fail(ticket, outcome, job_id)
                    self._learn(dialect, outcome)
        ending = f"the batch ended as {status.state} with no reply for this page. {status.errors}".strip()
        for ticket in unanswered.values():
            self._fail(ticket, Rejected(ending), job_id)
        self._learn(dialect, Rejected(status.errors))

    def _checked(self, batch: OpenBatch) -> set[str]:
        """The pages of --redo-review that a person approved while the batch ran. They keep the approved caption."""
        workspace = self._job.workspace
        redone = {each.key: each for each in batch.tickets if each.captions_before and not each.doubtful}
        found = set()
        for book in workspace.books() if redone else []:
            tickets = batch_records.with_new_names(workspace, book, redone)
            found |= {tickets[key].page for key in checked_pages(*self._set, book) if key in tickets}
        return found

    def _stored_from(self, batch: OpenBatch, job_id: str) -> set[str]:
        """The pages that an interrupted call has collected already."""
        found = set()
        for title in {ticket.book for ticket in batch.tickets}:
            captions = journal.read(caption_sets.journal_path(*self._set, title), caption_sets.Caption)
            tried = journal.read(attempts.path(*self._set, title), attempts.Attempt)
            found |= {each.page for replies in (captions, tried) for each in replies if each.batch == job_id}
        return found

    def _caption(self, ticket: Ticket, answer: Answer, job_id: str) -> None:
        try:
            ledger.store_page(self._job, ticket, answer, job_id)
        except Rejected as fault:
            fault.answer = answer
            self._fail(ticket, fault, job_id)
        else:
            self._report.captioned += 1

    def _fail(self, ticket: Ticket, fault: Exception, job_id: str | None) -> None:
        ledger.store_failure(self._job, ticket, fault, job_id)
        self._report.failures[ticket.page] = str(fault)

    def _learn(self, dialect: Dialect, fault: Manga109StoryError) -> None:
        """Keep the next batch from failing in the same way."""
        if not isinstance(fault, Rejected):
            self._stop = fault
        elif (simpler := dialect.without(fault, self._address)) and simpler != self._dialect():
            self._report.notes += simpler.lost_since(self._dialect())
            remember(*self._set, recall(*self._set).model_copy(update={"dialect": simpler}))

    def _dialect(self) -> Dialect:
        return recall(*self._set).dialect or Dialect.of(self._address)

    def _delete(self, batch: OpenBatch) -> None:
        """The record stays, without its pages, until the service has deleted every file."""
        batch_records.save(*self._set, batch.model_copy(update={"tickets": [], "held": 0}))
        if left := [file for file in (batch.file, *batch.results) if not self._service.delete(file)]:
            self._report.notes.append(f"The service did not delete {', '.join(left)}. The next run tries again.")
        else:
            batch_records.path(*self._set, batch).unlink()


def _fits(file: IO[bytes], count: int, line: bytes) -> bool:
    return count < batches.MOST_REQUESTS and file.tell() + len(line) <= batches.MOST_BYTES

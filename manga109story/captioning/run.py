"""The `caption` command. See docs/captioning.md."""

import sys
import threading
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Unpack

import tyro

from manga109story import llm
from manga109story.captioning import batch_records, cost, live, preview
from manga109story.captioning.batch import BatchRun
from manga109story.captioning.job import Job, Options, plan
from manga109story.captioning.preview import DryRun
from manga109story.captioning.report import Report
from manga109story.captioning.selection import Selection, select
from manga109story.errors import Manga109StoryError, UsageError
from manga109story.llm.options import ServerOptions, check_keywords
from manga109story.publishing.loader import publish
from manga109story.storage import files
from manga109story.workspace import caption_sets
from manga109story.workspace.folder import Workspace, WorkspaceOption

MOST_CONCURRENCY = 1000  # Each request has a thread and a socket, of which many systems allow 1,024.


def caption(
    name: str,
    /,
    *,
    limit: int | None = None,
    pages: Sequence[str] = (),
    redo_review: bool = False,
    per_panel: bool = False,
    prompt: Annotated[Path | str | None, tyro.conf.arg(metavar="numbered|paper|FILE")] = None,
    language: str | None = None,
    temperature: float | None = None,
    max_tokens: int | None = None,
    reasoning_effort: str | None = None,
    input_price: float | None = None,
    output_price: float | None = None,
    budget: float | None = None,
    batch: bool | None = None,
    concurrency: int = 8,
    timeout: float = llm.TIMEOUT,
    dry_run: bool = False,
    yes: bool = False,
    workspace: WorkspaceOption = None,
    **server: Unpack[ServerOptions],
) -> Report | DryRun:
    """Have a multimodal model write a caption for each panel and a story for each page.

    Every reply is stored as it arrives, and the set remembers its options, so `caption NAME` goes on with it.

    Args:
        name: The caption set, as in load_dataset("manga109story", NAME).
        limit: Caption a sample of so many pages, from all books and the same for every model.
        pages: Caption only the pages with these ids.
        redo_review: Also ask again where the order, a box or a speaker changed after captioning.
        per_panel: Ask panel by panel in plain text, for a model too weak to answer for a page in JSON.
        prompt: Draw the panel numbers on the page (the default), use the paper's plain form, or use a Jinja template.
        language: The language of the captions, if not English.
        temperature: The sampling temperature, if not the server's.
        max_tokens: The most tokens in one reply.
        reasoning_effort: How much a reasoning model thinks, in its server's terms, such as low.
        input_price: The listed price of a million input tokens.
        output_price: The listed price of a million output tokens.
        budget: The most that the set may cost, earlier runs included. Needs the prices. inf lifts it.
        batch: Submit to the Batch API, at half the price, and exit. A later `caption NAME` collects.
        concurrency: The most requests in flight.
        timeout: Seconds to wait for a reply.
        dry_run: Show the first request and the estimate. Send and store nothing.
        yes: Send to another machine without asking.
    """
    check_keywords(server, ServerOptions)
    _check_numbers(limit, concurrency, timeout)
    space = Workspace.open(workspace)
    caption_sets.check_name(space, name)
    settings = {
        "prompt": None if prompt is None else str(prompt),
        "language": language and files.as_text(language),
        "per_panel": per_panel or None,
        "temperature": temperature,
        "max_tokens": max_tokens,
        "reasoning_effort": reasoning_effort,
    }
    where = server.get("base_url"), server.get("local", False), server.get("api_key_env")
    options = Options(server.get("model"), settings, *where, batch, input_price, output_price, budget)
    selection = select(space, name, limit, pages, redo_review)
    if dry_run:
        return preview.dry_run(plan(space, name, options), selection, _count(selection))
    with caption_sets.locked(space, name):
        run = _Run(plan(space, name, options), selection, concurrency, timeout, yes, Report(name))
        return run.to_the_end(collect_only=batch is None)


def _check_numbers(limit: int | None, concurrency: int, timeout: float) -> None:
    if limit is not None and limit < 1:
        raise UsageError("--limit must be 1 or more.")
    if not 1 <= concurrency <= MOST_CONCURRENCY:
        raise UsageError(f"--concurrency must be from 1 to {MOST_CONCURRENCY}.")
    if not 0 < timeout <= threading.TIMEOUT_MAX:
        raise UsageError("--timeout must be a number of seconds above 0.")


def _count(selection: Selection) -> int:
    return sum(1 for _ in selection.tasks())


@dataclass
class _Run:
    job: Job
    selection: Selection
    concurrency: int
    timeout: float
    yes: bool
    report: Report
    begun: bool = False

    def to_the_end(self, collect_only: bool) -> Report:
        """However a run ends, what it stored reaches `load_dataset`, and the user hears where the set stands."""
        try:
            self._work(collect_only)
        except (Manga109StoryError, OSError, KeyboardInterrupt):
            if self.begun:
                with suppress(OSError):  # A full disk stops this too.
                    self._conclude()
                print(self.report, file=sys.stderr)
            raise
        self._conclude()
        return self.report

    def _work(self, collect_only: bool) -> None:
        job = self.job
        if batch_records.paths(job.workspace, job.name):
            with self._batches() as batches:
                self._begin()
                batches.collect()
            # A page that has just failed is not paid for again before the user has seen why.
            if collect_only or self.report.failures:
                if left := sum(task.page.id not in self.report.failures for task in self.selection.tasks()):
                    self.report.notes.append(f"Pages not yet submitted: {left:,}. To submit them, pass --batch.")
                return
        total = _count(self.selection)
        if total:
            preview.confirm(job, self.selection, total, self.yes)
        elif not self.begun:
            self.report.notes.append("Each of these pages has its caption already. To ask again, name a new set.")
        self._begin()
        if total and job.memory.batch:
            with self._batches() as batches:
                batches.submit(self.selection.tasks(), total)
        elif total:
            live.run(job, self.selection.tasks(), total, self.concurrency, self.timeout, self.report)

    def _begin(self) -> None:
        if not self.begun:
            self.job.save()
            self.begun = True

    def _batches(self) -> closing[BatchRun]:
        return closing(BatchRun(self.job, self.timeout, self.report))

    def _conclude(self) -> None:
        workspace, name, report = self.job.workspace, self.job.name, self.report
        report.waiting = sum(len(batch.tickets) for batch in batch_records.open_batches(workspace, name))
        report.spent = cost.spent(workspace, name)
        published = publish(workspace)
        report.coverage = f"The set {name!r} covers {published.coverage.get(name, 0):,} of {published.pages:,} pages."
        report.default, report.published = published.default, str(published)

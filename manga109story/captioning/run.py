"""The `caption` command. See docs/captioning.md."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext, suppress
from typing import Unpack

from manga109story.captioning import batch_records, cost, live, preview, redo
from manga109story.captioning.batch import BatchRun
from manga109story.captioning.cast_requests import CastRun, Wanted
from manga109story.captioning.job import Job, plan
from manga109story.captioning.options import CaptionOptions
from manga109story.captioning.preview import DryRun
from manga109story.captioning.report import Report
from manga109story.captioning.selection import Selection, Survey, select
from manga109story.errors import Manga109StoryError
from manga109story.llm.budget import amount, unconfirmed
from manga109story.llm.chat import Model
from manga109story.llm.options import check_keywords
from manga109story.publishing.loader import publish
from manga109story.workspace import caption_sets
from manga109story.workspace.folder import Workspace, WorkspaceOption

ALL_CAPTIONED = "Each of these pages has its caption already. To ask again, name a new set."
NONE_DOUBTFUL = "`check` doubts the captions of none of these pages."


def caption(
    name: str,
    /,
    *,
    limit: int | None = None,
    pages: Sequence[str] = (),
    redo_review: bool = False,
    redo_doubtful: bool = False,
    dry_run: bool = False,
    yes: bool = False,
    workspace: WorkspaceOption = None,
    **request: Unpack[CaptionOptions],
) -> Report | DryRun:
    """Have a multimodal model write a caption for each panel and a story for each page.

    Every reply is stored as it arrives, and the set remembers its options, so `caption NAME` goes on with it.

    Args:
        name: The caption set, as in load_dataset("manga109story", NAME).
        limit: Caption a sample of so many pages, from all books and the same for every model.
        pages: Caption only the pages with these ids.
        redo_review: Also ask again where the order, a box or a speaker changed after captioning, unless a
            person has approved the page since.
        redo_doubtful: Ask again only for the pages whose captions `check` doubts, and keep the better answer.
        dry_run: Show the first request and the estimate. Send and store nothing.
        yes: Send to another machine without asking.
        request: Which model is asked, at what cost and in which words.
    """
    check_keywords(request, CaptionOptions)
    space = Workspace.open(workspace)
    caption_sets.check_name(space, name)
    if redo_doubtful:
        caption_sets.check_exists(space, name)
        redo.require_check(space, name)
    with nullcontext() if dry_run else caption_sets.locked(space, name):
        job = plan(space, name, request)
        selection = select(job, limit, pages, redo_review, redo_doubtful)
        if dry_run:
            return preview.dry_run(job, selection)
        if batch_records.open_batches(space, name):
            return _collect(job, selection, yes, go_on=request.get("batch") is not None)
        survey, report = preview.confirm(job, selection, yes), Report(name)
        with _reporting(job, report):
            if job.address and batch_records.undeleted(space, name, job.address.url):
                with closing(BatchRun(job, report)) as batches:
                    batches.collect()
            _send(job, selection, survey, report)
        if not survey.total:
            report.notes.append(NONE_DOUBTFUL if redo_doubtful else ALL_CAPTIONED)
        return report


def _collect(job: Job, selection: Selection, yes: bool, go_on: bool) -> Report:
    report = Report(job.name)
    with closing(BatchRun(job, report)) as batches, _reporting(job, report):
        batches.collect()
        # A page that has just failed is not paid for again before the user has seen why.
        if go_on and not report.failures:
            _send(job, selection, preview.confirm(job, selection, yes), report)
        elif left := sum(task.page.id not in report.failures for task in selection.tasks()):
            report.notes.append(f"Pages not yet submitted: {left:,}. To submit them, pass --batch.")
    return report


def _send(job: Job, selection: Selection, survey: Survey, report: Report) -> None:
    if not survey.total:
        return
    if selection.redo_doubtful:
        job.redo.judge.load()  # Before anything is paid for.
    with closing(job.connect()) as model:
        if survey.cast.subjects:
            _cast_first(job, model, survey.cast, report)
        if not job.memory.batch:
            live.run(job, model, selection.tasks(), survey.total, report)
            return
    with closing(BatchRun(job, report)) as batches:
        batches.submit(selection.tasks(), survey.total)


def _cast_first(job: Job, model: Model, wanted: Wanted, report: Report) -> None:
    """It asks directly also for a batch, whose requests need the answers."""
    with closing(job.budget()) as budget:
        CastRun(wanted, job.model, job.folder, report.cast, job.settings).run(model, budget, job.threads)


@contextmanager
def _reporting(job: Job, report: Report) -> Iterator[None]:
    """Saves the set. However the run ends, what it stored reaches `load_dataset`, and the user sees the report."""
    job.save()
    try:
        yield
        report.notes += job.redo.finish()
    except (Manga109StoryError, OSError, KeyboardInterrupt):
        with suppress(OSError):  # A full disk stops this too.
            _publish(job, report)
        print(report, file=sys.stderr)
        raise
    _publish(job, report)


def _publish(job: Job, report: Report) -> None:
    workspace, name = job.workspace, job.name
    report.captioned -= job.redo.no_better
    report.waiting = sum(len(each.tickets) for each in batch_records.open_batches(workspace, name))
    report.spent = cost.spent(workspace, name)
    if job.memory.prices and (lost := unconfirmed(cost.unconfirmed_path(workspace, name))).requests:
        most = amount(job.memory.prices.of(lost.input_tokens, lost.output_tokens))
        report.notes.append(f"Requests that left no usage: {lost.requests:,}. They may have cost up to {most} more.")
    published = publish(workspace)
    report.coverage = f"The set {name!r} covers {published.coverage.get(name, 0):,} of {published.pages:,} pages."
    report.default, report.published = published.default, str(published)

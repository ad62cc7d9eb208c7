"""Captioning pages with direct requests, and giving up when they keep failing."""

from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial

from manga109story.captioning.captioner import caption_page
from manga109story.captioning.job import Job
from manga109story.captioning.reply import Malformed
from manga109story.captioning.report import Report, pages
from manga109story.captioning.selection import Task
from manga109story.captioning.workers import FAILURES_IN_A_ROW, FIRST_FAILURES, Workers
from manga109story.cli.progress import progress
from manga109story.errors import Manga109StoryError
from manga109story.llm.asker import Asker
from manga109story.llm.chat import Model
from manga109story.llm.faults import Refused, Rejected

PER_PANEL_ADVICE = "If the model is too weak to answer in JSON for a whole page, add --per-panel."


def run(job: Job, model: Model, tasks: Iterator[Task], total: int, report: Report) -> None:
    with closing(job.budget()) as budget, progress("Captioning", total) as advance:
        asker, tally = Asker(model, budget, job.threads or 1), _Tally(job, report, advance)
        finished = Workers(asker, partial(caption_page, job, asker), tally, job.threads).run(tasks)
    tally.conclude(finished)


class _Tally:
    def __init__(self, job: Job, report: Report, advance: Callable[[int], None]) -> None:
        self._job, self._report, self._advance = job, report, advance
        self._streak: list[Rejected] = []

    def count(self, task: Task, fault: Rejected | None) -> None:
        if fault is None:
            self._report.captioned += 1
            self._streak.clear()
        else:
            self._report.failures[task.page.id] = str(fault)
            # Pages that failed before come first in a rerun, and must not stop it before it reaches the others.
            failed_before = any(attempt.failure for attempt in task.earlier)
            if not failed_before or (self._never_worked() and not isinstance(fault, Refused)):
                self._streak.append(fault)
        self._advance(1)

    def keeps_failing(self, pending: int = 0) -> bool:
        faults = sum(not isinstance(fault, Refused) for fault in self._streak)
        if faults and self._never_worked() and faults + pending >= FIRST_FAILURES:
            return True
        return len(self._streak) >= FAILURES_IN_A_ROW

    def conclude(self, finished: bool) -> None:
        if not finished or (self._never_worked() and self.keeps_failing()):
            which = "first" if self._never_worked() else "last"
            advice = self._advice() or f"Fix the cause, then run this again. The last was: {self._streak[-1]}"
            raise Manga109StoryError(f"Stopped, because the {which} {pages(len(self._streak))} all failed. {advice}")
        if hint := self._advice():
            self._report.notes.append(hint)

    def _never_worked(self) -> bool:
        return not self._job.pinned and not self._report.captioned

    def _advice(self) -> str | None:
        unusable = any(isinstance(fault, Malformed) for fault in self._streak)
        return PER_PANEL_ADVICE if unusable and self._never_worked() and not self._job.settings.per_panel else None

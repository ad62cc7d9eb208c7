"""Keeping many pages in flight, and ending a run without losing a reply that was paid for."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from functools import partial
from queue import Empty, SimpleQueue

from manga109story import llm
from manga109story.captioning.job import Job
from manga109story.captioning.reply import Malformed
from manga109story.captioning.report import Report, pages
from manga109story.captioning.selection import Task
from manga109story.cli.progress import progress
from manga109story.errors import Manga109StoryError
from manga109story.llm.asker import Asker
from manga109story.llm.faults import Refused, Rejected
from manga109story.llm.retry import Cancelled

FIRST_FAILURES = 5  # So many failures before any success mean that the model cannot do the job.
FAILURES_IN_A_ROW = 25  # Later on, so many mean that something broke. A few hard pages together do not.
GRACE = 25.0  # Seconds that a run which must stop waits for replies in flight.
POLL = 0.5  # Seconds. On Windows, Ctrl-C cannot break an endless wait.
PER_PANEL_ADVICE = "If the model is too weak to answer in JSON for a whole page, add --per-panel."


def run(job: Job, work: Callable[[Job, Asker, Task], None], tasks: Iterator[Task], total: int, report: Report) -> None:
    """Call `work` for each task. It stores what it gets, and raises `Rejected` for a page that failed."""
    source = job.model if job.address else job.memory.model_folder or job.model
    concurrency = job.concurrency if job.address else 1
    with (
        closing(llm.connect(source, job.address, job.timeout)) as model,
        closing(job.budget()) as budget,
        progress("Captioning", total) as advance,
    ):
        asker = Asker(model, budget, concurrency)
        workers = _Workers(job, partial(work, job, asker), report, advance)
        try:
            workers.run_all(tasks, concurrency)
        except BaseException:
            asker.cancel()
            workers.wait_for_replies()
            raise


class _Workers:
    """A thread for each page in flight. It stores its own reply, so Ctrl-C never falls inside a write."""

    def __init__(self, job: Job, work: Callable[[Task], None], report: Report, advance: Callable[[int], None]) -> None:
        self._job, self._work, self._report, self._advance = job, work, report, advance
        self._finished: SimpleQueue[tuple[Task, Exception | None]] = SimpleQueue()
        self._in_flight = 0
        self._streak: list[Rejected] = []

    def run_all(self, tasks: Iterator[Task], concurrency: int) -> None:
        for task in tasks:
            # Failures come back sooner than successes, so the pages in flight are awaited before giving up.
            while self._in_flight >= concurrency or (self._in_flight and self._keeps_failing(pending=self._in_flight)):
                self._count_result()
            self._stop_if_failing()
            self._start(task)
        while self._in_flight:
            self._count_result()
        if self._never_worked():
            self._stop_if_failing()
        if advice := self._advice():
            self._report.notes.append(advice)

    def wait_for_replies(self) -> None:
        """Wait a while for the replies in flight."""
        start, said = time.monotonic(), False
        while self._in_flight and self._job.address and (waited := time.monotonic() - start) < GRACE:
            if waited >= POLL and not said:
                print("Stopping once the replies in flight are stored. Ctrl-C leaves now.", file=sys.stderr)
                said = True
            with suppress(Exception):  # The first cause of the stop is the one to report.
                self._count_result()

    def _start(self, task: Task) -> None:
        self._in_flight += 1
        if self._job.address:
            threading.Thread(target=self._run_one, args=[task], daemon=True).start()
        else:  # Ctrl-C stops a local model only in the main thread.
            self._run_one(task)

    def _run_one(self, task: Task) -> None:
        try:
            self._work(task)
        except Exception as error:
            self._finished.put((task, error.with_traceback(None) if isinstance(error, Rejected) else error))
        else:
            self._finished.put((task, None))

    def _count_result(self) -> None:
        try:
            task, error = self._finished.get(timeout=POLL)
        except Empty:
            return
        self._in_flight -= 1
        if error is None:
            self._report.captioned += 1
            self._streak.clear()
        elif isinstance(error, Rejected):
            self._report.failures[task.page.id] = str(error)
            # Pages that failed before come first in a rerun, and must not stop it before it reaches the others.
            failed_before = any(attempt.failure for attempt in task.earlier)
            if not failed_before or (self._never_worked() and not isinstance(error, Refused)):
                self._streak.append(error)
        elif isinstance(error, Cancelled):
            return
        else:
            raise error
        self._advance(1)

    def _never_worked(self) -> bool:
        return not self._job.pinned and not self._report.captioned

    def _keeps_failing(self, pending: int = 0) -> bool:
        """Whether to give up, if `pending` more pages fail too."""
        faults = sum(not isinstance(fault, Refused) for fault in self._streak)
        if faults and self._never_worked() and faults + pending >= FIRST_FAILURES:
            return True
        return len(self._streak) >= FAILURES_IN_A_ROW

    def _stop_if_failing(self) -> None:
        if self._keeps_failing():
            which = "first" if self._never_worked() else "last"
            advice = self._advice() or f"Fix the cause, then run this again. The last was: {self._streak[-1]}"
            raise Manga109StoryError(f"Stopped, because the {which} {pages(len(self._streak))} all failed. {advice}")

    def _advice(self) -> str | None:
        unusable = any(isinstance(fault, Malformed) for fault in self._streak)
        return PER_PANEL_ADVICE if unusable and self._never_worked() and not self._job.settings.per_panel else None

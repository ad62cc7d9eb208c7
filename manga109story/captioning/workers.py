"""Keeping many requests in flight, and ending a run without losing a reply that was paid for."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Generic, Protocol, TypeVar

from manga109story.llm.asker import Asker
from manga109story.llm.faults import Rejected
from manga109story.llm.retry import Cancelled

FIRST_FAILURES = 5  # So many failures before any success mean that the model cannot do the job.
FAILURES_IN_A_ROW = 25  # Later on, so many mean that something broke. A few hard pages together do not.
GRACE = 25.0  # Seconds that a run which must stop waits for replies in flight.
POLL = 0.5  # Seconds. On Windows, Ctrl-C cannot break an endless wait.

Task = TypeVar("Task")
Counted = TypeVar("Counted", contravariant=True)


class Tally(Protocol[Counted]):
    def count(self, task: Counted, fault: Rejected | None) -> None: ...

    def keeps_failing(self, pending: int = 0) -> bool:
        """Whether to give up, if `pending` more tasks fail too."""


class Workers(Generic[Task]):
    """A thread for each task in flight. It stores its own reply, so Ctrl-C never falls inside a write.

    `work` stores what it gets, and raises `Rejected` for a task that failed. A local model has no `concurrency`.
    """

    def __init__(self, asker: Asker, work: Callable[[Task], None], tally: Tally[Task], concurrency: int | None) -> None:
        self._asker, self._work, self._tally, self._concurrency = asker, work, tally, concurrency
        self._finished: SimpleQueue[tuple[Task, Exception | None]] = SimpleQueue()
        self._in_flight = 0

    def run(self, tasks: Iterator[Task]) -> bool:
        """Returns False if it gave up, because the tasks kept failing."""
        try:
            return self._run(tasks)
        except BaseException:
            self._asker.cancel()
            self._wait_for_replies()
            raise

    def _run(self, tasks: Iterator[Task]) -> bool:
        for task in tasks:
            if self._tally.keeps_failing() and not self._in_flight:
                return False
            self._start(task)
            while self._must_wait():  # The next task is made only once it can start, so that it is up to date.
                self._count_result()
        while self._in_flight:
            self._count_result()
        return True

    def _must_wait(self) -> bool:
        if self._in_flight >= (self._concurrency or 1):
            return True
        # Failures come back sooner than successes, so the tasks in flight are awaited before giving up.
        return self._in_flight > 0 and self._tally.keeps_failing(pending=self._in_flight)

    def _wait_for_replies(self) -> None:
        start, said = time.monotonic(), False
        while self._in_flight and self._concurrency and (waited := time.monotonic() - start) < GRACE:
            if waited >= POLL and not said:
                print("Stopping once the replies in flight are stored. Ctrl-C leaves now.", file=sys.stderr)
                said = True
            with suppress(Exception):  # The first cause of the stop is the one to report.
                self._count_result()

    def _start(self, task: Task) -> None:
        self._in_flight += 1
        if self._concurrency:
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
        if error is None or isinstance(error, Rejected):
            self._tally.count(task, error)
        elif not isinstance(error, Cancelled):
            raise error

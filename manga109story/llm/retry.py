"""Trying again after faults that can clear, and slowing every thread down when the server limits them."""

import random
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from manga109story.errors import Manga109StoryError
from manga109story.llm.faults import Limited, TimedOut, Transient, Unreachable

TRIES = 5
LIMITED_TRIES = 10  # With the doubling waits, these outlast a limit that is counted by the minute.
FIRST_WAIT = 0.5  # Seconds, doubled with each try.
LONGEST_WAIT = 60.0
LONGEST_RETRY_AFTER = 600.0  # A server that asks for more has a daily limit, and the user should know.
NOTICEABLE_WAIT = 10.0

Result = TypeVar("Result")


class Cancelled(Exception):
    """The run is ending, so the request was not sent."""


class Throttle:
    """Shared by the threads of one run.

    A rate limit pauses them all. It or a timeout halves the requests allowed in flight, which grow back as in TCP.
    """

    def __init__(self, concurrency: int) -> None:
        self._most = concurrency
        self._allowed = float(concurrency)
        self._in_flight = 0
        self._paused_until = 0.0
        self._pauses = 0  # Since the last success.
        self._changed = threading.Condition()
        self._cancelled = threading.Event()

    def cancel(self) -> None:
        """Send nothing more. Requests in flight go on."""
        self._cancelled.set()
        with self._changed:
            self._changed.notify_all()

    def raise_if_cancelled(self) -> None:
        if self._cancelled.is_set():
            raise Cancelled

    def with_retries(self, attempt: Callable[[], Result]) -> Result:
        failed = limited = 0
        while True:
            try:
                with self._slot():
                    return attempt()
            except Limited as fault:
                if self._pauses > LIMITED_TRIES:
                    raise Manga109StoryError(f"The server keeps limiting requests ({fault}). Try later.") from None
                limited += 1
                if limited > TRIES * LIMITED_TRIES:  # Others pass meanwhile, so the fault is this request's own.
                    raise
            except Transient as fault:
                failed += 1
                if failed < TRIES:
                    self._cancelled.wait(_wait(fault, failed - 1))
                elif isinstance(fault, Unreachable):
                    raise Manga109StoryError(f"{fault}. Check the address, and that the server is running.") from None
                else:
                    raise

    @contextmanager
    def _slot(self) -> Iterator[None]:
        self._wait_for_slot()
        try:
            yield
        except Limited as fault:
            self._slow_down(fault)
            raise
        except TimedOut:
            self._halve()
            raise
        else:
            with self._changed:
                self._pauses = 0
                self._allowed = min(self._most, self._allowed + 1 / self._allowed)
        finally:
            with self._changed:
                self._in_flight -= 1
                self._changed.notify_all()

    def _wait_for_slot(self) -> None:
        with self._changed:
            while not self._cancelled.is_set():
                pause = self._paused_until - time.monotonic()
                if pause <= 0 and self._in_flight < int(self._allowed):
                    self._in_flight += 1
                    return
                self._changed.wait(pause if pause > 0 else None)
        raise Cancelled

    def _halve(self) -> None:
        with self._changed:
            self._allowed = max(1.0, self._allowed / 2)

    def _slow_down(self, fault: Limited) -> None:
        with self._changed:
            now, wait = time.monotonic(), _wait(fault, self._pauses)
            if now >= self._paused_until:  # Requests that were limited together count once.
                self._pauses += 1
                self._halve()
                if wait >= NOTICEABLE_WAIT:
                    print(f"The server is limiting requests. Waiting {wait:.0f} s.", file=sys.stderr)
            self._paused_until = max(self._paused_until, now + wait)


def _wait(fault: Transient, earlier: int) -> float:
    if not fault.wait:
        return min(LONGEST_WAIT, FIRST_WAIT * 2**earlier) * random.uniform(0.75, 1.25)
    if fault.wait > LONGEST_RETRY_AFTER:
        raise Manga109StoryError(f"The server asks to wait {fault.wait / 60:.0f} minutes ({fault}). Try again then.")
    return fault.wait

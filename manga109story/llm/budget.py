"""Keeping the cost of requests within a budget. The most that one may cost is put on disk before it is sent."""

import math
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, NamedTuple, TypeVar

from manga109story.errors import Manga109StoryError
from manga109story.llm.chat import Answer, Question
from manga109story.llm.faults import Lost, Rejected
from manga109story.llm.retry import Cancelled
from manga109story.schema import Record
from manga109story.storage import files, journal

MILLION = 1_000_000
BATCH_SHARE = 0.5  # The Batch API's price, as a share of the listed one.

# How far a request's real input tokens may lie above the estimate, and above the largest count seen so far.
ABOVE_ESTIMATE = 1.5
ABOVE_LARGEST = 2  # A whole spread after single pages.
BEFORE_ANY_COUNT = 30  # Some cheap models count an image as over thirty times the usual tokens.

Value = TypeVar("Value")


class Prices(Record):
    """The listed prices of a million tokens, in any one currency."""

    input: float
    output: float

    def of(self, input_tokens: float, output_tokens: float, batch: bool = False) -> float:
        return (input_tokens * self.input + output_tokens * self.output) / MILLION * (BATCH_SHARE if batch else 1)


def is_metered(reply: Any) -> bool:
    """Whether a reply, fresh or stored, came with its usage."""
    return bool(reply.input_tokens) and reply.output_tokens is not None


def amount(money: float) -> str:
    return f"${money:,.2f}" if money >= 1 else f"${money:.4f}"


class Earlier(NamedTuple):
    """What the stored replies and the open batches of earlier runs take from a budget."""

    spent: float = 0
    in_batches: float = 0
    largest: int = 0
    """The most input tokens that the server counted for one reply."""
    unmetered: int = 0
    """Replies that came without their usage."""


class Unconfirmed(Record):
    """Requests that may have been billed, and whose cost no stored reply tells, with the most tokens they may use.

    A line of the record adds a request before it is sent. Another takes it back, by negative numbers, once its cost
    is stored or is known to be nothing. So whatever a timeout or a kill leaves open stays in the sum.
    """

    requests: int = 0
    input_tokens: int = 0
    output_tokens: int = 0


def unconfirmed(record: Path) -> Unconfirmed:
    lines = list(journal.read(record, Unconfirmed))
    return Unconfirmed(**{field: sum(getattr(line, field) for line in lines) for field in Unconfirmed.model_fields})


class Budget:
    """Shared by the threads of one run, which is alone in writing to `record`."""

    def __init__(self, limit: float | None, prices: Prices | None, earlier: Earlier, record: Path) -> None:
        self._limit = math.inf if limit is None else limit
        self._prices = prices or Prices(input=0, output=0)
        self._spent, self._in_batches, self._largest, self._unmetered = earlier
        self._record, open_requests = record, unconfirmed(record)
        self._spent += self._prices.of(open_requests.input_tokens, open_requests.output_tokens)
        self._file: IO[bytes] = record.open("ab")
        self._in_flight: list[float] = []
        self._changed = threading.Condition()

    def spend(self, question: Question, ask: Callable[[Question], Answer], store: Callable[[Answer], Value]) -> Value:
        """Ask once there is room. `store` stores the answer's usage, also when it then raises `Rejected`."""
        held, most = self._hold(question)
        answer, confirmed = None, False
        try:
            if self._limit < math.inf:  # Without this the record outlasts a kill, but not a power cut.
                os.fsync(self._file.fileno())
            answer = ask(question)
            value = store(answer)
            confirmed = True  # A later run finds a stored reply that has no usage: see `Earlier.unmetered`.
            return value
        except (Manga109StoryError, Cancelled) as fault:
            confirmed = is_metered(answer) and isinstance(fault, Rejected) if answer else not isinstance(fault, Lost)
            raise
        finally:
            self._release(held, most, answer, confirmed)

    def close(self) -> None:
        """Shorten the record to its sum."""
        with self._changed, suppress(OSError):  # On a full disk it stays as long as it is.
            self._file.close()
            if (left := unconfirmed(self._record)).requests:
                files.write(self._record, left.model_dump_json())
            else:
                self._record.unlink()

    def hold_for_batch(self, question: Question) -> float | None:
        """Set aside and return the most that a request in a batch may cost, or None when there is no room."""
        held = self._room_for(question, batch=True)
        self._in_batches += held or 0
        return held

    def exhausted(self, question: Question, batch: bool) -> Manga109StoryError:
        held = f", {amount(self._in_batches)} is set aside for open batches" if self._in_batches else ""
        return Manga109StoryError(
            f"Stopped at the budget of {amount(self._limit)}: {amount(self._spent)} is or may be spent{held}, "
            f"and the next request may cost up to {amount(self._most(question, batch))}. Raise --budget to go on."
        )

    def _hold(self, question: Question) -> tuple[float, tuple[int, int]]:
        """Wait for room and record the request. Returns the money that is held, and the most tokens it may use."""
        with self._changed:
            while (held := self._room_for(question, batch=False)) is None:
                if not self._in_flight:
                    raise self.exhausted(question, batch=False)
                self._changed.wait()
            most = self._most_tokens(question)
            self._write(1, *most)
            self._in_flight.append(held)
        return held, most

    def _release(self, held: float, most: tuple[int, int], answer: Answer | None, confirmed: bool) -> None:
        with self._changed:
            self._in_flight.remove(held)
            self._changed.notify_all()
            if answer and is_metered(answer):
                self._spent += self._prices.of(answer.input_tokens or 0, answer.output_tokens or 0)
            elif answer or not confirmed:
                self._spent += self._prices.of(*most)
            if answer:
                self._largest = max(self._largest, answer.input_tokens or 0)
            if confirmed:
                self._write(-1, -most[0], -most[1])

    def _write(self, requests: int, input_tokens: int, output_tokens: int) -> None:
        """The file stays open, since `journal.append` opens and syncs it for every line."""
        line = Unconfirmed(requests=requests, input_tokens=input_tokens, output_tokens=output_tokens)
        self._file.write(b"\n" + line.model_dump_json().encode())
        self._file.flush()

    def _room_for(self, question: Question, batch: bool) -> float | None:
        # Earlier runs' replies without usage count at their worst too, which only a request can put a price on.
        self._spent, self._unmetered = self._spent + self._unmetered * self._most(question, batch), 0
        outstanding = self._in_batches + sum(self._in_flight)
        room = self._limit - self._spent - outstanding
        most = self._most(question, batch, ABOVE_ESTIMATE if self._largest else BEFORE_ANY_COUNT)
        if most <= room:
            return most
        # Only a reply can tell how the model counts, so one request may go ahead alone, holding all the room.
        return room if not outstanding and self._most(question, batch) <= room else None

    def _most(self, question: Question, batch: bool, margin: float = ABOVE_ESTIMATE) -> float:
        return self._prices.of(*self._most_tokens(question, margin), batch)

    def _most_tokens(self, question: Question, margin: float = ABOVE_ESTIMATE) -> tuple[int, int]:
        return max(math.ceil(question.input_tokens * margin), self._largest * ABOVE_LARGEST), question.max_tokens

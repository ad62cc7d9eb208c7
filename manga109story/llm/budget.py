"""Keeping the cost of requests within a budget. The most that one may cost is set aside before it is sent."""

import math
import threading
from collections.abc import Callable
from typing import NamedTuple

from manga109story.errors import Manga109StoryError
from manga109story.llm.chat import Answer, Question
from manga109story.llm.faults import Lost
from manga109story.schema import Record

MILLION = 1_000_000
BATCH_SHARE = 0.5  # The Batch API's price, as a share of the listed one.

# How far a request's real input tokens may lie above the estimate, and above the largest count seen so far.
ABOVE_ESTIMATE = 1.5
ABOVE_LARGEST = 2  # A whole spread after single pages.
BEFORE_ANY_COUNT = 30  # Some cheap models count an image as over thirty times the usual tokens.


class Prices(Record):
    """The listed prices of a million tokens, in any one currency."""

    input: float
    output: float

    def of(self, input_tokens: float, output_tokens: float, batch: bool = False) -> float:
        return (input_tokens * self.input + output_tokens * self.output) / MILLION * (BATCH_SHARE if batch else 1)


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


class Budget:
    def __init__(self, limit: float | None, prices: Prices | None, earlier: Earlier) -> None:
        self._limit = math.inf if limit is None else limit
        self._prices = prices or Prices(input=0, output=0)
        self._spent, self._in_batches, self._largest, self._unmetered = earlier
        self._in_flight: list[float] = []
        self._changed = threading.Condition()

    def spend(self, question: Question, ask: Callable[[], Answer]) -> Answer:
        """Ask once there is room. A reply that was lost, or that reports no usage, counts as the most it may cost."""
        with self._changed:
            while (held := self._room_for(question, batch=False)) is None:
                if not self._in_flight:
                    raise self.exhausted(question, batch=False)
                self._changed.wait()
            self._in_flight.append(held)
        paid, counted = 0.0, 0
        try:
            answer = ask()
            counted = answer.input_tokens or 0
            metered = counted and answer.output_tokens is not None
            paid = self._prices.of(counted, answer.output_tokens or 0) if metered else self._most(question, batch=False)
            return answer
        except Lost:
            paid = self._most(question, batch=False)
            raise
        finally:
            with self._changed:
                self._in_flight.remove(held)
                self._spent += paid
                self._largest = max(self._largest, counted)
                self._changed.notify_all()

    def hold_for_batch(self, question: Question) -> float | None:
        """Set aside and return the most that a request in a batch may cost, or None when there is no room."""
        held = self._room_for(question, batch=True)
        self._in_batches += held or 0
        return held

    def exhausted(self, question: Question, batch: bool) -> Manga109StoryError:
        held = f", {amount(self._in_batches)} is set aside for open batches" if self._in_batches else ""
        return Manga109StoryError(
            f"Stopped at the set's budget of {amount(self._limit)}: {amount(self._spent)} is spent{held}, "
            f"and the next request may cost up to {amount(self._most(question, batch))}. Raise --budget to go on."
        )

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
        input_tokens = max(question.input_tokens * margin, self._largest * ABOVE_LARGEST)
        return self._prices.of(input_tokens, question.max_tokens, batch)

"""Keeping a set's cost within its budget. The most that a request may cost is set aside before it is sent."""

import math
import threading
from collections.abc import Callable

from manga109story.captioning import batch_records, cost
from manga109story.captioning.job import Job
from manga109story.captioning.memory import Prices
from manga109story.captioning.questions import Draft
from manga109story.errors import Manga109StoryError
from manga109story.llm.chat import Answer
from manga109story.llm.faults import Lost
from manga109story.workspace.caption_sets import Caption

# How far a request's real input tokens may lie above the estimate, and above the largest count seen so far.
ABOVE_ESTIMATE = 1.5
ABOVE_LARGEST = 2  # A whole spread after single pages.
BEFORE_ANY_COUNT = 30  # Some cheap models count an image as over thirty times the usual tokens.


class Budget:
    def __init__(self, job: Job) -> None:
        self._limit = math.inf if job.memory.budget is None else job.memory.budget
        self._prices = job.memory.prices or Prices(input=0, output=0)
        self._spent = cost.spent(job.workspace, job.name).money or 0.0
        self._largest = self._unmetered = 0
        for reply in cost.paid(job.workspace, job.name):
            self._largest = max(self._largest, reply.input_tokens or 0)
            if isinstance(reply, Caption) and not reply.input_tokens:
                self._unmetered += len(reply.panels) + 1 if job.settings.per_panel else 1
        self._in_batches = sum(batch.held for batch in batch_records.open_batches(job.workspace, job.name))
        self._in_flight: list[float] = []
        self._changed = threading.Condition()

    def spend(self, draft: Draft, ask: Callable[[], Answer]) -> Answer:
        """Ask once there is room. A reply that was lost, or that reports no usage, counts as the most it may cost."""
        with self._changed:
            while (held := self._room_for(draft, batch=False)) is None:
                if not self._in_flight:
                    raise self.exhausted(draft, batch=False)
                self._changed.wait()
            self._in_flight.append(held)
        paid, counted = 0.0, 0
        try:
            answer = ask()
            counted = answer.input_tokens or 0
            metered = counted and answer.output_tokens is not None
            paid = self._prices.of(counted, answer.output_tokens or 0) if metered else self._most(draft, batch=False)
            return answer
        except Lost:
            paid = self._most(draft, batch=False)
            raise
        finally:
            with self._changed:
                self._in_flight.remove(held)
                self._spent += paid
                self._largest = max(self._largest, counted)
                self._changed.notify_all()

    def hold_for_batch(self, draft: Draft) -> float | None:
        """Set aside and return the most that a request in a batch may cost, or None when there is no room."""
        held = self._room_for(draft, batch=True)
        self._in_batches += held or 0
        return held

    def exhausted(self, draft: Draft, batch: bool) -> Manga109StoryError:
        held = f", {cost.amount(self._in_batches)} is set aside for open batches" if self._in_batches else ""
        return Manga109StoryError(
            f"Stopped at the set's budget of {cost.amount(self._limit)}: {cost.amount(self._spent)} is spent{held}, "
            f"and the next request may cost up to {cost.amount(self._most(draft, batch))}. Raise --budget to go on."
        )

    def _room_for(self, draft: Draft, batch: bool) -> float | None:
        # Earlier runs' replies without usage count at their worst too, which only a request can put a price on.
        self._spent, self._unmetered = self._spent + self._unmetered * self._most(draft, batch), 0
        outstanding = self._in_batches + sum(self._in_flight)
        room = self._limit - self._spent - outstanding
        most = self._most(draft, batch, ABOVE_ESTIMATE if self._largest else BEFORE_ANY_COUNT)
        if most <= room:
            return most
        # Only a reply can tell how the model counts, so one request may go ahead alone, holding all the room.
        return room if not outstanding and self._most(draft, batch) <= room else None

    def _most(self, draft: Draft, batch: bool, margin: float = ABOVE_ESTIMATE) -> float:
        input_tokens = max(draft.input_tokens * margin, self._largest * ABOVE_LARGEST)
        return self._prices.of(input_tokens, draft.question.max_tokens, batch)

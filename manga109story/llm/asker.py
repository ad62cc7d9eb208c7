"""Getting a usable reply to a question: within the budget, with retries, and with one more try if it is unusable."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from manga109story.llm.budget import Budget
from manga109story.llm.chat import Answer, Model, Question
from manga109story.llm.faults import Rejected, Unusable
from manga109story.llm.retry import Throttle

Value = TypeVar("Value")


class Asker:
    """Shared by the threads of one run. It knows nothing of what the questions are about."""

    def __init__(self, model: Model, budget: Budget, concurrency: int) -> None:
        self._model, self._budget, self._throttle = model, budget, Throttle(concurrency)

    def ask(self, question: Question, keep: Callable[[Answer], Value], failed: Callable[[Rejected], object]) -> Value:
        """`keep` checks and stores an answer, or raises `Rejected`. `failed` stores each try that gave nothing."""
        try:
            return self._try(question, keep, failed)
        except Unusable as fault:
            return self._try(question.after(fault.answer), keep, failed)

    def cancel(self) -> None:
        """Send nothing more. Requests in flight go on."""
        self._throttle.cancel()

    def _try(self, question: Question, keep: Callable[[Answer], Value], failed: Callable[[Rejected], object]) -> Value:
        answer = None
        try:
            answer = self._throttle.with_retries(lambda: self._budget.spend(question, partial(self._send, question)))
            return keep(answer)
        except Rejected as fault:
            fault.answer = answer
            failed(fault)
            raise

    def _send(self, question: Question) -> Answer:
        self._throttle.raise_if_cancelled()  # The run may have ended while this waited for room in the budget.
        return self._model.ask(question)

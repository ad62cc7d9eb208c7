"""Getting a usable reply to a question: within the budget, with retries, and with one more try if it is unusable."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from manga109story.llm.budget import Budget
from manga109story.llm.chat import Answer, Model, Question
from manga109story.llm.faults import Rejected, Unusable, check_input
from manga109story.llm.retry import Throttle

Value = TypeVar("Value")


class Asker:
    """Shared by the threads of one run. It knows nothing of what the questions are about."""

    def __init__(self, model: Model, budget: Budget, concurrency: int) -> None:
        self._model, self._budget, self._throttle = model, budget, Throttle(concurrency)
        self._thinks = False

    def ask(
        self,
        question: Question,
        keep: Callable[[Answer], Value],
        failed: Callable[[Rejected], object],
        before_sending: Callable[[], None] = lambda: None,
    ) -> Value:
        """`keep` checks and stores an answer, or raises `Rejected`. `failed` stores each try that gave nothing.

        `before_sending` runs before each try, and raises `Rejected` or `Cancelled` if the question may no longer go.
        """

        def send(question: Question) -> Answer:
            self._throttle.raise_if_cancelled()  # The run may have ended while this waited for room in the budget.
            before_sending()
            return self._model.ask(question)

        question = question.with_room_to_think() if self._thinks else question
        try:
            return self._try(question, send, keep, failed)
        except Unusable as fault:
            answer = fault.answer or Answer("")
        # The same question would often get the same answer, so it gains room or a reminder.
        question = question.with_more_room() if answer.cut_off else question.with_reminder()
        if answer.only_thought:
            self._thinks, question = True, question.with_room_to_think()
        return self._try(question, send, keep, failed)

    def cancel(self) -> None:
        """Send nothing more. Requests in flight go on."""
        self._throttle.cancel()

    def _try(
        self,
        question: Question,
        send: Callable[[Question], Answer],
        keep: Callable[[Answer], Value],
        failed: Callable[[Rejected], object],
    ) -> Value:
        def store(answer: Answer) -> Value:
            try:
                check_input(question, answer)
                return keep(answer)
            except Rejected as fault:
                fault.answer = answer
                failed(fault)
                raise

        try:
            return self._throttle.with_retries(partial(self._budget.spend, question, send, store))
        except Rejected as fault:
            if fault.answer is None:
                failed(fault)
            raise

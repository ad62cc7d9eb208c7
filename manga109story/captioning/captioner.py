"""Captioning one page: asking, checking the reply, asking once more if it is unusable, and storing."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TypeVar

from manga109story.captioning import questions, reply
from manga109story.captioning.budget import Budget
from manga109story.captioning.job import Job
from manga109story.captioning.ledger import Ledger
from manga109story.captioning.questions import Draft
from manga109story.captioning.reply import Reply, Unusable
from manga109story.captioning.selection import Task
from manga109story.llm.chat import Answer, Model, Question
from manga109story.llm.faults import Rejected
from manga109story.llm.retry import Patience
from manga109story.storage import files

Value = TypeVar("Value")


class Captioner:
    """Shared by the threads of one run."""

    def __init__(self, job: Job, model: Model, patience: Patience) -> None:
        self._job, self._model, self._patience = job, model, patience
        self._ledger, self._budget = Ledger(job), Budget(job)
        # One thread makes all images, so only one is decoded at a time, and its memory serves the next.
        self._images = ThreadPoolExecutor(1)

    def caption(self, task: Task) -> None:
        """Store the page's caption, or store the reason why there is none and raise it."""
        try:
            if self._job.settings.per_panel:
                self._panel_by_panel(task)
            else:
                self._at_once(task)
        except Rejected as fault:
            self._ledger.attempt(task.ticket, fault.answer, failure=str(fault))
            raise

    def _at_once(self, task: Task) -> None:
        page, settings = task.page, self._job.settings
        image = self._images.submit(questions.page_image, self._job.workspace.root, page, settings).result()
        draft = questions.about_page(page, settings, self._job.memory.local).changed(jpeg=image)
        written, answer = self._ask(task, draft, partial(reply.read_page, count=len(page.panels)))
        self._ledger.caption(task.ticket, written, [answer])

    def _panel_by_panel(self, task: Task) -> None:
        page, settings = task.page, self._job.settings
        parts = [attempt for attempt in task.earlier if attempt.text]
        known = {part.question: part.text for part in parts if part.text}
        captions = []
        for panel in page.panels:
            draft = questions.about_panel(page, panel, settings)
            key = files.digest(page.fingerprint, panel.id, panel.box, draft.question.text)
            if key not in known:
                image = self._images.submit(questions.panel_image, self._job.workspace.root, page, panel.box).result()
                known[key], answer = self._ask(task, draft.changed(jpeg=image), reply.read_sentences)
                parts.append(self._ledger.attempt(task.ticket, answer, question=key, text=known[key]))
            captions.append(known[key])
        story, answer = self._ask(task, questions.about_story(captions, settings), reply.read_sentences)
        self._ledger.caption(task.ticket, Reply(captions, story, flags=None), [*parts, answer])

    def _ask(
        self, task: Task, draft: Draft, read: Callable[[Answer], Value], last: bool = False
    ) -> tuple[Value, Answer]:
        answer = self._patience.insist(lambda: self._budget.spend(draft, partial(self._send, draft.question)))
        try:
            return read(answer), answer
        except Rejected as fault:
            fault.answer = answer
            if last or not isinstance(fault, Unusable):
                raise
            self._ledger.attempt(task.ticket, answer, failure=str(fault))
        return self._ask(task, self._second_try(task, draft, answer), read, last=True)

    def _send(self, question: Question) -> Answer:
        self._patience.check()  # The run may have ended while this waited for room in the budget.
        return self._model.ask(question)

    def _second_try(self, task: Task, draft: Draft, answer: Answer) -> Draft:
        """The same question would often get the same answer, so it gains room or a reminder."""
        question = draft.question
        if answer.cut_off and not self._job.settings.max_tokens:
            return draft.changed(max_tokens=2 * question.max_tokens)
        reminder = f"Give only the JSON, with each of the numbers 1 to {len(task.page.panels)} exactly once."
        return draft.changed(text=f"{question.text}\n\n{reminder if question.schema else 'Answer briefly.'}")

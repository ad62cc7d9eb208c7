"""Captioning one page with direct requests: all of it at once, or panel by panel."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache, partial
from typing import Any

from manga109story.captioning import attempts, ledger, prompt, questions, reply
from manga109story.captioning.attempts import Attempt
from manga109story.captioning.job import Job
from manga109story.captioning.selection import Task
from manga109story.llm.asker import Asker
from manga109story.llm.chat import Answer
from manga109story.llm.faults import Rejected
from manga109story.storage import files


@cache
def _image_thread(process: int) -> ThreadPoolExecutor:
    """One thread of a process makes all images, so only one is decoded at a time, and its memory serves the next."""
    return ThreadPoolExecutor(1)


def caption_page(job: Job, asker: Asker, task: Task) -> None:
    """Store the page's caption, or store the reason why there is none and raise it."""
    if job.settings.per_panel:
        _panel_by_panel(job, asker, task)
        return
    question = questions.about_page(task.page, job.settings, job.memory.local, task.earlier, task.around)
    image = _image(job, task, questions.page_image)
    keep = partial(ledger.store_page, job, task.ticket)
    asker.ask(replace(question, jpeg=image), keep, partial(ledger.store_failure, job, task.ticket), task.check_included)


def _panel_by_panel(job: Job, asker: Asker, task: Task) -> None:
    """Each panel's sentence is stored as it arrives, so that an unfinished page is not paid for twice."""
    page, failed = task.page, partial(ledger.store_failure, job, task.ticket)
    parts = attempts.unfinished(task.earlier)
    known = {part.question: part.text for part in parts if part.text}
    captions: list[str] = []

    def keep_panel(key: str, answer: Answer) -> Attempt:
        sentences = reply.read_sentences(answer, job.settings.template)
        ledger.check_mendable(job, task.ticket, sentences)
        known[key] = sentences
        return ledger.store_attempt(job, task.ticket, answer, question=key, text=known[key])

    def keep_story(answer: Answer) -> None:
        written = reply.Reply(captions, reply.read_sentences(answer, prompt.built_in("story")), flags=None)
        ledger.store_caption(job, task.ticket, written, [*parts, answer])

    for panel in page.panels:
        question = questions.about_panel(page, panel, job.settings, task.around)
        key = files.digest(page.fingerprint, panel.id, panel.box, question.text)
        if key not in known:
            image = _image(job, task, questions.panel_image, panel)
            parts.append(
                asker.ask(replace(question, jpeg=image), partial(keep_panel, key), failed, task.check_included)
            )
        captions.append(known[key])
    asker.ask(questions.about_story(captions, job.settings), keep_story, failed, task.check_included)


def _image(job: Job, task: Task, make: Callable[..., bytes], *details: Any) -> bytes:
    try:
        return _image_thread(os.getpid()).submit(make, job.workspace.root, task.page, *details, job.settings).result()
    except Rejected as fault:
        ledger.store_failure(job, task.ticket, fault)
        raise

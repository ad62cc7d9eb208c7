"""Storing each reply the moment that it arrives."""

import threading
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from manga109story.captioning import attempts
from manga109story.captioning.attempts import Attempt
from manga109story.captioning.batch_records import Ticket
from manga109story.captioning.job import Job
from manga109story.captioning.reply import Reply
from manga109story.llm.chat import Answer
from manga109story.storage import journal
from manga109story.workspace import caption_sets
from manga109story.workspace.caption_sets import Caption


class Ledger:
    def __init__(self, job: Job) -> None:
        self._job = job
        # Appends from several threads can overlap on Windows and on network disks.
        self._locks: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)

    def caption(self, ticket: Ticket, reply: Reply, paid: Sequence[Answer | Attempt], batch: str | None = None) -> None:
        caption = Caption(
            page=ticket.page,
            fingerprint=ticket.fingerprint,
            view=ticket.view,
            captioner=self._job.model,
            panels=dict(zip(ticket.panels, reply.captions, strict=True)),
            story=reply.story,
            flags=reply.flags,
            input_tokens=_total([each.input_tokens for each in paid]),
            output_tokens=_total([each.output_tokens for each in paid]),
            batch=batch,
        )
        with self._locks[ticket.book]:
            caption_sets.add(self._job.workspace, self._job.name, ticket.book, caption)

    def attempt(self, ticket: Ticket, answer: Answer | None, **outcome: Any) -> Attempt:
        usage = {"input_tokens": answer.input_tokens, "output_tokens": answer.output_tokens} if answer else {}
        attempt = Attempt(page=ticket.page, captions_before=ticket.captions_before, **(usage | outcome))
        with self._locks[ticket.book]:
            journal.append(attempts.path(self._job.workspace, self._job.name, ticket.book), attempt)
        return attempt


def _total(counts: list[int | None]) -> int | None:
    known = [count for count in counts if count is not None]
    return sum(known) if known else None

"""Storing each reply the moment that it arrives, from a direct request or from a batch."""

import threading
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from manga109story.captioning import attempts
from manga109story.captioning.attempts import Attempt
from manga109story.captioning.batch_records import Ticket
from manga109story.captioning.job import Job
from manga109story.captioning.reply import Reply, read_page
from manga109story.llm.chat import Answer
from manga109story.storage import journal
from manga109story.workspace import caption_sets, moves
from manga109story.workspace.caption_sets import Caption

# One for each book. Appends from several threads can overlap on Windows and on network disks.
_locks: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)


def store_page(job: Job, ticket: Ticket, answer: Answer, batch: str | None = None) -> None:
    """Store the reply for a whole page, or raise `Rejected`."""
    store_caption(job, ticket, read_page(answer, len(ticket.panels), job.settings.template), [answer], batch)


def store_caption(
    job: Job, ticket: Ticket, reply: Reply, paid: Sequence[Answer | Attempt], batch: str | None = None
) -> None:
    caption = Caption(
        page=ticket.page,
        fingerprint=ticket.fingerprint,
        view=ticket.view,
        captioner=job.model,
        panels=dict(zip(ticket.panels, reply.captions, strict=True)),
        story=reply.story,
        flags=reply.flags,
        input_tokens=_total([each.input_tokens for each in paid]),
        output_tokens=_total([each.output_tokens for each in paid]),
        batch=batch,
    )
    with _locks[ticket.book]:
        caption_sets.add(job.workspace, job.name, ticket.book, caption)


def store_failure(job: Job, ticket: Ticket, fault: Exception, batch: str | None = None) -> None:
    store_attempt(job, ticket, getattr(fault, "answer", None), failure=str(fault), batch=batch)


def store_attempt(job: Job, ticket: Ticket, answer: Answer | None, **outcome: Any) -> Attempt:
    usage = {"input_tokens": answer.input_tokens, "output_tokens": answer.output_tokens} if answer else {}
    page = ticket.model_dump(include={"page", "fingerprint", "captions_before"})
    attempt = moves.timed(Attempt(**page, **usage, **outcome))
    with _locks[ticket.book]:
        journal.append(attempts.path(job.workspace, job.name, ticket.book), attempt)
    return attempt


def _total(counts: list[int | None]) -> int | None:
    known = [count for count in counts if count is not None]
    return sum(known) if known else None

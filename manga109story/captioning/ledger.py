"""Storing each reply the moment that it arrives, from a direct request or from a batch."""

import threading
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from manga109story.captioning import attempts, naming
from manga109story.captioning.attempts import Attempt
from manga109story.captioning.batch_records import Ticket
from manga109story.captioning.job import Job
from manga109story.captioning.reply import Reply, read_page
from manga109story.llm.chat import Answer
from manga109story.storage import journal
from manga109story.workspace import caption_sets, moves
from manga109story.workspace.caption_sets import Caption
from manga109story.workspace.translations import Translation

# One for each book. Appends from several threads can overlap on Windows and on network disks.
_locks: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)


def store_page(job: Job, ticket: Ticket, answer: Answer, batch: str | None = None) -> None:
    """Store the reply for a whole page, or raise `Rejected`."""
    written = read_page(answer, len(ticket.panels), job.settings.template, job.settings.fields, len(ticket.texts))
    store_caption(job, ticket, written, [answer], batch)


def store_caption(
    job: Job, ticket: Ticket, reply: Reply, paid: Sequence[Answer | Attempt], batch: str | None = None
) -> None:
    used = Answer(
        "",
        input_tokens=_total([each.input_tokens for each in paid]),
        output_tokens=_total([each.output_tokens for each in paid]),
    )
    caption = caption_of(ticket, reply, job.model, **used.usage, batch=batch)
    if job.settings.is_mended:
        caption = naming.mended(caption, ticket.names)
    caption = naming.with_names(caption, ticket.names)
    if ticket.doubtful and not job.redo.accepts(ticket, caption):
        store_attempt(job, ticket, used, text=caption.model_dump_json(include={"panels", "story"}), batch=batch)
        return
    with _locks[ticket.book]:
        caption_sets.add(job.workspace, job.name, ticket.book, caption)


def caption_of(ticket: Ticket, reply: Reply, captioner: str, **details: Any) -> Caption:
    return Caption(
        page=ticket.page,
        fingerprint=ticket.fingerprint,
        view=ticket.view,
        captioner=captioner,
        panels=dict(zip(ticket.panels, reply.captions, strict=True)),
        story=reply.story,
        flags=reply.flags,
        panel_fields={
            panel: values for panel, values in zip(ticket.panels, reply.panel_fields, strict=False) if values
        },
        page_fields=reply.page_fields or {},
        translations=[
            Translation(**dict(source), text=text)
            for source, text in zip(ticket.texts, reply.translations, strict=True)
            if text
        ],
        **details,
    )


def check_mendable(job: Job, ticket: Ticket, text: str) -> None:
    if job.settings.is_mended:
        naming.in_english(text, ticket.names)


def store_failure(job: Job, ticket: Ticket, fault: Exception, batch: str | None = None) -> None:
    store_attempt(job, ticket, getattr(fault, "answer", None), failure=str(fault), batch=batch)


def store_attempt(job: Job, ticket: Ticket, answer: Answer | None, **outcome: Any) -> Attempt:
    page = ticket.model_dump(include={"page", "fingerprint", "captions_before"})
    attempt = moves.timed(Attempt(**page, **(answer.usage if answer else {}), **outcome))
    with _locks[ticket.book]:
        journal.append(attempts.path(job.workspace, job.name, ticket.book), attempt)
    return attempt


def _total(counts: list[int | None]) -> int | None:
    known = [count for count in counts if count is not None]
    return sum(known) if known else None

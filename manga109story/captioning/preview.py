"""Showing what a run would send and cost, before anything leaves this machine."""

import json
import math
import re
import sys
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from manga109story.captioning import cost, questions
from manga109story.captioning.job import Job
from manga109story.captioning.report import pages
from manga109story.captioning.selection import Selection
from manga109story.errors import Manga109StoryError, UsageError
from manga109story.llm.completions import IMAGE_URL, Dialect, request_body

PRICED_PAGES = 500  # An estimate is made from at most so many pages, evenly spaced.
IMAGE_DATA = re.compile(f'(?<="url": "{IMAGE_URL})([^"]{{24}})([^"]*)')


@dataclass(frozen=True)
class DryRun:
    estimate: str
    page: str | None = None
    request: dict[str, Any] | None = None
    """The body of the page's first request, exactly."""
    prompt: str = ""

    def __str__(self) -> str:
        if self.request is None:
            return self.estimate
        body = json.dumps(self.request, indent=2, ensure_ascii=False)
        body = IMAGE_DATA.sub(lambda data: f"{data[1]}... ({len(data[2]):,} more characters)", body)
        parts = [f"The request for {self.page}:", body, "Its text:", self.prompt, self.estimate, "Nothing was sent."]
        return "\n\n".join(parts)


def dry_run(job: Job, selection: Selection) -> DryRun:
    if not (total := selection.count()):
        return DryRun("No page is left to ask about.")
    (page, _, earlier), root = next(selection.tasks()), job.workspace.root
    if not job.settings.per_panel:
        image = questions.page_image(root, page, job.settings)
    else:
        image = questions.panel_image(root, page, page.panels[0].box) if page.panels else b""
    question = replace(questions.all_about(page, job.settings, job.memory.local, earlier)[0], jpeg=image)
    dialect = job.memory.dialect or (Dialect.of(job.address) if job.address else Dialect(form=None, no_store=False))
    body = json.loads(request_body(job.model, question, dialect))
    return DryRun(estimate(job, selection, total), page.id, body, question.text)


def estimate(job: Job, selection: Selection, total: int) -> str:
    priced = input_tokens = output_tokens = 0
    for task in islice(selection.tasks(), 0, None, math.ceil(total / PRICED_PAGES)):
        asked = questions.all_about(task.page, job.settings)
        priced += 1
        input_tokens += sum(question.input_tokens for question in asked)
        output_tokens += sum(question.likely_tokens for question in asked)
    tokens = input_tokens * total // priced, output_tokens * total // priced
    prices, budget = job.memory.prices, job.memory.budget
    likely = cost.Spent(*tokens, prices.of(*tokens, batch=job.memory.batch) if prices else None)
    where = job.address.url if job.address else "this machine"
    lines = [
        f"Destination: {job.model} at {where}{', through the Batch API' if job.memory.batch else ''}",
        f"To send: {pages(total)}, with their images and dialogue",
        f"Estimate: about {likely}" + ("" if prices else " (--input-price and --output-price give the money)"),
    ]
    if budget is not None:
        lines.append(f"Budget: {cost.amount(budget)} for the whole set")
    return "\n".join(lines)


def confirm(job: Job, selection: Selection, yes: bool) -> int:
    """The number of pages to ask about. Returns only if they stay on this machine, or the user agrees to send them."""
    total = selection.count()
    if total and job.leaves_this_machine:
        print(estimate(job, selection, total), file=sys.stderr)
        if not yes:
            _ask_user()
    return total


def _ask_user() -> None:
    print("If these pages are from Manga109, its licence forbids passing them to third parties.", file=sys.stderr)
    print("Send them? [y/N]", end=" ", file=sys.stderr, flush=True)
    try:
        answer = input()
    except EOFError:
        print(file=sys.stderr)
        raise UsageError("Nothing was sent, since nobody is there to agree. In a script, pass --yes.") from None
    if answer.strip().lower() not in ("y", "yes"):
        raise Manga109StoryError("Nothing was sent.")

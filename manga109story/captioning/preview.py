"""Showing what a run would send and cost, before anything leaves this machine."""

import json
import math
import re
import sys
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from manga109story import llm
from manga109story.captioning import cost, questions
from manga109story.captioning.job import Job
from manga109story.captioning.report import pages
from manga109story.captioning.selection import Selection, Survey
from manga109story.errors import Manga109StoryError, UsageError
from manga109story.llm.address import Address
from manga109story.llm.budget import amount
from manga109story.llm.chat import Question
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
    if not (survey := selection.survey()).total:
        return DryRun("No page is left to ask about.")
    (page, _, earlier, around, _), root = next(selection.tasks()), job.workspace.root
    if job.settings.per_panel:
        image = questions.panel_image(root, page, page.panels[0], job.settings)
    else:
        image = questions.page_image(root, page, job.settings)
    question = replace(questions.all_about(page, job.settings, job.memory.local, earlier, around)[0], jpeg=image)
    request = body(job.model, question, job.address, job.memory.dialect)
    return DryRun(estimate(job, selection, survey), page.id, request, question.text)


def body(model: str, question: Question, address: Address | None, dialect: Dialect | None = None) -> dict[str, Any]:
    dialect = dialect or (Dialect.of(address) if address else Dialect(form=None, no_store=False))
    return json.loads(request_body(model, question, dialect))


def estimate(job: Job, selection: Selection, survey: Survey) -> str:
    priced = input_tokens = output_tokens = 0
    for task in islice(selection.tasks(), 0, None, math.ceil(survey.total / PRICED_PAGES)):
        asked = questions.all_about(task.page, job.settings, around=task.around)
        priced += 1
        input_tokens += sum(question.input_tokens for question in asked)
        output_tokens += sum(question.likely_tokens for question in asked)
    of_pages = input_tokens * survey.total // priced, output_tokens * survey.total // priced
    of_cast = survey.cast.tokens
    prices, batch = job.memory.prices, job.memory.batch
    money = prices.of(*of_pages, batch=batch) + prices.of(*of_cast) if prices else None
    sent = [f"{pages(survey.total)}, with their images and dialogue{', through the Batch API' if batch else ''}"]
    if count := len(survey.cast.subjects):
        sent.append(f"first, for the cast, pictures of {count:,} character(s){' at the full price' if batch else ''}")
    if other := survey.other_pages:
        sent.append(
            f"from {other:,} other {'page' if other == 1 else 'pages'}, dialogue, a story or a character's picture"
        )
    likely = cost.Spent(of_pages[0] + of_cast[0], of_pages[1] + of_cast[1], money)
    return summary(job.model, job.address, sent, likely, job.memory.budget, "the whole set")


def summary(
    model: str, address: Address | None, sent: list[str], likely: cost.Spent, budget: float | None, of: str
) -> str:
    lines = [
        f"Destination: {model} at {address.url if address else 'this machine'}",
        "To send: " + "\n  and ".join(sent),
        f"Estimate: about {likely}"
        + (" (--input-price and --output-price give the money)" if likely.money is None else ""),
    ]
    if budget is not None:
        lines.append(f"Budget: {amount(budget)} for {of}")
    return "\n".join(lines)


def confirm(job: Job, selection: Selection, yes: bool) -> Survey:
    """Returns only if what the run sends stays on this machine, or the user agrees to send it."""
    survey = selection.survey()
    if survey.total and llm.leaves_this_machine(job.model, job.address):
        agree(estimate(job, selection, survey), yes)
    return survey


def agree(estimate: str, yes: bool) -> None:
    print(estimate, file=sys.stderr)
    if yes:
        return
    print("If these pages are from Manga109, its licence forbids passing them to third parties.", file=sys.stderr)
    print("Send them? [y/N]", end=" ", file=sys.stderr, flush=True)
    try:
        answer = input()
    except EOFError:
        print(file=sys.stderr)
        raise UsageError("Nothing was sent, since nobody is there to agree. In a script, pass --yes.") from None
    if answer.strip().lower() not in ("y", "yes"):
        raise Manga109StoryError("Nothing was sent.")

"""The `cast` command. See docs/cast.md."""

import sys
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Unpack

from manga109story import llm
from manga109story.captioning import cast_ledger, cost, preview
from manga109story.captioning.cast_requests import CastRun, Outcome, Wanted
from manga109story.captioning.options import concurrency_and_timeout, prices_and_budget
from manga109story.captioning.preview import DryRun
from manga109story.captioning.report import pages
from manga109story.casting import asking
from manga109story.casting.dictionary import name_characters
from manga109story.errors import UsageError
from manga109story.llm.budget import Budget, Earlier, is_metered
from manga109story.llm.options import SendingOptions, check_keywords
from manga109story.publishing.loader import publish
from manga109story.storage import files, locks
from manga109story.workspace import cast as casts
from manga109story.workspace.folder import Workspace, WorkspaceOption


@dataclass
class CastReport(Outcome):
    notes: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        lines = [f"The model described {self.described:,} of {self.wanted:,} characters."] if self.wanted else []
        if self.failures:
            lines.append("These keep the dictionary's names, and the next run asks again:")
            lines += [f"  {who}: {reason}" for who, reason in sorted(self.failures.items())]
        return "\n".join([*lines, *self.notes])


def cast(
    *, dry_run: bool = False, yes: bool = False, workspace: WorkspaceOption = None, **server: Unpack[SendingOptions]
) -> CastReport | DryRun:
    """Give each named character an English name and a look, in a file for each book that you can edit.

    With --model, a multimodal model is shown each character who has no look yet. Without it, your edits are published.

    Args:
        dry_run: Show the first request and the estimate. Send and store nothing.
        yes: Send to another machine without asking.
        server: Which model is asked, and at what cost.
    """
    check_keywords(server, SendingOptions)
    space, report = Workspace.open(workspace), CastReport()
    if not server.get("model") and (dry_run or server.get("base_url") or server.get("local")):
        raise UsageError("Name the model with --model.")
    if dry_run:
        return _Plan(space, server).dry_run()
    with space.locked():
        report.notes += name_characters(space, space.books(), [book.title for book in space.books()])
    if server.get("model"):
        with locks.held(space.root / "cast-model.lock", "Another `cast --model` is running. Wait for it to end."):
            _Plan(space, server).run(report, yes)
    members = [member for book in space.books() for member in casts.of(space, book)]
    looks = sum(bool(member.look) for member in members)
    report.notes.append(
        f"{looks:,} of {len(members):,} named characters have a look. The casts are in {space.root / casts.FOLDER}."
        if members
        else "No book has named characters, so there is no cast."
    )
    publish(space)
    return report


class _Plan:
    def __init__(self, workspace: Workspace, options: SendingOptions) -> None:
        self.workspace, self.model = workspace, files.as_text(options.get("model") or "")
        self.address = llm.destination(options.get("base_url"), options.get("local", False), options.get("api_key_env"))
        self.concurrency, self.timeout = concurrency_and_timeout(options)
        self.prices, self.limit = prices_and_budget(options)
        self.wanted = Wanted(workspace)
        for book in workspace.books():
            self.wanted.add(book)

    @property
    def folder(self) -> Path:
        return self.workspace.root / casts.FOLDER

    def estimate(self) -> str:
        tokens = self.wanted.tokens
        sent = f"pictures of {len(self.wanted.subjects):,} character(s), cut from {pages(len(self.wanted.pages))}"
        likely = cost.Spent(*tokens, self.prices.of(*tokens) if self.prices else None)
        return preview.summary(self.model, self.address, [sent], likely, self.limit, "all runs of `cast`")

    def dry_run(self) -> DryRun:
        if not self.wanted.subjects:
            return DryRun("No character is left to ask about.")
        first = self.wanted.subjects[0]
        question = asking.with_sheet(self.workspace, first, asking.question(first))
        body = preview.body(self.model, question, self.address)
        return DryRun(self.estimate(), first.member.name, body, question.text)

    def run(self, report: CastReport, yes: bool) -> None:
        if not self.wanted.subjects:
            return
        if llm.leaves_this_machine(self.model, self.address):
            preview.agree(self.estimate(), yes)
        budget = Budget(self.limit, self.prices, self._earlier(), self.folder / "unconfirmed.jsonl")
        try:
            with closing(budget), closing(llm.connect(self.model, self.address, self.timeout)) as model:
                threads = self.concurrency if self.address else None
                CastRun(self.wanted, self.model, self.folder, report).run(model, budget, threads)
        except BaseException:
            if report.described:
                with suppress(OSError):
                    publish(self.workspace)
                print(report, file=sys.stderr)
            raise
        if (used := self._spent()).input_tokens:
            report.notes.append(f"All runs of `cast` have used {used}.")

    def _spent(self) -> cost.Spent:
        return cost.total(cast_ledger.read(self.folder), self.prices)

    def _earlier(self) -> Earlier:
        answered = [each for each in cast_ledger.read(self.folder) if each.answered]
        largest = max((each.input_tokens or 0 for each in answered if each.model == self.model), default=0)
        unmetered = sum(not (each.failure or is_metered(each)) for each in answered)
        return Earlier(self._spent().money or 0, 0, largest, unmetered)

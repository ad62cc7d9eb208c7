"""Asking a model for the names and looks that a cast lacks. What fails keeps the dictionary's name."""

import threading
from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from manga109story.captioning import cast_ledger
from manga109story.captioning.cast_ledger import CastAttempt
from manga109story.captioning.exclusions import Exclusions
from manga109story.captioning.settings import Settings
from manga109story.captioning.workers import FAILURES_IN_A_ROW, FIRST_FAILURES, Workers
from manga109story.casting import asking
from manga109story.casting.asking import Subject
from manga109story.cli.progress import progress
from manga109story.errors import Manga109StoryError
from manga109story.llm.asker import Asker
from manga109story.llm.budget import Budget
from manga109story.llm.chat import Answer, Model
from manga109story.llm.faults import CUT_OFF, Refused, Rejected, Unusable, check_answered
from manga109story.workspace.cast import Who
from manga109story.workspace.folder import Book, Workspace


@dataclass
class Wanted:
    """The characters to ask about."""

    workspace: Workspace
    subjects: list[Subject] = field(default_factory=list)
    _exclusions: dict[str, Exclusions] = field(default_factory=dict)

    def add(self, book: Book, people: Container[Who] | None = None) -> None:
        """Those of a book's characters, or of these `people`, who lack a look."""
        self._exclusions[book.title] = Exclusions(self.workspace, book)
        self.subjects += [each for each in asking.lacking(self.workspace, book) if people is None or each.who in people]

    @property
    def pages(self) -> set[str]:
        """The ids of the pages that their sheets are cut from."""
        return {page for subject in self.subjects for page in subject.pages}

    @property
    def tokens(self) -> tuple[int, int]:
        """The likely input and output."""
        questions = list(map(asking.question, self.subjects))
        return sum(each.input_tokens for each in questions), sum(each.likely_tokens for each in questions)

    def up_to_date(self) -> Iterator[Subject]:
        """Without the pages that a person has excluded meanwhile."""
        for subject in self.subjects:
            excluded = self._exclusions[subject.book.title].since()
            if crops := [crop for crop in subject.crops if crop.page not in excluded]:
                yield replace(subject, crops=crops)

    def check_included(self, subject: Subject) -> None:
        if subject.pages & self._exclusions[subject.book.title].since():
            raise Rejected("a page of its sheet was excluded meanwhile")


@dataclass
class Outcome:
    wanted: int = 0
    described: int = 0
    failures: dict[str, str] = field(default_factory=dict)
    """The reason for each character that failed, by book and name."""


@dataclass
class CastRun:
    wanted: Wanted
    model_name: str
    folder: Path
    """Where the usage is recorded."""
    outcome: Outcome
    settings: Settings = field(default_factory=Settings)
    """A caption set's, whose sampling and limit hold here too."""

    def __post_init__(self) -> None:
        self._lock = threading.Lock()
        self._in_a_row = 0
        self._advance: Callable[[int], None] = lambda _: None

    def run(self, model: Model, budget: Budget, threads: int | None) -> None:
        self.outcome.wanted = len(self.wanted.subjects)
        asker = Asker(model, budget, threads or 1)
        with progress("Casting", self.outcome.wanted) as self._advance:
            Workers(asker, lambda subject: self._ask(asker, subject), self, threads).run(self.wanted.up_to_date())

    def count(self, task: Subject, fault: Rejected | None) -> None:
        if fault is None:
            self.outcome.described, self._in_a_row = self.outcome.described + 1, 0
        else:
            self.outcome.failures[f"{task.book.title}, {task.member.name}"] = str(fault)
            self._in_a_row += not isinstance(fault, Refused)
        self._advance(1)

    def keeps_failing(self, pending: int = 0) -> bool:
        most = FAILURES_IN_A_ROW if self.outcome.described else FIRST_FAILURES
        return self._in_a_row > 0 and self._in_a_row + pending >= most

    def _ask(self, asker: Asker, subject: Subject) -> None:
        workspace = self.wanted.workspace

        def record(answer: Answer | None, failure: str | None = None) -> None:
            usage = answer.usage if answer else {}
            known = {"book": subject.book.title, "who": subject.who, "model": self.model_name, "failure": failure}
            with self._lock:
                cast_ledger.add(self.folder, CastAttempt.model_validate(known | usage | {"answered": bool(answer)}))

        def keep(answer: Answer) -> None:
            check_answered(answer)
            try:
                reply = asking.read_reply(subject, answer.text)
            except ValueError as error:
                raise Unusable(CUT_OFF if answer.cut_off else str(error)) from None
            asking.store(workspace, subject, reply)
            record(answer)

        question = replace(asking.question(subject), sampling=self.settings.sampling)
        if (limit := self.settings.max_tokens) and limit < question.max_tokens:
            question = replace(question, max_tokens=limit, fixed_limit=True)
        try:
            question = asking.with_sheet(workspace, subject, question)
        except (Manga109StoryError, OSError) as error:  # A damaged image.
            raise Rejected(str(error)) from None
        asker.ask(
            question, keep, lambda fault: record(fault.answer, str(fault)), partial(self.wanted.check_included, subject)
        )

"""Checking a captioned row against its annotations, with no model. See docs/comparing.md."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from manga109story.comparing.mentions import mentioned
from manga109story.comparing.t5_length import T5_LIMIT, t5_tokens
from manga109story.language.quotes import fold, quotations
from manga109story.schema import Page, Panel
from manga109story.workspace.describe import is_named, one_line

# A quotation may join lines or skip words, so it is looked up clause by clause.
CLAUSE_END = re.compile(r"[.,!?;:/…‥—。、！？．，／\n]|(?<=[^\x00-\x7f])\s")
# A model that is stuck writes one phrase up to its token limit: here, 8 to 200 letters three times in a row.
LOOP = re.compile(r"(.{8,200}?)\1\1")


@dataclass(frozen=True)
class Findings:
    """What the checks found in one panel's caption, or in the story."""

    present: set[str]
    """The characters who are drawn in the panel. Empty for the story."""
    unnamed: set[str]
    """Those of them whom the caption does not name."""
    strangers: set[str]
    """Characters whom it names, though they are not drawn, speaking or spoken of on the page."""
    quotes: int
    misquotes: list[str]
    loops: bool


class Checker:
    """Checks captions against one page's annotations. `cast` is every character name of the book."""

    def __init__(self, page: Page, cast: Collection[str]) -> None:
        on_page = people(page)
        self.cast = frozenset(cast) | on_page
        self.known = on_page | mentioned(" ".join(one_line(text.text) for text in page.texts), self.cast)
        self.dialogue = fold("".join(text.text for text in page.texts))
        self.has_texts = any(panel.texts is not None for panel in page.panels)
        self.has_characters = any(panel.characters is not None for panel in page.panels)

    def check(self, text: str, panel: Panel | None = None) -> Findings:
        quotes, narration = self._split(text)
        named = mentioned(narration, self.cast)
        present = {each.name for each in panel.characters or [] if is_named(each.name)} if panel else set()
        quotes = quotes if self.has_texts else []
        return Findings(
            present=present,
            unnamed=present - named,
            strangers=named - self.known if self.has_characters else set(),
            quotes=len(quotes),
            misquotes=[quote for quote in quotes if not self._is_in_dialogue(quote)],
            loops=_loops(text, self.dialogue),
        )

    def _split(self, text: str) -> tuple[list[str], str]:
        """A text's quotations, and the rest of it. A name in quote marks is not a quotation."""
        quotes, rest, done = [], [], 0
        for start, end in quotations(text):
            if fold(text[start:end]) and text[start:end] not in self.cast:
                quotes.append(text[start:end])
                rest.append(text[done:start])
                done = end
        return quotes, "".join([*rest, text[done:]])

    def _is_in_dialogue(self, quote: str) -> bool:
        return all(fold(clause) in self.dialogue for clause in CLAUSE_END.split(quote))


def people(page: Page) -> set[str]:
    """The names of all who are drawn or speak on a page."""
    drawn = {each.name for panel in page.panels for each in panel.characters or []}
    return drawn | {name for text in page.texts for name in text.speakers or []}


def cast_of(pages: Iterable[Page]) -> frozenset[str]:
    return frozenset(name for page in pages for name in people(page))


def faults(row: Page, cast: Collection[str]) -> list[str]:
    """The checks that a captioned row fails, in plain words. `cast` is every character name of the book."""
    checker = Checker(row, cast)
    found = []
    first_use: dict[str, int] = {}
    for number, panel in enumerate(row.panels, 1):
        if not panel.caption:
            found.append(f"Panel {number} has no caption.")
            continue
        subject = f"The caption of panel {number}"
        if row.origins.captions != "derived":  # Derived captions restate the annotations, and can repeat.
            found += _messages(subject, checker.check(panel.caption, panel))
            if (first := first_use.setdefault(fold(panel.caption), number)) != number:
                found.append(f"{subject} repeats that of panel {first}.")
        if (tokens := t5_tokens(panel.caption)) > T5_LIMIT:
            found.append(f"{subject} has about {tokens} tokens, and T5 reads {T5_LIMIT}.")
    if row.story and row.origins.captions != "derived":
        found += _messages("The story", checker.check(row.story))
    return found


def _loops(text: str, dialogue: str) -> bool:
    loop = LOOP.match(fold(text)[::-1])
    return loop is not None and loop[1][::-1] not in dialogue  # Characters do repeat themselves.


def _messages(subject: str, findings: Findings) -> list[str]:
    return [
        *(f"{subject} does not name {name}, who is in the panel." for name in sorted(findings.unnamed)),
        *(f"{subject} names {name}, who is not on the page." for name in sorted(findings.strangers)),
        *(f"{subject} quotes “{quote}”, which is not in the dialogue." for quote in findings.misquotes),
        *([f"{subject} says the same thing over and over."] if findings.loops else []),
    ]

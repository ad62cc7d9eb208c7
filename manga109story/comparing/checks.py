"""Checking a captioned row against its annotations, with no model. See docs/comparing.md."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from manga109story.comparing.mentions import by_role, mentioned
from manga109story.comparing.t5_length import T5_LIMIT, t5_tokens
from manga109story.language.quotes import fold, quotations
from manga109story.schema import Page, Panel, is_named
from manga109story.workspace.describe import one_line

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
    """Checks captions against one page's annotations. `cast` is the book's `cast_of`, or just its names."""

    def __init__(self, page: Page, cast: Collection[str]) -> None:
        own = cast_of([page])
        self.cast = frozenset([*cast, *own])
        casts = (cast, own) if isinstance(cast, Mapping) else (own,)
        self.aliases = frozenset((name, english) for each in casts for name in each for english in each[name])
        self.names = self.cast | {english for _, english in self.aliases}
        said = [one_line(text.text) for text in page.texts], [text.translation or "" for text in page.texts]
        self.known = {*own, *mentioned(" ".join([*said[0], *said[1]]), self.cast, self.aliases)}
        self.dialogue = "\n".join(fold("".join(lines)) for lines in said)
        self.has_texts = any(panel.texts is not None for panel in page.panels)
        self.has_characters = any(panel.characters is not None for panel in page.panels)

    def check(self, text: str, panel: Panel | None = None) -> Findings:
        quotes, narration = self._split(text)
        named = mentioned(narration, self.cast, self.aliases)
        figures = [each for each in panel.characters or [] if is_named(each.name)] if panel else []
        present = {each.name for each in figures}
        named |= {each.name for each in figures if each.english and by_role(narration, each.english)}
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
            if fold(text[start:end]) and text[start:end] not in self.names:
                quotes.append(text[start:end])
                rest.append(text[done:start])
                done = end
        return quotes, "".join([*rest, text[done:]])

    def _is_in_dialogue(self, quote: str) -> bool:
        return all(fold(clause) in self.dialogue for clause in CLAUSE_END.split(quote))


def cast_of(pages: Iterable[Page]) -> dict[str, set[str]]:
    """The names of all who are drawn or speak, each with its English ones. Only `rows.pages` and rows have those."""
    cast: dict[str, set[str]] = {}
    for page in pages:
        for figure in page.contents()[1] or []:
            cast.setdefault(figure.name, set()).update(filter(None, [figure.english]))
        cast |= {name: set() for text in page.texts for name in text.speakers or [] if name not in cast}
    return cast


def faults(row: Page, cast: Collection[str]) -> list[str]:
    """The checks that a captioned row fails, in plain words. `cast` is as for a `Checker`."""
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

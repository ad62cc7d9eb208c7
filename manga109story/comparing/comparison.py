"""The `compare` command: caption sets scored against the annotations and the pictures. See docs/comparing.md."""

import heapq
import sys
from collections.abc import Callable, Collection
from dataclasses import dataclass, field

import tyro

from manga109story.captioning.attempts import failed_pages
from manga109story.captioning.cost import Spent, amount, spent
from manga109story.cli.progress import progress
from manga109story.cli.runner import seldom_collecting
from manga109story.comparing.checks import Checker, cast_of
from manga109story.comparing.ranking import Ranked, rank
from manga109story.comparing.t5_length import T5_LIMIT, t5_tokens
from manga109story.errors import Manga109StoryError, UsageError
from manga109story.language.quotes import fold
from manga109story.schema import Page
from manga109story.storage import files
from manga109story.workspace import caption_sets, rows
from manga109story.workspace.folder import Book, Workspace, WorkspaceOption

NOT_KNOWN = "-"
MATCHED_PAGES = 200  # They give a mean match to about 0.005, in a few minutes on one core.


@dataclass
class Score:
    """One set's counts. The first three fields are about the whole set, and the rest about the shared pages."""

    spent: Spent
    failed_pages: int
    pages: int = 0
    captions: int = 0
    characters: int = 0
    """Named characters drawn in a panel, once for each panel."""
    characters_named: int = 0
    strangers: int = 0
    """Names of characters who are not on the page, once for each caption or story."""
    quotes: int = 0
    misquotes: int = 0
    repeats: int = 0
    tokens: int = 0
    too_long: int = 0
    match: Ranked | None = None
    """None if the image-text model did not run, or cannot judge the set."""
    _seen: set[int] = field(default_factory=set, repr=False, compare=False)

    def add(self, row: Page, cast: Collection[str]) -> None:
        checker = Checker(row, cast)
        for text, panel in (*((panel.caption, panel) for panel in row.panels), (row.story, None)):
            if not text:
                continue
            findings = checker.check(text, panel)
            self.characters += len(findings.present)
            self.characters_named += len(findings.present - findings.unnamed)
            self.strangers += len(findings.strangers)
            self.quotes += findings.quotes
            self.misquotes += len(findings.misquotes)
            if panel:
                self._add_caption(text, findings.loops)

    def _add_caption(self, text: str, loops: bool) -> None:
        tokens, words = t5_tokens(text), hash(fold(text))
        self.captions += 1
        self.tokens += tokens
        self.too_long += tokens > T5_LIMIT
        self.repeats += loops or words in self._seen
        self._seen.add(words)

    def per_page(self, total: float) -> float:
        return total / self.pages


def _share(part: int, whole: int) -> str:
    return f"{part:,}/{whole:,} ({part / whole:.0%})" if whole else NOT_KNOWN


def _usage(score: Score, tokens: int) -> str:
    return f"{score.per_page(tokens):,.0f}" if tokens else NOT_KNOWN


def _money(score: Score, pages: int) -> str:
    return NOT_KNOWN if score.spent.money is None else amount(score.per_page(score.spent.money) * pages)


def _interval(match: Ranked) -> str:
    return f"{match.interval[0]:.3f} to {match.interval[1]:.3f}" if match.interval else NOT_KNOWN


def _if_matched(measure: Callable[[Ranked], str]) -> Callable[[Score], str]:
    return lambda score: measure(score.match) if score.match else NOT_KNOWN


Measures = dict[str, Callable[[Score], str]]
ON_PICTURES: Measures = {
    "rank": _if_matched(lambda match: f"{match.rank}{' (tie)' if match.tied else ''}"),
    "mean match": _if_matched(lambda match: f"{match.mean:.3f}"),
    "95% interval": _if_matched(_interval),
    "doubtful pages": _if_matched(lambda match: _share(match.doubtful, match.pages)),
}
ON_SHARED_PAGES: Measures = {
    "characters present and named": lambda score: _share(score.characters_named, score.characters),
    "names of characters not on the page": lambda score: f"{score.strangers:,}",
    "quotations not in the dialogue": lambda score: _share(score.misquotes, score.quotes),
    "repeated captions": lambda score: _share(score.repeats, score.captions),
    "T5 tokens a caption (estimated)": lambda score: f"{score.tokens / max(score.captions, 1):.0f}",
    f"captions over {T5_LIMIT} tokens": lambda score: _share(score.too_long, score.captions),
}
ON_WHOLE_SETS: Measures = {
    "pages captioned": lambda score: f"{score.pages:,}",
    "pages failed": lambda score: f"{score.failed_pages:,}",
    "input tokens a page": lambda score: _usage(score, score.spent.input_tokens),
    "output tokens a page": lambda score: _usage(score, score.spent.output_tokens),
    "cost so far": lambda score: _money(score, score.pages),
    "cost of 1,000 pages": lambda score: _money(score, 1000),
}


@dataclass(frozen=True)
class Comparison:
    shared_pages: int
    scores: dict[str, Score]

    def __str__(self) -> str:
        table = []
        parts = {f"Shared pages: {self.shared_pages:,}": ON_SHARED_PAGES}
        if match := next((score.match for score in self.scores.values() if score.match), None):
            parts[f"Fit with the pictures of {match.pages:,}"] = ON_PICTURES
        for title, measures in (parts | {"Whole sets": ON_WHOLE_SETS}).items():
            table.append([title, *self.scores])
            table += [[f"  {label}", *map(measure, self.scores.values())] for label, measure in measures.items()]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        return "\n".join(
            "   ".join([label.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]) for label, *cells in table
        )


@seldom_collecting()
def compare(*names: tyro.conf.Positional[str], pictures: bool = True, workspace: WorkspaceOption = None) -> Comparison:
    """Score caption sets against the annotations and the pictures, on the pages that they share.

    Args:
        names: One or more caption sets.
        pictures: Rank the sets with the image-text model of `check`, if torch is installed.
    """
    if not names or len(set(names)) < len(names):
        raise UsageError("Name one or more caption sets, each once. `manga109story status` lists them.")
    space = Workspace.open(workspace)
    for name in names:
        caption_sets.check_exists(space, name)
    scores = {name: Score(spent(space, name), len(failed_pages(space, name))) for name in names}
    shared_pages = 0
    sample: list[tuple[Page, ...]] = []
    books = space.books()
    with progress("Comparing", sum(book.pages for book in books)) as advance:
        for book in books:
            pages = rows.pages(space, book)
            captioned = {name: _as_written(space, book, pages, name) for name in scores}
            shared = set.intersection(*({row.id for row in each} for each in captioned.values()))
            cast = cast_of(pages)
            for name, score in scores.items():
                score.pages += len(captioned[name])
                for row in captioned[name]:
                    if row.id in shared:
                        score.add(row, cast)
            shared_pages += len(shared)
            sample += zip(*([row for row in each if row.id in shared] for each in captioned.values()), strict=True)
            sample = heapq.nsmallest(MATCHED_PAGES, sample, key=lambda each: files.digest(each[0].id))
            advance(book.pages)
    if not shared_pages:
        counts = "; ".join(f"{name}: {s.pages:,} captioned, {s.failed_pages:,} failed" for name, s in scores.items())
        raise Manga109StoryError(f"These sets share no page ({counts}). Caption each with the same --limit.")
    if pictures:
        for name, match in _ranked(space, dict(zip(names, zip(*sample, strict=True), strict=True))).items():
            scores[name].match = match
    return Comparison(shared_pages, scores)


def _ranked(workspace: Workspace, sets: dict[str, tuple[Page, ...]]) -> dict[str, Ranked]:
    """Without the model, the other scores are still worth having."""
    try:
        return rank(workspace, sets)
    except ModuleNotFoundError as error:
        cause = f'That needs {error.name}. In the checkout, run: pip install ".[local]"'
    except Manga109StoryError as error:
        cause = str(error)
    print(f"The captions were not compared with the pictures. {cause}", file=sys.stderr)
    return {}


def _as_written(workspace: Workspace, book: Book, pages: list[Page], name: str) -> list[Page]:
    """A set's rows without people's edits, so that only the model's text is scored."""
    stored = caption_sets.stored(workspace, name, book)
    found, derived = ((page, rows.caption_of(page, name, stored)) for page in pages), name == caption_sets.ANNOTATIONS
    return [rows.captioned(page, caption, derived=derived) for page, caption in found if caption]

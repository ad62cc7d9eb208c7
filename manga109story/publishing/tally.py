"""Counting a dataset's pages, panels, captions, characters and layouts, and laying the counts out as tables."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any, NamedTuple

from manga109story.geometry import Box
from manga109story.schema import SPLITS, Split, is_named
from manga109story.workspace.folder import Book

Row = dict[str, Any]  # A page, as `model_dump` gives it or as a table stores it.
Table = list[list[str]]  # Its first row is the heading.

PANELS, WORDS, CHARACTERS = "panels per page", "words per caption", "characters per panel"
MEASURES = (PANELS, WORDS, "letters per caption", "words per story", CHARACTERS, "texts per panel")
COUNTS = (
    "books",
    "pages",
    "panels",
    "bubbles",
    "texts",
    "texts with a speaker",
    "speakers",
    "characters",
    "appearances",
)
UNSPACED = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]")  # Japanese and Chinese, where each letter counts as a word.
LAYOUTS_SHOWN = 8
SLANT = 0.2  # The share of its height, at each end, by which a panel may reach into another tier.


class Sketch(NamedTuple):
    size: tuple[int, int]
    panels: list[Box]


@dataclass
class Tally:
    splits: dict[Split, Counter[str]] = field(default_factory=dict)
    """`COUNTS` by split. What was not annotated has no entry."""
    measures: dict[str, Counter[int]] = field(default_factory=lambda: defaultdict(Counter))
    """How often each value of each of `MEASURES` occurs."""
    layouts: Counter[str] = field(default_factory=Counter)
    examples: dict[str, Sketch] = field(default_factory=dict)
    """The first page of each layout."""
    captioners: set[str] = field(default_factory=set)
    licences: set[str] = field(default_factory=set)

    @property
    def total(self) -> Counter[str]:
        total: Counter[str] = Counter()
        for counts in self.splits.values():
            total.update(counts)
        return total

    def add(self, book: Book, pages: Sequence[Row]) -> None:
        self.splits.setdefault(book.split, Counter()).update(_counts(pages))
        self.licences.add(book.licence)
        self.captioners |= {page["captioner"] for page in pages if page["captioner"]}
        for measure, values in zip(MEASURES, _measures(pages), strict=True):
            self.measures[measure].update(values)
        for page in pages:
            boxes = [panel["box"] for panel in page["panels"]]
            if name := layout(boxes):
                self.layouts[name] += 1
                self.examples.setdefault(name, Sketch((page["width"], page["height"]), boxes))


def layout(panels: Iterable[Box]) -> str:
    """How many panels each tier has, from the top, as in "1-2-2"."""
    spans = sorted((top + SLANT * (bottom - top), bottom - SLANT * (bottom - top)) for _, top, _, bottom in panels)
    tiers, reached = list[int](), float("-inf")
    for top, bottom in spans:
        if top >= reached:
            tiers.append(0)
        tiers[-1] += 1
        reached = max(reached, bottom)
    return "-".join(map(str, tiers))


def _counts(pages: Sequence[Row]) -> dict[str, int]:
    """One book's. A catch-all name is no character and no speaker, though its appearances and texts count."""
    panels = [panel for page in pages for panel in page["panels"]]
    texts = [text for panel in panels for text in panel["texts"] or []]
    figures = [figure for panel in panels for figure in panel["characters"] or []]
    counts = {"books": 1, "pages": len(pages), "panels": len(panels), "bubbles": sum(len(p["bubbles"]) for p in pages)}
    if any(panel["texts"] is not None for panel in panels):
        counts["texts"] = len(texts)
    if any(text["speakers"] is not None for text in texts):
        counts["texts with a speaker"] = sum(bool(text["speakers"]) for text in texts)
        counts["speakers"] = sum(map(is_named, {name for text in texts for name in text["speakers"] or []}))
    if any(panel["characters"] is not None for panel in panels):
        counts["characters"] = sum(map(is_named, {figure["id"]: figure["name"] for figure in figures}.values()))
        counts["appearances"] = len(figures)
    return counts


def _measures(pages: Sequence[Row]) -> list[list[int]]:
    """The values of `MEASURES`, in that order."""
    panels = [panel for page in pages for panel in page["panels"]]
    captions = [panel["caption"] for panel in panels if panel["caption"]]
    return [
        [len(page["panels"]) for page in pages],
        [_words(caption) for caption in captions],
        [len(caption) for caption in captions],
        [_words(page["story"]) for page in pages if page["story"]],
        [len(panel["characters"]) for panel in panels if panel["characters"] is not None],
        [len(panel["texts"]) for panel in panels if panel["texts"] is not None],
    ]


def _words(text: str) -> int:
    return len((text if text.isascii() else UNSPACED.sub(" w ", text)).split())


def mean(values: Counter[int]) -> float:
    return sum(value * count for value, count in values.items()) / values.total()


def commonest_layouts(tally: Tally) -> list[tuple[str, int]]:
    """Ties go by name, so that the order of the books does not matter."""
    return sorted(tally.layouts.items(), key=lambda each: (-each[1], each[0]))[:LAYOUTS_SHOWN]


def quantile(values: Counter[int], share: float) -> int:
    """The least value that this share of the values do not exceed."""
    ordered, wanted = sorted(values), share * values.total()
    reached = accumulate(values[value] for value in ordered)
    return next(value for value, count in zip(ordered, reached, strict=True) if count >= wanted)


def tables(tally: Tally) -> list[Table]:
    """The counts by split, the distributions and the commonest layouts. A dash is what was not annotated."""
    splits = {split: tally.splits[split] for split in SPLITS if split in tally.splits} | {"all": tally.total}
    counts = [[split, *(f"{its[name]:,}" if name in its else "-" for name in COUNTS)] for split, its in splits.items()]
    measures = [
        [name, f"{mean(values):.1f}", *(f"{quantile(values, share):,}" for share in (0, 0.5, 0.95, 1))]
        for name in MEASURES
        if (values := tally.measures[name])
    ]
    common = commonest_layouts(tally)
    layouts = [[name, f"{count:,}", f"{count / tally.layouts.total():.1%}"] for name, count in common]
    return [
        [["split", *COUNTS], *counts],
        [["measure", "mean", "least", "median", "95%", "most"], *measures],
        [["panels in each tier", "pages", "share"], *layouts],
    ]

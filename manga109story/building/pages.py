"""From one scan to its page records: cut it into pages, and take each through the annotators."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, partial

from manga109story.annotate import draft, spread
from manga109story.annotate.annotator import Annotator
from manga109story.annotate.spread import Part
from manga109story.building.keeping import Keeper
from manga109story.building.marks import OcrMisfit, fingerprint, fitted, on_part
from manga109story.building.results import Results
from manga109story.building.scan_image import ScanImage, side_digest
from manga109story.errors import Damaged
from manga109story.schema import Page
from manga109story.sources.scan import Count, Marks, Scan, Skipped
from manga109story.storage.files import digest, slug
from manga109story.storage.images import MAX_BYTES
from manga109story.workspace.folder import Workspace
from manga109story.workspace.pictures import Signs

SLICE_SIGN = re.compile(r"\w+-(\d+)-(\d+)")  # `side_digest` of a slice's name.


@dataclass
class Outcome:
    size: int
    """How many printed pages the scan shows."""
    pages: list[Page] = field(default_factory=list)
    signs: dict[str, Signs] = field(default_factory=dict)
    other_cuts: list[Signs] = field(default_factory=list)
    """Those of the pages that it would give if it were cut otherwise."""
    skipped: list[Skipped] = field(default_factory=list)
    failure: str | None = None
    results: str | None = None
    """The file of the scan's cached results."""


@dataclass(frozen=True)
class PageMaker:
    workspace: Workspace
    title: str
    annotators: Callable[[Annotator], list[Annotator]]
    """Those of this book, given the one that keeps a captioned page's panels."""
    keeper: Keeper

    def __call__(self, scan: Scan, name: str) -> Outcome:
        """`name` is the scan's part of its pages' ids."""
        try:
            return self._pages(scan, name)
        except OcrMisfit as cause:
            plain = self(replace(scan, marks=Marks(), origins=scan.origins.model_copy(update={"texts": None})), name)
            plain.skipped.append(Skipped("damaged", Count(texts=len(scan.marks.texts or []))))
            return replace(plain, failure=f"{self.title}/{scan.file}: {cause}. That OCR was not used.")
        except Damaged as cause:
            size = 1 if scan.marks.frames is None else 2
            lost = Skipped("damaged", Count(size, len(scan.marks.frames or []), len(scan.marks.texts or [])))
            return Outcome(size, skipped=[lost], failure=f"{self.title}/{scan.file}: {cause}. The page was skipped.")

    def _pages(self, scan: Scan, name: str) -> Outcome:
        content = scan.image.read(MAX_BYTES)
        source = digest(content)
        image, results = ScanImage(self.workspace, content), Results(self.workspace, source)
        width, height, pixels = results.of(image.measure).values()
        marks = fitted(scan.marks, width, height)
        outcome = Outcome(2 if spread.is_spread(width, height) else 1, results=results.name)

        marks_on = cache(partial(on_part, marks=marks))

        def signs_of(part: Part) -> Signs:
            marked = fingerprint(source, part.name, marks_on(part))
            bare = fingerprint(source, part.name, Marks()) if marks.frames is None else marked
            return Signs(side_digest(pixels, part.name), marked, bare)

        def is_held(part: Part) -> bool:
            return self.keeper.holds(signs_of(part))

        parts = whole = spread.parts(width, height, split=False, direction=scan.direction)
        halves = []
        if outcome.size == 2:
            halves = spread.parts(width, height, split=True, direction=scan.direction)
            if marks.frames is not None:
                is_whole = spread.frames_span_fold(marks.frames, width)
            elif held := list(filter(is_held, [*parts, *halves])):
                is_whole = held == parts
            else:
                is_whole = results.of(image.judge_fold)["spanned"]
            parts = parts if is_whole else halves
        elif marks.frames is None and spread.is_strip(width, height):
            held = list(filter(is_held, self._known_slices(pixels, width)))
            if held or not is_held(parts[0]):
                parts = spread.slices(width, height, results.of(image.cut_strip)["cuts"], held)
                outcome.size = len(parts)
        if marks.frames is None:
            outcome.other_cuts = [signs_of(part) for part in (*whole, *halves) if part not in parts]
        for part in parts:
            own, signs = marks_on(part), signs_of(part)
            page, page_id = _draft(scan, part, own), f"{slug(self.title)}--{name}--{part.name}"
            if own.frames != []:
                stored = results.of(image.store, part)
                keep_panels = self.keeper.annotator(page_id, [*signs, stored["image"]] if pixels else signs)
                page = results.annotated(self.annotators(keep_panels), page, image.pixels(part))
            if draft.has_panels(page):
                names = {"id": page_id, "book": self.title, "file": scan.file, "fingerprint": signs.fingerprint}
                outcome.pages.append(page.model_copy(update=names | stored))
                outcome.signs[page_id] = signs
                if part.side == "whole" and spread.fold_of(page) is None:
                    outcome.size = 1
            else:
                printed = outcome.size if part.side == "whole" else 1
                outcome.skipped.append(Skipped("no panel", Count(printed, texts=len(own.texts or []))))
        results.save()
        return outcome

    def _known_slices(self, pixels: str, width: int) -> list[Part]:
        """Those that earlier builds cut from the strip with these pixels."""
        found = (SLICE_SIGN.fullmatch(known.pixels) for known in self.keeper.matching([pixels]))
        return [Part("slice", (0, int(match[1]), width, int(match[2]))) for match in found if match]


def _draft(scan: Scan, part: Part, marks: Marks) -> Page:
    """The page as its source gives it. It has no names yet, so that its cached results hold under any name."""
    left, top, right, bottom = part.bounds
    return Page(
        id="",
        book="",
        file="",
        side=part.side,
        image="",
        width=right - left,
        height=bottom - top,
        offset=left,
        offset_y=top,
        direction=scan.direction,
        panels=draft.holding(marks.frames or [], marks.texts, marks.characters),
        bubbles=[],
        bubble_mask="",
        origins=scan.origins,
        fingerprint="",
    )

"""From one scan to its page records: cut it into pages, and take each through the annotators."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from manga109story.annotate import draft, spread
from manga109story.annotate.annotator import Annotator
from manga109story.annotate.spread import Part
from manga109story.building.following import Follower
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


@dataclass
class Outcome:
    size: int
    """How many printed pages the scan shows."""
    pages: list[Page] = field(default_factory=list)
    signs: dict[str, Signs] = field(default_factory=dict)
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
    follower: Follower

    def __call__(self, scan: Scan, name: str) -> Outcome:
        """`name` is the scan's part of its pages' ids."""
        try:
            return self._pages(scan, name)
        except OcrMisfit as cause:
            plain = self(replace(scan, marks=Marks(), origins=scan.origins.model_copy(update={"texts": None})), name)
            plain.skipped.append(Skipped("damaged", Count(texts=len(scan.marks.texts or []))))
            return replace(plain, failure=f"{self.title}/{scan.file}: {cause}. The page was built without dialogue.")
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

        def signs_of(part: Part) -> Signs:
            marked = fingerprint(source, part.side, on_part(part, marks))
            bare = fingerprint(source, part.side, Marks()) if marks.frames is None else marked
            return Signs(side_digest(pixels, part.side), marked, bare)

        parts = spread.parts(width, height, split=False, direction=scan.direction)
        if outcome.size == 2:
            halves = spread.parts(width, height, split=True, direction=scan.direction)
            if marks.frames is not None:
                is_whole = spread.frames_span_fold(marks.frames, width)
            elif held := [part for part in (*parts, *halves) if self.follower.holds(signs_of(part))]:
                is_whole = held == parts
            else:
                is_whole = results.of(image.judge_fold)["spanned"]
            parts = parts if is_whole else halves
        for part in parts:
            own, signs = on_part(part, marks), signs_of(part)
            page, page_id = _draft(scan, part, own), f"{slug(self.title)}--{name}--{part.side}"
            if own.frames != []:
                stored = results.of(image.store, part)
                keep_panels = self.follower.panel_keeper(page_id, [*signs, stored["image"]] if pixels else signs)
                page = results.annotated(self.annotators(keep_panels), page, image.pixels(part))
            if draft.has_panels(page):
                names = {"id": page_id, "book": self.title, "file": scan.file, "fingerprint": signs.fingerprint}
                outcome.pages.append(page.model_copy(update=names | stored))
                outcome.signs[page_id] = signs
            else:
                printed = outcome.size if part.side == "whole" else 1
                outcome.skipped.append(Skipped("no panel", Count(printed, texts=len(own.texts or []))))
        results.save()
        return outcome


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
        direction=scan.direction,
        panels=draft.holding(marks.frames or [], marks.texts, marks.characters),
        bubbles=[],
        bubble_mask="",
        origins=scan.origins,
        fingerprint="",
    )

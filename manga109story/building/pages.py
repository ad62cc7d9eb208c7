"""From one scan to its page records: cut it into pages, and take each through the annotators."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from manga109story.annotate import draft, spread
from manga109story.annotate.annotator import Annotator
from manga109story.building.marks import OcrMisfit, fingerprint, fitted, on_part
from manga109story.building.results import Results
from manga109story.building.scan_image import ScanImage
from manga109story.errors import Damaged
from manga109story.schema import Page
from manga109story.sources.scan import Count, Marks, Scan, Skipped
from manga109story.storage.files import digest, slug
from manga109story.storage.images import MAX_BYTES
from manga109story.workspace.folder import Workspace


class Outcome(NamedTuple):
    size: int
    """How many printed pages the scan shows."""
    pages: list[Page]
    skipped: list[Skipped]
    failure: str | None = None
    results: str | None = None
    """The file of the scan's cached results."""


@dataclass(frozen=True)
class PageMaker:
    workspace: Workspace
    title: str
    annotators: list[Annotator]

    def __call__(self, scan: Scan) -> Outcome:
        try:
            return self._pages(scan, scan.image.read(MAX_BYTES))
        except OcrMisfit as cause:
            plain = self(replace(scan, marks=Marks(), origins=scan.origins.model_copy(update={"texts": None})))
            plain.skipped.append(Skipped("damaged", Count(texts=len(scan.marks.texts or []))))
            return plain._replace(failure=f"{self.title}/{scan.file}: {cause}. The page was built without dialogue.")
        except Damaged as cause:
            size = 1 if scan.marks.frames is None else 2
            lost = Skipped("damaged", Count(size, len(scan.marks.frames or []), len(scan.marks.texts or [])))
            return Outcome(size, [], [lost], f"{self.title}/{scan.file}: {cause}. The page was skipped.")

    def _pages(self, scan: Scan, content: bytes) -> Outcome:
        source = digest(content)
        image, results = ScanImage(self.workspace, content), Results(self.workspace, source)
        width, height = results.of(image.measure).values()
        marks = fitted(scan.marks, width, height)
        is_spread = spread.is_spread(width, height)
        split = is_spread and not (
            results.of(image.judge_fold)["spanned"]
            if marks.frames is None
            else spread.frames_span_fold(marks.frames, width)
        )
        outcome = Outcome(2 if is_spread else 1, [], [], results=results.name)
        for part in spread.parts(width, height, split=split, direction=scan.direction):
            own = on_part(part, marks)
            if page := self._annotated(_draft(scan, part, own), own, part, image, results):
                names = {
                    "id": f"{slug(self.title)}--{slug(scan.file.removesuffix('.jpg'))}--{part.side}",
                    "book": self.title,
                    "file": scan.file,
                    "fingerprint": fingerprint(source, part.side, own),
                }
                outcome.pages.append(page.model_copy(update=names | results.of(image.store, part)))
            else:
                printed = outcome.size if part.side == "whole" else 1
                outcome.skipped.append(Skipped("no panel", Count(printed, texts=len(own.texts or []))))
        results.save()
        return outcome

    def _annotated(
        self, page: Page, marks: Marks, part: spread.Part, image: ScanImage, results: Results
    ) -> Page | None:
        if marks.frames is not None and not marks.frames:
            return None
        pixels = image.pixels(part)
        for annotator in self.annotators:
            page = results.annotated(annotator, page, pixels)
        return page if draft.has_panels(page) else None


def _draft(scan: Scan, part: spread.Part, marks: Marks) -> Page:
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

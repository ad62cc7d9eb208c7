"""Scoring rows of a workspace, for `check`, `compare` and `caption --redo-doubtful`."""

import math
import threading
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from statistics import fmean

import numpy as np

from manga109story.checking.embeddings import Embeddings
from manga109story.checking.fit import Typical, fit
from manga109story.schema import Page
from manga109story.storage import files
from manga109story.workspace import matches, rows
from manga109story.workspace.folder import Workspace
from manga109story.workspace.matches import Match

SIGLIP = "google/siglip-base-patch16-224"
ORDINARY = Path(__file__).with_name("ordinary.txt")  # Captions that could be of any manga, one a line.
TYPICAL_PAGES = 20  # About 100 panels.
PAGES_AT_ONCE = 8  # What a kill can lose.
Scores = dict[str, Match]


class Judge:
    """Scores with the named model, or else the one that last checked the set, or else SigLIP."""

    def __init__(self, workspace: Workspace, name: str, model: str | None = None) -> None:
        if model and files.named(model).is_dir():
            model = str(files.named(model).resolve())
        self.workspace, self.name = workspace, name
        self.model = model or matches.checked(workspace, name) or SIGLIP
        self.embeddings = Embeddings(workspace, self.model)
        self._lock = threading.Lock()

    def load(self) -> None:
        """Load the model now, and so fail now if it cannot be loaded."""
        _ = self.embeddings.network

    def scores(self, pages: Sequence[Page]) -> Iterator[Scores]:
        """For each row, the scores of the captions that the model can judge, by `matches.key`."""
        for start in range(0, len(pages), PAGES_AT_ONCE):
            with self._lock:
                found = self._scores(pages[start : start + PAGES_AT_ONCE])
            yield from found

    def prefers(self, new: Page, old: Page) -> bool:
        """Whether a page's new captions are better: free of doubt, or else with the higher mean match."""
        after, before = map(_merit, self.scores([new, old]))
        return after > before

    def _scores(self, pages: Sequence[Page]) -> list[Scores]:
        judged = {index: each for index, each in enumerate(self.embeddings.of_captions(pages)) if each}
        pictures = self.embeddings.of_panels([pages[index] for index in judged])
        found: list[Scores] = [{} for _ in pages]
        for (index, captions), panels in zip(judged.items(), pictures, strict=True):
            result = fit(np.stack(list(captions.values())), panels[list(captions)], self.typical)
            for place, match, doubted in zip(captions, result.matches.tolist(), result.doubted.tolist(), strict=True):
                found[index][matches.key(pages[index].panels[place])] = Match(match=round(match, 4), doubted=doubted)
        return found

    @cached_property
    def typical(self) -> Typical:
        """It rests on no caption set, so that the scores of all sets can be compared."""
        captions = self.embeddings.of_texts(ORDINARY.read_text("utf-8").lower().splitlines())
        panels = np.concatenate([self.embeddings.of_panels([page])[0] for page in _sample(self.workspace)])
        # With one more in the count, even a workspace's only panel differs from the typical one.
        return Typical(captions.mean(axis=0), panels.sum(axis=0) / (len(panels) + 1))


def mean_match(scores: Scores) -> float:
    return fmean(each.match for each in scores.values())


def is_doubtful(scores: Scores) -> bool:
    return any(each.doubted for each in scores.values())


def _merit(scores: Scores) -> tuple[bool, float]:
    """Captions that cannot be judged lose to all that can."""
    return (not is_doubtful(scores), mean_match(scores)) if scores else (False, -math.inf)


def _sample(workspace: Workspace) -> list[Page]:
    """Pages from as many books as may be, always the same ones. An image's name is a digest, and so random."""
    ranked: list[tuple[int, str, Page]] = []
    books = 0
    for book in sorted(workspace.books(), key=lambda book: files.digest(book.title)):
        pages = sorted((page for page in rows.pages(workspace, book) if page.panels), key=lambda page: page.image)
        ranked += [(place, page.image, page) for place, page in enumerate(pages[:TYPICAL_PAGES])]
        books += bool(pages)
        if books == TYPICAL_PAGES:
            break
    return [page for *_, page in sorted(ranked, key=lambda each: each[:2])[:TYPICAL_PAGES]]

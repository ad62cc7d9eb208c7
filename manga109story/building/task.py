"""The work on one scan, in a form that a thread, another process or another machine can do."""

import threading
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import NamedTuple, Self

from manga109story.annotate.detector import Detector
from manga109story.building.annotators import annotators
from manga109story.building.keeping import Keeper
from manga109story.building.known_pages import Known
from manga109story.building.pages import Outcome, PageMaker
from manga109story.sources.scan import Scan
from manga109story.workspace.choices import Options
from manga109story.workspace.folder import Workspace

_loading = threading.Lock()


class Done(NamedTuple):
    outcome: Outcome
    kept: set[str]
    asked: set[str]
    """Both as in `Keeper`."""


@dataclass(frozen=True)
class Task:
    workspace: Workspace
    title: str
    options: Options
    detector: Detector | str | None
    """Itself, or its identity for a worker that loads its own."""
    detect_again: bool
    scan: Scan
    name: str
    known: list[Known]

    def __call__(self) -> Done:
        detector, keeper = self.detector, Keeper(self.known, self.detect_again)
        if isinstance(detector, str):
            with _loading:
                detector = _detector(self.options.detector, detector)
        make = PageMaker(self.workspace, self.title, partial(annotators, detector, self.options.ocr), keeper)
        return Done(make(self.scan, self.name), keeper.kept, keeper.asked)

    def portable(self) -> Self:
        """For another process."""
        identity = self.detector.identity if isinstance(self.detector, Detector) else self.detector
        return replace(self, detector=identity, scan=replace(self.scan, image=self.scan.image.portable()))


@lru_cache(1)
def _detector(name: str, _identity: str) -> Detector:
    return Detector(name)

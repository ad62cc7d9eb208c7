"""What stories and scores need from a model that draws pages."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from PIL import Image

from manga109story.errors import UsageError
from manga109story.geometry import Box
from manga109story.storage import files
from manga109story.stories import layouts
from manga109story.stories.layouts import Fractions, Layout


@dataclass(frozen=True)
class Figure:
    """A character in a panel."""

    name: str
    box: Fractions
    """The body, as fractions of the page."""
    look: str | None = None
    picture: Image.Image | None = None
    """A reference: the same character, drawn elsewhere."""


Figures = Sequence[Sequence[Figure] | None]  # For each panel. None is "unknown", and an empty list "nobody".
Asked = tuple[Sequence[str], Layout | None, int, Figures | None]  # The arguments of `Generator.draw`.


@dataclass(frozen=True)
class Drawing:
    """A page, and for each script its panel. A page drawn as one picture has one panel and one joined script."""

    page: Image.Image
    panels: list[Image.Image]
    """Page-sized canvases."""
    boxes: list[Box]
    """In the page's pixels: the layout if there was one, and otherwise where each canvas has ink."""
    scripts: list[str]
    figures: Figures | None = None
    """Those that it was asked to draw."""


class Generator(ABC):
    """A model with its sampling settings. A subclass sets `preset` and `size`, and writes `draw`.

    All else has a default. A page's record and an evaluation's results hold the settings.
    """

    preset: str
    """The model's name."""
    size: tuple[int, int]
    """The width and height of its pages."""

    step = 0
    """Of its training."""
    trained_on: Mapping[str, Any] = {"name": "none"}
    """The `name` of the caption set that it was trained on, and whatever else tells its trainings apart."""
    sample_steps = 1
    guidance = 1.0
    lora: str | None = None
    """The name of its LoRA's file."""
    style: str | None = None
    """What stands before each of its prompts."""

    draws_whole_page = False
    """It draws one picture from the joined scripts, so no panel has a canvas of its own."""
    draws_in_boxes = True
    """It is always given its boxes, so its layout is right by construction."""
    draws_figures = False
    """It draws each figure in that figure's box, so that a bubble's tail can point there."""
    takes_looks = False
    """It reads the figures' looks."""
    takes_pictures = False
    """It sees the figures' pictures. Otherwise a page's record leaves them out."""
    cast: Sequence[Figure] = ()
    """Its own characters, whose pictures are lent to those who have none."""

    @abstractmethod
    def draw(self, scripts: Sequence[str], layout: Layout | None, seed: int, figures: Figures | None = None) -> Drawing:
        """Draw a panel for each script. It uses what it can of the figures, and ignores the rest."""

    def redraw(self, drawing: Drawing, index: int, seed: int, steps: int, guidance: float) -> Drawing:
        """Draw one panel again, with the settings that its page was drawn with.

        By default this draws the whole page, of which the caller keeps that panel.
        """
        layout = [layouts.to_fractions(box, drawing.page.size) for box in drawing.boxes]
        return self.draw(drawing.scripts, None if self.draws_whole_page else layout, seed, drawing.figures)

    def layout_for(self, panels: int, seed: int) -> Layout | None:
        """The layout that `draw` would choose, or None if the model finds one as it draws."""
        return layouts.choose([], panels, seed) if self.draws_in_boxes else None

    def check(self, layout: Layout) -> None:
        """Raise UsageError if it cannot follow the layout."""
        if self.draws_whole_page:
            raise UsageError(f"{self.preset} draws a page as one picture, so it takes no layout.")
        layouts.check(layout, len(layout))

    def expect(self, pages: Iterable[Asked]) -> None:  # noqa: B027
        """Hear which calls of `draw` will come, so that it can draw several pages in one pass."""

    def weight_files(self) -> Sequence[Path | str]:
        """The files, folders or Hub pipelines of its weights. Without them a killed evaluation starts again."""
        return ()

    def check_held_out(self, shards: Path | str, unseen_books: Sequence[str]) -> None:  # noqa: B027
        """Raise if it may have been trained on a test book of the shards. Most models keep no record of that."""

    def script_notes(self, scripts: Sequence[str]) -> list[str]:
        """What to tell the user about scripts that it does not read in full."""
        return []


def part_seed(seed: int, part: str | int) -> int:
    """A seed for one page or panel of many, which does not depend on the others."""
    return int(files.digest(seed, part)[:8], 16)

"""What stories and scores need from a model that draws pages."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from PIL import Image

from manga109story.geometry import Box
from manga109story.schema import Page
from manga109story.shard_format.index import Outline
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


class Generator(Protocol):
    """A model with its sampling settings. A page's record and an evaluation's results hold the attributes."""

    preset: str
    step: int
    trained_on: dict[str, Any]
    """The `name` of the caption set and the `digest` of the shards that it was trained on."""
    sample_steps: int
    guidance: float
    size: tuple[int, int]
    """The width and height of its pages."""
    draws_whole_page: bool
    """It draws one picture from the joined scripts, so no panel has a canvas of its own."""
    draws_in_boxes: bool
    """It is always given its boxes, so its layout is right by construction."""
    draws_figures: bool
    """It draws each figure in that figure's box, so that a bubble's tail can point there."""

    def layout_for(self, panels: int, seed: int) -> Layout | None:
        """The layout that `draw` would choose, or None if the model finds one as it draws."""

    def check(self, layout: Layout) -> None:
        """Raise UsageError if it cannot follow the layout."""

    def draw(self, scripts: Sequence[str], layout: Layout | None, seed: int, figures: Figures | None = None) -> Drawing:
        """Draw a panel for each script. It uses what it can of the figures, and ignores the rest."""

    def redraw(self, drawing: Drawing, index: int, seed: int, steps: int, guidance: float) -> Drawing:
        """Draw one panel again from its script and figures, with the settings that its page was drawn with."""

    def training_books_among(self, pages: Sequence[Page | Outline]) -> list[str] | None:
        """The books of these pages that it was trained on, or None if it has no record of them."""

    def script_notes(self, scripts: Sequence[str]) -> list[str]:
        """What to tell the user about scripts that it does not read in full."""

"""One picture under evaluation, as a metric sees it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image

from manga109story.geometry import Box
from manga109story.schema import Page
from manga109story.scoring import SCORED_SIZE
from manga109story.scoring.inputs import PageInputs
from manga109story.scoring.layout_metrics import Reading, layout_match, read_page
from manga109story.stories.layouts import to_box, to_fractions

if TYPE_CHECKING:
    from manga109story.scoring.cast import Cast

FOLLOWED = 0.5  # Of `layout_match`. Below it, the given boxes cut across the page's own panels.


class NotComputed(Exception):
    """A metric cannot read a sample. The message is the reason, which the results show."""


@dataclass
class Sample:
    page: Page
    """The real page's record: its scripts, boxes, characters and texts."""
    inputs: PageInputs
    """What the system was given."""
    image: Image.Image
    """What a system drew for that page, or the real picture."""
    canvases: Sequence[Image.Image] | None
    """Each script's panel alone on a white page. None for a bare picture."""
    layout_size: tuple[int, int]
    """The size at which the system drew. Panels are read at it, in the real pages too."""
    cast: "Cast"
    """The characters of the page's book."""
    networks: Mapping[str, Any]
    missing_networks: Mapping[str, str]
    """Why each of the others did not load."""
    _embeddings: dict[str, np.ndarray] = field(default_factory=dict)

    @cached_property
    def scaled(self) -> Image.Image:
        """The picture at the size at which networks see every system's pages."""
        return self.image.resize(SCORED_SIZE)

    @cached_property
    def reading(self) -> Reading:
        """The panels that the picture shows."""
        canvases = self.canvases and [canvas.resize(self.layout_size) for canvas in self.canvases]
        return read_page(self.image.resize(self.layout_size), len(self.page.panels), canvases, self.page.direction)

    @cached_property
    def layout_match(self) -> float:
        if self.inputs.layout is None:
            raise NotComputed("no layout was given")
        return layout_match([to_box(box, self.layout_size) for box in self.inputs.layout], self.reading.boxes)

    @property
    def is_read_by_layout(self) -> bool:
        """False without a given layout, and for a page that clearly has the right number of panels in other places."""
        return self.inputs.layout is not None and (not self.reading.count or self.layout_match >= FOLLOWED)

    @cached_property
    def panels(self) -> list[Box]:
        """Where in `scaled` the first script's panel is, the second's, and so on. There may be too few or too many."""
        found = [to_fractions(box, self.layout_size) for box in self.reading.boxes]
        return [to_box(box, SCORED_SIZE) for box in (self.is_read_by_layout and self.inputs.layout) or found]

    def network(self, name: str) -> Any:
        if name in self.missing_networks:
            raise NotComputed(self.missing_networks[name])
        return self.networks[name]

    def embedding(self, network: str) -> np.ndarray:
        """The picture as "inception", "clip" or "dino" embeds it."""
        if network not in self._embeddings:
            self._embeddings[network] = self.network(network)(self.scaled)
        return self._embeddings[network]

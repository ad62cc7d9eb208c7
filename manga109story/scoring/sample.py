"""One picture under evaluation, as a metric sees it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from PIL import Image

from manga109story.schema import Page
from manga109story.scoring import SCORED_SIZE
from manga109story.scoring.layout_metrics import Reading, read_page


class NotComputed(Exception):
    """A metric cannot read a sample. The message is the reason, which the results show."""


@dataclass
class Sample:
    page: Page
    """The real page's record: its scripts, boxes, characters and texts."""
    image: Image.Image
    """What a system drew for that page, or the real picture."""
    canvases: Sequence[Image.Image] | None
    """Each script's panel alone on a white page. None for a bare picture."""
    layout_size: tuple[int, int]
    """The size at which the system drew. Panels are read at it, in the real pages too."""
    networks: Mapping[str, Callable[[Image.Image], np.ndarray]]
    missing_networks: Mapping[str, str]
    """Why each of the others did not load."""
    _embeddings: dict[str, np.ndarray] = field(default_factory=dict)

    @cached_property
    def reading(self) -> Reading:
        """The panels that the picture shows."""
        canvases = self.canvases and [canvas.resize(self.layout_size) for canvas in self.canvases]
        return read_page(self.image.resize(self.layout_size), len(self.page.panels), canvases, self.page.direction)

    def embedding(self, network: str) -> np.ndarray:
        """The picture as "inception", "clip" or "dino" embeds it. They see every system's pages at the same size."""
        if network in self.missing_networks:
            raise NotComputed(self.missing_networks[network])
        if network not in self._embeddings:
            self._embeddings[network] = self.networks[network](self.image.resize(SCORED_SIZE))
        return self._embeddings[network]

"""What every system is given to draw a test page from. `prompts` and `evaluate` both take it from here."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from PIL import Image

from manga109story.errors import Manga109StoryError, UsageError
from manga109story.schema import Page
from manga109story.scoring import GIVEN, Given
from manga109story.shard_format import ShardManifest
from manga109story.shard_format.reader import scripts_of
from manga109story.shard_format.stream import Listed, Order
from manga109story.storage import files
from manga109story.stories.generator import Figure, Figures
from manga109story.stories.layouts import Layout, RealLayout, layout_of
from manga109story.stories.references import References


class PageInputs(NamedTuple):
    scripts: list[str]
    layout: Layout | None = None
    figures: Figures | None = None

    def figure_records(self, named: Callable[[Image.Image], str]) -> list[Any] | None:
        """The figures as JSON holds them. `named` gives the text that stands for a picture."""

        def record(figure: Figure) -> dict[str, Any]:
            picture = figure.picture and named(figure.picture)
            return {"name": figure.name, "box": figure.box, "look": figure.look, "picture": picture}

        if self.figures is None:
            return None
        return [None if panel is None else list(map(record, panel)) for panel in self.figures]


def listed_test_pages(shards: Path | str, manifest: ShardManifest) -> list[Listed]:
    """In the order of the shards. Raises if there are none."""
    if not manifest.pages("test"):
        raise Manga109StoryError(f"{shards} has no test pages. Build with --test-books, and write the shards again.")
    order = Order(shards, manifest, "test", seed=0)
    return [page for shard in order.shards for page in order.listed(shard)]


def inputs_of(page: Page, given: Given, references: References) -> PageInputs:
    """The figures' boxes would show the layout, so a system that gets no layout gets no figures."""
    if given not in GIVEN:
        raise UsageError(f"--given is {' or '.join(GIVEN)}, not {given!r}.")
    if given == "scripts":
        return PageInputs(scripts_of(page))
    return PageInputs(scripts_of(page), RealLayout(layout_of(page)), references.figures(page))


def picture_digest(picture: Image.Image) -> str:
    return files.digest(picture.mode, picture.size, picture.tobytes())

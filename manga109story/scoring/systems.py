"""What can be scored: a generator, or a folder of any other system's pictures."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from PIL import Image

from manga109story.errors import Manga109StoryError
from manga109story.schema import Page
from manga109story.scoring import SCORED_SIZE
from manga109story.shard_format.reader import scripts_of
from manga109story.storage import files
from manga109story.storage.images import is_image
from manga109story.stories.generator import Generator
from manga109story.stories.page_files import read_picture

Drawn = tuple[Image.Image, Sequence[Image.Image] | None]  # A page, and each script's own canvas if it has one.


class System(NamedTuple):
    draw: Callable[[Page], Drawn]
    size: tuple[int, int]
    """Of its smallest page."""
    preset: str | None = None
    settings: dict[str, Any] = {}
    is_given_boxes: bool = False


def from_generator(generator: Generator, seed: int) -> System:
    def draw(page: Page) -> Drawn:
        drawing = generator.draw(scripts_of(page), None, page_seed(seed, page.id))
        return drawing.page, None if generator.draws_whole_page else drawing.panels

    settings = {"step": generator.step, "trained_on": generator.trained_on, "seed": seed}
    settings |= {"sample_steps": generator.sample_steps, "guidance": generator.guidance}
    return System(draw, generator.size, generator.preset, settings, generator.draws_in_boxes)


def page_seed(seed: int, page_id: str) -> int:
    return int(files.digest(seed, page_id)[:8], 16)


def from_pictures(folder: Path, ids: Sequence[str]) -> System:
    paths: dict[str, list[Path]] = {}
    for path in folder.iterdir():
        if is_image(path.name):
            paths.setdefault(path.stem, []).append(path)
    if wrong := [name for name in ids if len(paths.get(name, [])) != 1]:
        raise Manga109StoryError(
            f"{folder} has no picture, or several, for {len(wrong)} of the {len(ids)} test pages, "
            f"such as {', '.join(wrong[:10])}. Save one for each as <id>.png."
        )
    pictures = {name: _at_most_scored_size(read_picture(paths[name][0])) for name in ids}
    lowest = min(pictures.values(), key=lambda picture: picture.height)
    return System(lambda page: (pictures[page.id], None), lowest.size)


def _at_most_scored_size(picture: Image.Image) -> Image.Image:
    return picture.resize(SCORED_SIZE) if picture.height >= SCORED_SIZE[1] else picture

"""What can be scored: a run, or a folder of any other system's pictures."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from PIL import Image

from manga109story.errors import Manga109StoryError
from manga109story.schema import Page
from manga109story.storage import files
from manga109story.storage.images import is_image
from manga109story.stories.page_files import read_picture
from reference_model.config import PAPER
from reference_model.data import scripts_of
from reference_model.pipeline import MangaDiffusion

Drawn = tuple[Image.Image, Sequence[Image.Image] | None]  # A page, and each script's own canvas if it has one.


class System(NamedTuple):
    draw: Callable[[Page], Drawn]
    size: tuple[int, int]
    """Of its lowest page."""
    preset: str | None = None
    settings: dict[str, Any] = {}
    is_given_boxes: bool = False


def from_run(run: Path | str, seed: int) -> System:
    pipeline = MangaDiffusion.from_pretrained(run)
    config = pipeline.config

    def draw(page: Page) -> Drawn:
        drawing = pipeline.draw(scripts_of(page), seed=page_seed(seed, page.id))
        return drawing.page, None if config.tokens == "page" else drawing.panels

    settings = {"step": pipeline.step, "trained_on": pipeline.captions, "seed": seed}
    settings |= config.model_dump(include={"sample_steps", "guidance"})
    return System(draw, config.size, config.preset, settings, is_given_boxes=config.tokens == "box")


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
    pictures = {name: _at_most_papers_size(read_picture(paths[name][0])) for name in ids}
    lowest = min(pictures.values(), key=lambda picture: picture.height)
    return System(lambda page: (pictures[page.id], None), lowest.size)


def _at_most_papers_size(picture: Image.Image) -> Image.Image:
    return picture.resize(PAPER.size) if picture.height >= PAPER.page_height else picture

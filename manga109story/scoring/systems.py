"""What can be scored: a generator, or a folder of any other system's pictures."""

from collections.abc import Callable, Sequence
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from PIL import Image

from manga109story.errors import Manga109StoryError
from manga109story.scoring import SCORED_SIZE
from manga109story.scoring.inputs import PageInputs, picture_digest
from manga109story.scoring.job import Job
from manga109story.scoring.unfinished import Unfinished
from manga109story.scoring.weights import weights_digest
from manga109story.storage import files
from manga109story.storage.images import is_image
from manga109story.stories.generator import Asked, Generator, part_seed
from manga109story.stories.pictures import read_picture

Drawn = tuple[Image.Image, Sequence[Image.Image] | None]  # A page, and each script's own canvas if it has one.


class System(NamedTuple):
    draw: Callable[[str], Drawn]
    """Takes a page's id."""
    size: tuple[int, int]
    """Of its smallest page."""
    preset: str | None = None
    settings: dict[str, Any] = {}
    is_given_boxes: bool = False
    takes_layout: bool = True
    to_draw: dict[str, Asked] = {}
    """By id, the pages that no killed evaluation has drawn already."""
    finish: Callable[[], None] = lambda: None
    """Called once the results are saved."""


def from_generator(generator: Generator, job: Job, seed: int = 0) -> System:
    """Its pages are kept until the results are saved, if it names its `weight_files`."""
    sources, unfinished = generator.weight_files(), Unfinished(job.folder)
    settings = {"step": generator.step, "trained_on": generator.trained_on, "seed": seed}
    settings |= {"sample_steps": generator.sample_steps, "guidance": generator.guidance}
    settings |= {"weights": weights_digest(sources) if sources else None}
    identity = [version("manga109story"), generator.preset, generator.size, settings]
    asked: dict[str, Asked] = {}
    keys = {}
    for name, inputs in job.inputs.items():
        usable = PageInputs(inputs.scripts) if generator.draws_whole_page else inputs
        asked[name] = (usable.scripts, usable.layout, part_seed(seed, name), usable.figures)
        keys[name] = files.digest(identity, name, usable.scripts, usable.layout, usable.figure_records(picture_digest))

    def draw(name: str) -> Drawn:
        pictures = unfinished.read(keys[name])
        if not pictures:
            drawing = generator.draw(*asked[name])
            canvases = [] if generator.draws_whole_page else map(_at_most_scored_size, drawing.panels)
            pictures = [_at_most_scored_size(drawing.page), *canvases]
            if sources:
                unfinished.write(keys[name], pictures)
        return pictures[0], pictures[1:] or None

    takes_layout = not generator.draws_whole_page
    is_given_boxes = generator.draws_in_boxes or (job.given == "all" and takes_layout)
    to_draw = {name: asked[name] for name, key in keys.items() if not unfinished.has(key)}
    finish = partial(unfinished.remove, list(keys.values()))
    return System(draw, generator.size, generator.preset, settings, is_given_boxes, takes_layout, to_draw, finish)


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
    return System(lambda name: (pictures[name], None), lowest.size)


def _at_most_scored_size(picture: Image.Image) -> Image.Image:
    return (picture.resize(SCORED_SIZE) if picture.height >= SCORED_SIZE[1] else picture).convert("RGB")

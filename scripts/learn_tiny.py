"""Does a tiny preset learn? Score a run that was trained on the example books, from the pixels of unseen pages.

python scripts/learn_tiny.py RUN --shards SHARDS [--sheet sheet.png]
"""

import re
from itertools import islice
from pathlib import Path
from random import Random
from statistics import fmean

import numpy as np
import tyro
from PIL import Image

from manga109story.examples.cast import CAST
from manga109story.scoring.layout_metrics import layout_scores, read_page
from manga109story.shard_format import reader as shard_reader
from manga109story.stories.generator import Drawing
from manga109story.stories.layouts import layout_of
from reference_model import data
from reference_model.pipeline import MangaDiffusion

NEAR = 70  # A pixel this close in RGB to a character's colour has it. Every grey is further than that from all four.
PRESENT = 0.02  # Of a panel's pixels. The example books' smallest character covers about twice that.
SHEET = (8, 4)
# No training caption has any of these wordings.
NEW_SCRIPTS = (
    "{} opens the gate.",
    "At dawn, {} walks to the river.",
    '{} whispers "Is anybody there?"',
    "Nobody is more tired than {}.",
    "{} finds a key under a stone and laughs.",
    'The rain stops. "At last," says {}.',
)


def cast_in(picture: Image.Image) -> set[str]:
    pixels = np.asarray(picture, float)
    return {each.name for each in CAST if (np.linalg.norm(pixels - each.colour, axis=2) < NEAR).mean() >= PRESENT}


def named_in(script: str) -> set[str]:
    return {each.name for each in CAST if re.search(rf"\b{each.name}\b", script)}


def cast_scores(pages: list[tuple[Image.Image, list, list[str]]]) -> str:
    """The share of panels that show the characters of their script and no other, and the same for shuffled scripts."""
    drawn = [cast_in(page.crop(box)) for page, boxes, _ in pages for box in boxes]
    named = [named_in(script) for *_, scripts in pages for script in scripts]
    own, shuffled = (fmean(map(set.__eq__, drawn, each)) for each in (named, Random(0).sample(named, len(named))))
    return f"{own:.1%} of {len(drawn)} panels (against shuffled scripts: {shuffled:.1%})"


def save_sheet(drawings: list[Drawing], path: Path) -> None:
    (columns, rows), (width, height) = SHEET, (192, 256)
    sheet = Image.new("RGB", (columns * (width + 4), rows * (height + 4)), "black")
    for number, drawing in enumerate(drawings[: columns * rows]):
        corner = (number % columns * (width + 4) + 2, number // columns * (height + 4) + 2)
        sheet.paste(drawing.page.resize((width, height), Image.Resampling.LANCZOS), corner)
    sheet.save(path)


def main(
    run: Path,
    /,
    shards: str,
    pages: int = 200,
    sheet: Path | None = None,
    steps: int | None = None,
    guidance: float | None = None,
) -> None:
    pipeline = MangaDiffusion.from_pretrained(run)
    config, random = pipeline.config, Random(0)
    tests = [(page, data.resized(image, config)) for page, image in islice(shard_reader.pages(shards, "test"), pages)]
    boxed = config.draws_in_boxes

    def draw(scripts: list[list[str]]) -> list[Drawing]:
        layouts = (layout_of(page) for page, _ in tests)
        return [
            pipeline.draw(each, layout=layout if boxed else None, seed=seed, steps=steps, guidance=guidance)
            for seed, (each, layout) in enumerate(zip(scripts, layouts, strict=True))
        ]

    captions = [shard_reader.scripts_of(page) for page, _ in tests]
    drawings = draw(captions)
    scores = layout_scores([read_page(each.page, len(each.scripts), each.panels) for each in drawings])
    print(f"{config.preset} at step {pipeline.step}, on {len(tests)} test pages")
    print("layout" + (" (holds by construction)" if boxed else "") + ":", scores)
    real = fmean(read_page(image, len(page.panels)).count for page, image in tests)
    print(f"the real pages' count, by the same reader: {real:.1%}")
    print("characters, test captions:", cast_scores([(each.page, each.boxes, each.scripts) for each in drawings]))
    if boxed:
        truth = [(image, each.boxes, each.scripts) for (_, image), each in zip(tests, drawings, strict=True)]
        print("characters, real pages:", cast_scores(truth))
        new = draw([[random.choice(NEW_SCRIPTS).format(random.choice(CAST).name) for _ in each] for each in captions])
        print("characters, new wordings:", cast_scores([(each.page, each.boxes, each.scripts) for each in new]))
    if sheet:
        save_sheet(drawings, sheet)


if __name__ == "__main__":
    tyro.cli(main)

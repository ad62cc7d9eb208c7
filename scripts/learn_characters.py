"""Does a run draw characters from their pictures? Score it on example books whose casts it has never seen.

python scripts/learn_characters.py RUN --shards SHARDS [--sheet sheet.png]
"""

from collections import defaultdict
from dataclasses import replace
from itertools import islice
from pathlib import Path
from random import Random
from statistics import fmean

import cv2
import numpy as np
import tyro
from PIL import Image

from manga109story.geometry import grow
from manga109story.schema import Page
from manga109story.scoring import sheets
from manga109story.shard_format import read_manifest, reader
from manga109story.shard_format.stream import Order
from manga109story.stories.generator import Figures
from manga109story.stories.layouts import layout_of, to_box, to_fractions
from manga109story.stories.references import References
from reference_model import data
from reference_model.pipeline import MangaDiffusion

CAST_SIZE = 4
SIDE = 48  # Figures are compared at this size.
INK, COLOUR = 130, 40  # A figure's pixel is darker than any scenery, or has channels this far apart.
SMALLEST = 0.005  # Of the page. The smallest figure covers about three times that.
SHOWN = 20


def outline(picture: Image.Image) -> np.ndarray:
    """A picture in grey, less its broad tones, so that neither its colour nor its brightness names it."""
    grey = np.asarray(picture.convert("L").resize((SIDE, SIDE), Image.Resampling.BOX), np.float32)
    lines = (cv2.GaussianBlur(grey, (0, 0), 0.7) - cv2.GaussianBlur(grey, (0, 0), 3)).ravel()
    return lines / (np.linalg.norm(lines) + 1e-6)


def nearest_is_own(picture: Image.Image, figures: Figures, cast: dict[str, Image.Image]) -> list[bool]:
    """For each panel with a figure, whether each one is most like its own picture among the cast's."""

    def nearest(box: tuple) -> str:
        drawn = outline(picture.crop(to_box(box, picture.size)))
        return max(cast, key=lambda name: drawn @ outline(cast[name]))

    return [all(nearest(each.box) == each.name for each in panel) for panel in figures if panel]


def count_is_right(picture: Image.Image, page: Page, hidden: list[tuple]) -> list[bool]:
    """For each panel, whether it holds as many large islands of ink and colour as it should hold characters."""
    pixels = np.asarray(picture, int)
    ink = np.uint8((pixels.mean(2) < INK) | (np.ptp(pixels, axis=2) > COLOUR))
    for left, top, right, bottom in (to_box(box, picture.size) for box in hidden):
        ink[top:bottom, left:right] = 0
    right_counts = []
    for panel, box in zip(page.panels, layout_of(page), strict=True):
        left, top, right, bottom = grow(to_box(box, picture.size), -4)  # Without the frame.
        joined = cv2.dilate(ink[top:bottom, left:right], np.ones((3, 3), np.uint8))
        islands, _ = cv2.findContours(joined, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        found = sum(cv2.contourArea(cv2.convexHull(each)) > SMALLEST * ink.size for each in islands)
        right_counts.append(found == len(panel.characters or []))
    return right_counts


def main(run: str, /, shards: str, pages: int = 100, sheet: Path | None = None) -> None:
    pipeline = MangaDiffusion.from_pretrained(run)
    listed = list(Order(shards, read_manifest(shards), "test", seed=0).epoch(0))
    references, tests = References(listed), [reader.decoded(each.sample()) for each in listed]
    if seen := pipeline.trained_on(page for page, _ in tests):
        raise SystemExit(f"{run} was trained on {seen[0]}.")
    ids = defaultdict(dict)
    for page, _ in tests:
        ids[page.book] |= {each.english or each.name: each.id for each in page.contents()[1] or []}
    casts = ({name: references.picture(page, who) for name, who in ids[page.book].items()} for page, _ in tests)
    whole = (
        (*test, cast) for test, cast in zip(tests, casts, strict=True) if sum(map(bool, cast.values())) == CAST_SIZE
    )

    scores, drawn = defaultdict(list), []
    for seed, (page, real, cast) in enumerate(islice(whole, pages)):
        figures, real = references.figures(page), data.resized(real, pipeline.config)
        others = dict(zip(cast, Random(seed).sample(list(cast.values()), CAST_SIZE), strict=True))
        shuffled = [[replace(each, picture=others[each.name]) for each in panel or []] for panel in figures]
        own, mixed = (
            pipeline.draw(reader.scripts_of(page), layout=layout_of(page), figures=each, seed=seed).page
            for each in (figures, shuffled)
        )
        bubbles = [to_fractions(bubble.box, (page.width, page.height)) for bubble in page.bubbles]
        scores["nearest to its own reference"] += nearest_is_own(own, figures, cast)
        scores["  drawn from shuffled references"] += nearest_is_own(mixed, figures, cast)
        scores["  the real pages"] += nearest_is_own(real, figures, cast)
        scores["the right number of figures"] += count_is_right(own, page, [])
        scores["  the real pages, bubbles erased"] += count_is_right(real, page, bubbles)
        drawn.append(own)

    print(f"{pipeline.config.preset} at step {pipeline.step}, on {len(drawn)} test pages")
    for name, results in scores.items():
        print(f"{name}: {fmean(results):.1%} of {len(results)} panels")
    if sheet:
        sheets.sheet([("", [page]) for page in drawn[:SHOWN]], columns=5).save(sheet)


if __name__ == "__main__":
    tyro.cli(main)

"""Whether the scores of `evaluate` tell real pages from spoilt ones.

    python -m scripts.benchmarks.scores SHARDS

SHARDS has test pages with written captions and named characters.
"""

from collections.abc import Iterator
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import tyro
from PIL import Image, ImageOps

from manga109story.checking.network import Network
from manga109story.schema import Page
from manga109story.scoring import GIVEN, SCORED_SIZE, SIGLIP
from manga109story.scoring.cast import Cast
from manga109story.scoring.job import Job, plan
from manga109story.scoring.metrics import METRICS
from manga109story.scoring.report import shown
from manga109story.scoring.sample import Sample
from manga109story.stories.layouts import to_box, to_fractions

NAMES = {
    "all": ["script_match", "character_match", "copied", "lettering", "layout_match"],
    "scripts": ["script_match", "character_match"],
}


def under_wrong_ids(job: Job) -> list[Image.Image]:
    """Another page of the same book, which has the same cast and style."""
    moved: dict[str, Image.Image] = {}
    for book in job.books:
        pages = [pair for pair in job.test if pair[0].book == book]
        Random(book).shuffle(pages)
        moved |= {page.id: pages[number - 1][1] for number, (page, _) in enumerate(pages)}
    return [moved[name] for name in job.ids]


def with_references(job: Job, page: Page, image: Image.Image) -> Image.Image:
    image = image.copy()
    for figure in (each for panel in job.inputs[page.id].figures or [] for each in panel or []):
        if figure.picture:
            left, top, right, bottom = to_box(figure.box, image.size)
            image.paste(ImageOps.pad(figure.picture, (right - left, bottom - top), color="white"), (left, top))
    return image


def without_texts(page: Page, image: Image.Image) -> Image.Image:
    image = image.copy()
    for text in page.texts:
        image.paste("white", to_box(to_fractions(text.box, (page.width, page.height)), image.size))
    return image


def cases(job: Job) -> Iterator[tuple[str, list[Image.Image]]]:
    yield "right ids", [image for _, image in job.test]
    yield "wrong ids", under_wrong_ids(job)
    if job.given == "all":
        yield "references pasted in", [with_references(job, *pair) for pair in job.test]
        yield "dialogue blanked", [without_texts(*pair) for pair in job.test]


def main(shards: Path, /) -> None:
    """Print a line of scores for each case."""
    network = Network(SIGLIP)
    casts: dict[str, Cast] = {}
    for given in GIVEN:
        with TemporaryDirectory() as folder:
            job = plan(shards, Path("cases"), folder, given=given)
        casts = casts or {book: Cast(pages, network) for book, pages in job.books.items()}
        print(f"{len(job.test)} pages of {', '.join(sorted(casts))}, given {GIVEN[given]}:", *NAMES[given])
        for case, images in cases(job):
            samples = [
                Sample(page, job.inputs[page.id], image, None, SCORED_SIZE, casts[page.book], {"siglip": network}, {})
                for (page, _), image in zip(job.test, images, strict=True)
            ]
            scores = [METRICS[name].score(list(map(METRICS[name].read, samples)), [], []) for name in NAMES[given]]
            print(case, *(shown(score.value, score.interval) for score in scores), sep=" | ", flush=True)


if __name__ == "__main__":
    tyro.cli(main)

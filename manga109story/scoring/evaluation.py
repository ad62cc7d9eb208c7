"""Scoring a system's pages. The real test pages, and as many training pages, are scored beside them."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from PIL import Image

from manga109story.cli.progress import progress
from manga109story.schema import Page
from manga109story.scoring import CLIP, DINO, SCORED_SIZE, SIGLIP
from manga109story.scoring.cast import Cast
from manga109story.scoring.inputs import PageInputs
from manga109story.scoring.job import Job
from manga109story.scoring.metrics import METRICS, Distance, Metric
from manga109story.scoring.report import Evaluation, Score
from manga109story.scoring.sample import NotComputed, Sample
from manga109story.scoring.systems import Drawn, System
from manga109story.storage import files
from manga109story.stories.layouts import layout_of, on_white, to_box

Readings = list[dict[str, Any]]  # For each page, what each metric read.
Spread = Callable[[str, Callable[[Any], Any], Sequence[Any]], list[Any]]
"""Takes a job's name, a function and items, and returns the function's result for each item, in order."""


def in_one_process(job: str, work: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    results = []
    with progress(job, len(items)) as advance:
        for item in items:
            results.append(work(item))
            advance(1)
    return results


def run(
    job: Job,
    system: System,
    inception: Path | str | None = None,
    clip: str = CLIP,
    dino: str = DINO,
    siglip: str = SIGLIP,
    spread: Spread = in_one_process,
    saves: bool = True,
) -> Evaluation | None:
    """Score the system and save the results. When `spread` shares the pages among processes, only one `saves`."""
    from manga109story.scoring.networks import load_networks  # It imports torch.

    networks, missing = load_networks(inception, clip, dino, siglip=siglip)
    size = system.size if system.size[1] < SCORED_SIZE[1] else SCORED_SIZE
    distances = {name: metric for name, metric in METRICS.items() if isinstance(metric, Distance)}
    casts = {book: Cast(pages, networks.get("siglip")) for book, pages in job.books.items()}

    def sample(page: Page, drawn: Drawn) -> Sample:
        return Sample(page, job.inputs[page.id], *drawn, size, casts[page.book], networks, missing)

    def read_drawn(page: Page) -> tuple[Image.Image, dict[str, Any]]:
        drawn = system.draw(page.id)
        return drawn[0], _read(METRICS, sample(page, drawn))

    def read_real(page: Page, image: Image.Image) -> dict[str, Any]:
        canvases = [on_white(image, to_box(box, image.size)) for box in layout_of(page)]
        return _read(METRICS, sample(page, (image, canvases)))

    def read_training(page: Page, image: Image.Image) -> dict[str, Any]:
        return _read(distances, Sample(page, PageInputs([]), image, None, size, Cast([], None), networks, missing))

    drawn = spread("Scoring", read_drawn, [page for page, _ in job.test])
    real = spread("Scoring the real pages", lambda pair: read_real(*pair), job.test)
    training = spread("Scoring training pages", lambda pair: read_training(*pair), job.training)
    if not saves:
        return None
    scores = _scores([values for _, values in drawn], real, training)
    if system.is_given_boxes:
        _mark_layout_scores(scores, "the real page's" if job.given == "all" else "not the model's own")
    if job.given == "all" and not system.takes_layout:
        scores["layout_match"].note = "it draws a page as one picture, so it used only the scripts"
    result = Evaluation(
        system=files.as_text(job.name),
        source=job.source,
        preset=system.preset,
        settings={"clip": clip, "dino": dino, "siglip": siglip} | system.settings,
        inputs=job.record(),
        captions=job.manifest.captions,
        test_books=sorted(job.books),
        pages=len(job.test),
        ids_digest=files.digest(sorted(job.ids)),
        uncaptioned=job.manifest.uncaptioned_test_pages,
        layout_size=size,
        metrics=scores,
        titles={name: metric.title for name, metric in METRICS.items()},
        folder=job.folder,
    )
    result.save(job.ids, [image for image, _ in drawn], [image for _, image in job.test])
    system.finish()
    return result


def _read(metrics: Mapping[str, Metric | Distance], sample: Sample) -> dict[str, Any]:
    values = {}
    for name, metric in metrics.items():
        try:
            values[name] = metric.read(sample)
        except NotComputed as reason:
            values[name] = NotComputed(str(reason))  # Without its traceback, which would keep the sample in memory.
    return values


def _scores(*readings: Readings) -> dict[str, Score]:
    return {
        name: metric.score(*([page[name] for page in pages if name in page] for pages in readings))
        for name, metric in METRICS.items()
    }


def _mark_layout_scores(scores: dict[str, Score], whose: str) -> None:
    for name, metric in METRICS.items():
        if isinstance(metric, Metric) and metric.is_of_layout and scores[name].value is not None:
            scores[name].note = f"by construction: the boxes are {whose}"

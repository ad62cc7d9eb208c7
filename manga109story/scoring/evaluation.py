"""Scoring a system's pages. The real test pages, and as many training pages, are scored beside them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from PIL import Image

from manga109story.cli.progress import progress
from manga109story.errors import Manga109StoryError
from manga109story.schema import Page
from manga109story.scoring import CLIP, DINO, SCORED_SIZE
from manga109story.scoring.metrics import METRICS, Distance, Metric
from manga109story.scoring.report import Evaluation, Score, claim_folder
from manga109story.scoring.sample import NotComputed, Sample
from manga109story.scoring.systems import System
from manga109story.shard_format import ShardManifest, read_manifest
from manga109story.shard_format import reader as shard_reader
from manga109story.storage import files
from manga109story.stories.layouts import layout_of, on_white, to_box

Pages = list[tuple[Page, Image.Image]]
Readings = list[dict[str, Any]]  # For each page, what each metric read.
Spread = Callable[[str, Callable[[Any], Any], Sequence[Any]], list[Any]]
"""Takes a job's name, a function and items, and returns the function's result for each item, in order."""


@dataclass(frozen=True)
class Job:
    source: Path
    """The run or the folder of pictures that is scored."""
    folder: Path
    manifest: ShardManifest
    test: Pages
    """Those within the limit."""
    training: Pages
    """As many as the test pages, because a Fréchet distance's bias depends on their number."""

    @property
    def ids(self) -> list[str]:
        return [page.id for page, _ in self.test]


def plan(shards: Path | str, source: Path, out: Path | str | None = None, limit: int | None = None) -> Job:
    """Read the pages to score. Raises if there are none, or if the results would replace what they must not."""
    manifest = read_manifest(shards)
    if not manifest.pages("test"):
        raise Manga109StoryError(f"{shards} has no test pages. Build with --test-books, and write the shards again.")
    folder = files.named(out or Path("evaluation", source.name))
    pages = shard_reader.pages(shards, "test")
    test = _resized(islice(pages, limit))
    claim_folder(folder, files.as_text(source), len(test))
    training = _resized(islice(shard_reader.pages(shards, "train"), len(test)))
    return Job(source, folder, manifest, test, training)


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
    spread: Spread = in_one_process,
    saves: bool = True,
) -> Evaluation | None:
    """Score the system and save the results. When `spread` shares the pages among processes, only one `saves`."""
    from manga109story.scoring.networks import load_networks  # It imports torch.

    networks, missing = load_networks(inception, clip, dino)
    size = system.size if system.size[1] < SCORED_SIZE[1] else SCORED_SIZE
    distances = {name: metric for name, metric in METRICS.items() if isinstance(metric, Distance)}

    def read_drawn(page: Page) -> tuple[Image.Image, dict[str, Any]]:
        image, canvases = system.draw(page)
        return image, _read(METRICS, Sample(page, image, canvases, size, networks, missing))

    def read_real(metrics: Mapping[str, Metric | Distance], page: Page, image: Image.Image) -> dict[str, Any]:
        canvases = [on_white(image, to_box(box, image.size)) for box in layout_of(page)]
        return _read(metrics, Sample(page, image, canvases, size, networks, missing))

    drawn = spread("Scoring", read_drawn, [page for page, _ in job.test])
    real = spread("Scoring the real pages", lambda pair: read_real(METRICS, *pair), job.test)
    training = spread("Scoring training pages", lambda pair: read_real(distances, *pair), job.training)
    if not saves:
        return None
    result = Evaluation(
        system=files.as_text(job.source.name),
        source=files.as_text(job.source),
        preset=system.preset,
        settings={"clip": clip, "dino": dino} | system.settings,
        captions=job.manifest.captions,
        test_books=sorted({page.book for page, _ in job.test}),
        pages=len(job.test),
        ids_digest=files.digest(sorted(job.ids)),
        uncaptioned=job.manifest.uncaptioned_test_pages,
        layout_size=size,
        metrics=_scores([values for _, values in drawn], real, training, system.is_given_boxes),
        titles={name: metric.title for name, metric in METRICS.items()},
        folder=job.folder,
    )
    result.save(job.ids, [image for image, _ in drawn], [image for _, image in job.test])
    return result


def _resized(pages: Iterable[tuple[Page, Image.Image]]) -> Pages:
    return [(page, image.convert("RGB").resize(SCORED_SIZE, Image.Resampling.BICUBIC)) for page, image in pages]


def _read(metrics: Mapping[str, Metric | Distance], sample: Sample) -> dict[str, Any]:
    values = {}
    for name, metric in metrics.items():
        try:
            values[name] = metric.read(sample)
        except NotComputed as reason:
            values[name] = NotComputed(str(reason))  # Without its traceback, which would keep the sample in memory.
    return values


def _scores(drawn: Readings, real: Readings, training: Readings, is_given_boxes: bool) -> dict[str, Score]:
    scores = {}
    for name, metric in METRICS.items():
        values = ([page[name] for page in pages if name in page] for pages in (drawn, real, training))
        score = scores[name] = metric.score(*values)
        if is_given_boxes and isinstance(metric, Metric) and metric.is_of_layout and score.value is not None:
            score.note = "by construction: the boxes are a training page's"
    return scores

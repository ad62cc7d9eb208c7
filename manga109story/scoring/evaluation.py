"""Scoring a system's pages. The real test pages, and as many training pages, go the same way beside them."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from accelerate.utils import gather_object
from PIL import Image

from manga109story.schema import Page, Split
from manga109story.scoring import metrics
from manga109story.scoring.layout_metrics import Reading, layout_scores, read_page
from manga109story.scoring.report import Score
from manga109story.scoring.systems import System
from manga109story.stories.layouts import layout_of
from reference_model import data
from reference_model.canvas import masks, to_canvases, to_image
from reference_model.config import PAPER
from reference_model.pipeline import default_device
from reference_model.processes import spread

Pages = list[tuple[Page, Image.Image]]


class Seen(NamedTuple):
    image: Image.Image
    reading: Reading
    features: dict[str, np.ndarray]


class Scored(NamedTuple):
    metrics: dict[str, Score]
    drawn: list[Image.Image]
    layout_size: tuple[int, int]


def first_pages(shards: Path | str, split: Split, limit: int | None) -> Pages:
    return [(page, data.resized(image, PAPER)) for page, image in islice(data.pages(shards, split), limit)]


def score(system: System, test: Pages, reference: Pages, inception: Path | str | None, clip: str, dino: str) -> Scored:
    size = system.size if system.size[1] < PAPER.page_height else PAPER.size
    networks, reasons = metrics.load_networks(inception, clip, dino, default_device())
    reasons = dict(gather_object(list(reasons.items())))  # One node may lack what another has.

    @torch.no_grad()
    def see(page: Page, image: Image.Image, canvases: Sequence[Image.Image] | None = None) -> Seen:
        """The networks see every system at the paper's size. Panels are read at the size at which they were drawn."""
        features = {name: embed(image.resize(PAPER.size)).double().cpu().numpy() for name, embed in networks.items()}
        canvases = canvases and [canvas.resize(size) for canvas in canvases]
        return Seen(image, read_page(image.resize(size), len(page.panels), canvases, page.direction), features)

    def see_real(page: Page, image: Image.Image) -> Seen:
        return see(page, image, [to_image(canvas) for canvas in to_canvases(image, masks(layout_of(page), image.size))])

    made = spread("Scoring", lambda pair: see(pair[0], *system.draw(pair[0])), test)
    truth = spread("Scoring the real pages", lambda pair: see_real(*pair), test)
    others = spread("Scoring training pages", lambda pair: see(*pair), reference)
    scores = image_scores(made, truth, others, reasons) | page_scores(made, truth, system.is_given_boxes)
    return Scored(scores, [each.image for each in made], size)


def image_scores(
    made: list[Seen], truth: list[Seen], reference: list[Seen], reasons: dict[str, str]
) -> dict[str, Score]:
    scores = {}
    for name, (network, measure) in metrics.METRICS.items():
        if network in reasons or len(truth) < 2:
            scores[name] = Score(note=f"not computed: {reasons.get(network, 'it needs two pages or more')}")
            continue
        a, b, c = (np.array([each.features[network] for each in pages]) for pages in (made, truth, reference))
        note = None if len(c) == len(b) else f"the real figure has only {len(c)} training pages"
        scores[name] = Score(value=measure(a, b), real=measure(c, b) if len(c) > 1 else None, note=note)
    return scores


def page_scores(made: list[Seen], truth: list[Seen], given: bool) -> dict[str, Score]:
    """`given` says that the system was handed its boxes."""
    values, reals = (layout_scores([each.reading for each in pages]) for pages in (made, truth))
    scores = {}
    for name, value in values.items():
        note = "by construction: the boxes are a training page's" if given else None
        if value is None:
            bare = made[0].reading.order is None and name != "diversity"
            cause = "a bare picture does not show which script drew what" if bare else "too few pages could be read"
            note = f"not computed: {cause}"
        scores[name] = Score(value=value, real=reals[name], note=note)
    return scores

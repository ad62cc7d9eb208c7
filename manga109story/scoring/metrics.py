"""The metrics. To add one, add it to `METRICS`: see docs/extending.md.

A metric reads a value from each page, in whichever process has that page, and then sums up the values of all pages.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from manga109story.scoring.distances import frechet_distance, kernel_distance, paired_similarity
from manga109story.scoring.layout_metrics import Reading, diversity, mean
from manga109story.scoring.report import Score
from manga109story.scoring.sample import NotComputed, Sample

Values = Sequence[Any]  # What a metric read from each page, or the `NotComputed` that it raised.


@dataclass(frozen=True)
class Metric:
    """A figure of a system's own pages. The real test pages get the same figure."""

    title: str
    read: Callable[[Sample], Any]
    summary: Callable[[Values], float | None] = mean
    """By default the mean, without the pages that gave None."""
    is_of_layout: bool = False
    """A system that is given its boxes gets the figure by construction."""

    def score(self, drawn: Values, real: Values, _training: Values) -> Score:
        real_figure = None if failure(real) else self.summary(real)
        value = None if failure(drawn) else self.summary(drawn)
        note = f"not computed: {failure(drawn) or 'too few pages could be read'}" if value is None else None
        return Score(value=value, real=real_figure, note=note)


@dataclass(frozen=True)
class Distance:
    """A comparison of a system's pages with the real test pages. As many training pages get the same comparison."""

    title: str
    network: str
    measure: Callable[[np.ndarray, np.ndarray], float]

    def read(self, sample: Sample) -> np.ndarray:
        return sample.embedding(self.network)

    def score(self, drawn: Values, real: Values, training: Values) -> Score:
        if (reason := failure([*drawn, *real, *training])) or len(real) < 2:
            return Score(note=f"not computed: {reason or 'it needs two pages or more'}")
        return Score(
            value=self.measure(np.array(drawn), np.array(real)),
            real=self.measure(np.array(training), np.array(real)) if len(training) > 1 else None,
            note=None if len(training) == len(real) else f"the real figure has only {len(training)} training pages",
        )


def failure(values: Values) -> NotComputed | None:
    """One page that cannot be read voids the metric, or systems would be compared on different pages."""
    return next((value for value in values if isinstance(value, NotComputed)), None)


def by_script(sample: Sample) -> Reading:
    """The reading of a page whose scripts each have a canvas."""
    if sample.canvases is None:
        raise NotComputed("a bare picture does not show which script drew what")
    return sample.reading


METRICS: dict[str, Metric | Distance] = {
    "fid": Distance("FID ↓", "inception", frechet_distance),
    "kid": Distance("KID ↓", "inception", kernel_distance),
    "clip_i": Distance("CLIP-I ↑", "clip", paired_similarity),
    "fd_dinov2": Distance("DINOv2 distance ↓", "dino", frechet_distance),
    "count": Metric("right panel count ↑", lambda sample: sample.reading.count, is_of_layout=True),
    "order": Metric("reading order ↑", lambda sample: by_script(sample).order, is_of_layout=True),
    "right": Metric("separate panels, count and order ↑", lambda sample: by_script(sample).right, is_of_layout=True),
    "overlap": Metric("overlap ↓", lambda sample: by_script(sample).overlap, is_of_layout=True),
    "diversity": Metric("layout diversity", lambda sample: sample.reading, diversity, is_of_layout=True),
}

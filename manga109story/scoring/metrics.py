"""The metrics. To add one, add it to `METRICS`: see docs/extending.md.

A metric reads a value from each page, in whichever process has that page, and then sums up the values of all pages.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from manga109story.scoring.character_match import character_match, copied
from manga109story.scoring.distances import frechet_distance, kernel_distance, paired_similarities
from manga109story.scoring.intervals import interval, pooled_mean
from manga109story.scoring.layout_metrics import Reading, diversity
from manga109story.scoring.lettering import lettering
from manga109story.scoring.report import Score
from manga109story.scoring.sample import NotComputed, Sample
from manga109story.scoring.script_match import script_match

Values = Sequence[Any]  # What a metric read from each page, or the `NotComputed` that it raised.
Estimate = tuple[float | None, tuple[float, float] | None]  # A figure and its interval.


@dataclass(frozen=True)
class Metric:
    """A figure of a system's own pages. The real test pages get the same figure."""

    title: str
    read: Callable[[Sample], Any]
    summary: Callable[[Values], float | None] = pooled_mean
    """By default the mean, without the pages that gave None. Only that gets an interval."""
    is_of_layout: bool = False
    """A system that is given its boxes gets the figure by construction."""
    if_none: str = "no page could be read"
    """The reason to show when the summary is None."""

    def score(self, drawn: Values, real: Values, _training: Values) -> Score:
        (value, spread), (real_value, real_spread) = self._estimate(drawn), self._estimate(real)
        note = f"not computed: {failure(drawn) or self.if_none}" if value is None else None
        return Score(value=value, interval=spread, real=real_value, real_interval=real_spread, note=note)

    def _estimate(self, values: Values) -> Estimate:
        if failure(values):
            return None, None
        return self.summary(values), interval(values) if self.summary is pooled_mean else None


@dataclass(frozen=True)
class Distance:
    """A comparison of a system's pages with the real test pages. As many training pages get the same comparison."""

    title: str
    network: str
    measure: Callable[[np.ndarray, np.ndarray], float | list[float]]
    """One figure for the two sets, or one for each page. Only the mean of the latter gets an interval: a resample
    repeats pages, which shifts a distance between sets."""

    def read(self, sample: Sample) -> np.ndarray:
        return sample.embedding(self.network)

    def score(self, drawn: Values, real: Values, training: Values) -> Score:
        if (reason := failure([*drawn, *real, *training])) or len(real) < 2:
            return Score(note=f"not computed: {reason or 'it needs two pages or more'}")
        (value, spread), (real_value, real_spread) = self._estimate(drawn, real), self._estimate(training, real)
        note = None if len(training) == len(real) else f"the real figure has only {len(training)} training pages"
        return Score(value=value, interval=spread, real=real_value, real_interval=real_spread, note=note)

    def _estimate(self, pages: Values, real: Values) -> Estimate:
        if len(pages) < 2:
            return None, None
        found = self.measure(np.array(pages), np.array(real))
        return (pooled_mean(found), interval(found)) if isinstance(found, list) else (found, None)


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
    "clip_i": Distance("CLIP-I ↑", "clip", paired_similarities),
    "fd_dinov2": Distance("DINOv2 distance ↓", "dino", frechet_distance),
    "script_match": Metric("script match ↑", script_match, if_none="no page has two or more scripts in English"),
    "character_match": Metric(
        "character match ↑", character_match, if_none="no test book shows two named characters on several pages"
    ),
    "copied": Metric(
        "pasted references ↓", copied, if_none="no figure came with a picture that its book draws only once"
    ),
    "lettering": Metric("stray lettering, % of the page ↓", lettering),
    "layout_match": Metric("layout match ↑", lambda sample: sample.layout_match, is_of_layout=True),
    "count": Metric("right panel count ↑", lambda sample: sample.reading.count, is_of_layout=True),
    "order": Metric("reading order ↑", lambda sample: by_script(sample).order, is_of_layout=True),
    "right": Metric("separate panels, count and order ↑", lambda sample: by_script(sample).right, is_of_layout=True),
    "overlap": Metric("overlap ↓", lambda sample: by_script(sample).overlap, is_of_layout=True),
    "diversity": Metric(
        "layout diversity",
        lambda sample: sample.reading,
        diversity,
        is_of_layout=True,
        if_none="no two pages have the same, right number of panels",
    ),
}

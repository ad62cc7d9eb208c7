"""Ranking caption sets by how well they fit the same pages' pictures."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from manga109story.checking.judge import Judge, is_doubtful, mean_match
from manga109story.cli.progress import progress
from manga109story.schema import Page
from manga109story.workspace import matches
from manga109story.workspace.folder import Workspace

RESAMPLES = 2000
MIN_PAGES = 5  # Fewer give no interval.


class Ranked(NamedTuple):
    rank: int
    tied: bool
    """Whether the pages cannot tell this set from another."""
    mean: float
    interval: tuple[float, float] | None
    doubtful: int
    pages: int


def rank(workspace: Workspace, sets: Mapping[str, Sequence[Page]]) -> dict[str, Ranked]:
    """`sets` holds rows of the same pages, in one order. Those of which the model cannot judge half are left out."""
    judge = Judge(workspace, next((name for name in sets if matches.checked(workspace, name)), next(iter(sets))))
    judged = {}
    with progress("Matching", sum(map(len, sets.values()))) as advance:
        for name, rows in sets.items():
            found = {}
            for index, scores in enumerate(judge.scores(rows)):
                if scores:
                    found[index] = scores
                advance(1)
            if 2 * len(found) > len(rows):
                judged[name] = found
    pages = sorted(set.intersection(*map(set, judged.values()))) if judged else []
    if not pages:
        return {}
    means = {name: np.array([mean_match(found[page]) for page in pages]) for name, found in judged.items()}
    return {
        name: Ranked(
            rank=1 + sum(bool(other.mean() > own.mean()) for other in means.values()),
            tied=any(_may_be_zero(own - other) for other in means.values() if other is not own),
            mean=float(own.mean()),
            interval=interval(own),
            doubtful=sum(is_doubtful(judged[name][page]) for page in pages),
            pages=len(pages),
        )
        for name, own in means.items()
    }


def interval(values: np.ndarray) -> tuple[float, float] | None:
    """The 95% interval of the pages' mean, by a seeded bootstrap."""
    if len(values) < MIN_PAGES:
        return None
    means = np.random.default_rng(0).choice(values, (RESAMPLES, len(values))).mean(axis=1)
    low, high = np.percentile(means, [2.5, 97.5]).tolist()
    return low, high


def _may_be_zero(differences: np.ndarray) -> bool:
    found = interval(differences)
    return found is None or found[0] <= 0 <= found[1]

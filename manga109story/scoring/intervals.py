"""Means over pages, with bootstrap intervals."""

from collections.abc import Sequence

import numpy as np

RESAMPLES = 2000
PERCENTILES = (2.5, 97.5)

PageValue = float | Sequence[float] | None  # One value, one for each of the page's scripts or figures, or none.


def pooled_mean(pages: Sequence[PageValue]) -> float | None:
    """The mean of all values, or None if there is none."""
    sums, counts = _totals(pages)
    return float(sums.sum() / counts.sum()) if len(counts) else None


def interval(pages: Sequence[PageValue]) -> tuple[float, float] | None:
    """The 95% interval of `pooled_mean`. Whole pages are resampled, since the panels of one fail together."""
    sums, counts = _totals(pages)
    if len(counts) < 2:
        return None
    random = np.random.default_rng(0)
    resamples = (random.integers(len(counts), size=len(counts)) for _ in range(RESAMPLES))
    low, high = np.percentile([sums[each].sum() / counts[each].sum() for each in resamples], PERCENTILES)
    return float(low), float(high)


def _totals(pages: Sequence[PageValue]) -> tuple[np.ndarray, np.ndarray]:
    known = [page for page in pages if page is not None and np.size(page)]
    return np.array([np.sum(page) for page in known], float), np.array([np.size(page) for page in known])

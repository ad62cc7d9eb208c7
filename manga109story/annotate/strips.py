"""Cutting a tall strip, such as a webtoon, into pages between its panels. Lengths are in widths of the strip."""

import cv2
import numpy as np

from manga109story.annotate.spread import TALLEST_PAGE

PAGE = 1.41  # The usual height of a page.
STEPS = 100  # So many places are tried for a cut in each width of length.
SIDES = 0.02  # A scan's edges may hold a line or a shadow.
FLAT = 20  # Greys that differ by less are one colour.
WIDE_GAP = 0.15  # A cut this far from all art is surely between panels, and not between a panel and its words.

# What a cut or a page costs. A page of twice or half the usual height costs 0.5.
NARROW_GAP, THROUGH_ART, LANDSCAPE = 0.5, 3.0, 1.0


def find_cuts(grey: np.ndarray) -> list[int]:
    """The rows of pixels at which pages begin, but for the first: the cuts and pages that cost least in all."""
    height, width = grey.shape
    step = max(width // STEPS, 1)
    costs = _costs_of_cuts(grey)[::step]
    rows = np.append(np.arange(0, height, step), height)
    total, previous = np.zeros(len(rows)), np.zeros(len(rows), int)
    for end in range(1, len(rows)):
        first = max(end - int(TALLEST_PAGE * width / step), 0)
        tall = (rows[end] - rows[first:end]) / width
        ways = total[first:end] + np.log(tall / PAGE) ** 2 + LANDSCAPE * (tall < 1)
        previous[end] = first + ways.argmin()
        total[end] = ways.min() + (costs[end] if end < len(costs) else 0)
    cuts = [previous[-1]]
    while cuts[-1]:
        cuts.append(previous[cuts[-1]])
    return sorted(int(rows[cut]) for cut in cuts[:-1])


def _costs_of_cuts(grey: np.ndarray) -> np.ndarray:
    width = grey.shape[1]
    inner = cv2.blur(grey[:, round(SIDES * width) : round((1 - SIDES) * width)], (3, 3))
    steps = cv2.absdiff(inner[:, 2:], inner[:, :-2]) > FLAT
    busy = np.count_nonzero(steps, axis=1) / width
    is_gap = np.ptp(inner, axis=1) < FLAT
    room = cv2.distanceTransform(is_gap.view(np.uint8)[:, None], cv2.DIST_L1, 3)[:, 0] / (WIDE_GAP * width)
    return np.where(is_gap, NARROW_GAP * (1 - room.clip(max=1)), THROUGH_ART + busy)

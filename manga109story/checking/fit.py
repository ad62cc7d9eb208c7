"""From the embeddings of a page's captions and panels to scores and doubts. See docs/checking.md."""

from typing import NamedTuple

import numpy as np

# The thresholds were chosen on two titles of OpenMantra, where a good caption scores 0.17 and a stranger's 0.
SWAPPED = 0.028  # A cosine. A pair of swapped captions typically has 0.17, and a good pair -0.17.
ALIKE = 0.05  # Keeps two nearly equal captions or panels from being told apart by noise.
PAGE_MATCH = 0.105  # The least mean of a page with very many panels.
PAGE_SLACK = 0.055  # How much lower one panel may be. It shrinks with the root of their number, as chance does.
PART_SPREAD = 0.05  # A part of a long caption that fits better by this much weighs e times as much.
UNRELATED = -0.04  # No good caption came near this.


class Typical(NamedTuple):
    """The mean embeddings of ordinary captions and panels."""

    caption: np.ndarray
    panel: np.ndarray


class Fit(NamedTuple):
    """Each has a value for each caption."""

    matches: np.ndarray
    doubted: np.ndarray


def fit(parts: np.ndarray, panels: np.ndarray, typical: Typical) -> Fit:
    """`parts` has the shape (caption, part, width), and is padded with zeros. `panels` is (caption, width).

    A plain cosine rewards a caption for saying "manga", so only what is not typical of either side counts.
    """
    shown = _unit(panels - typical.panel)
    captions = _joined(parts, _unit(parts - typical.caption) @ shown.T)
    particular = captions - typical.caption
    cosines = (_unit(particular) * shown).sum(axis=1)
    off_topic = np.minimum((particular * panels).sum(axis=1), 0)  # An ordinary caption would fit the panel better.
    matches = cosines + off_topic
    about_another_page = matches.mean() < PAGE_MATCH - PAGE_SLACK / np.sqrt(len(matches))
    return Fit(matches, _misplaced(captions, panels) | (matches < UNRELATED) | about_another_page)


def _joined(parts: np.ndarray, cosines: np.ndarray) -> np.ndarray:
    """A vector for each caption. Parts that describe any panel of the page outweigh those on mood or plot."""
    weights = np.exp(cosines.max(axis=2) / PART_SPREAD) * parts.any(axis=2)
    return (parts * weights[..., None]).sum(axis=1) / weights.sum(axis=1, keepdims=True)


def _misplaced(captions: np.ndarray, panels: np.ndarray) -> np.ndarray:
    """Two captions are misplaced if they differ from each other in the opposite way to their panels.

    The worst pair is swapped, and the search goes on until none is left, which also undoes a shift.
    """
    cosines, own = captions @ panels.T, np.arange(len(panels))
    captions_apart, panels_apart = _distances(captions), _distances(panels)
    order = own.copy()
    while True:
        gains = cosines[order] - cosines[order, own][:, None]
        opposed = (gains + gains.T) / (captions_apart[np.ix_(order, order)] * panels_apart + ALIKE)
        if not opposed.max() > SWAPPED:
            return order != own
        first, second = np.unravel_index(opposed.argmax(), opposed.shape)
        order[[first, second]] = order[[second, first]]


def _distances(vectors: np.ndarray) -> np.ndarray:
    return np.stack([np.linalg.norm(vectors - each, axis=1) for each in vectors])


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-6)

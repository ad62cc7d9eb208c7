"""From the embeddings of a page's captions and panels to scores and doubts. See docs/checking.md."""

from typing import NamedTuple

import numpy as np

# The thresholds were chosen on two titles of OpenMantra, where a good caption scores 0.17 and a stranger's 0.
SWAP_GAIN = 0.04  # What two captions must gain together by changing places.
PAGE_MATCH = 0.105  # The least mean of a page with very many panels.
PAGE_SLACK = 0.055  # How much lower one panel may be. It shrinks with the root of their number, as chance does.
UNRELATED = -0.04  # No good caption came near this.


class Typical(NamedTuple):
    """The mean embeddings of ordinary captions and panels."""

    caption: np.ndarray
    panel: np.ndarray


class Fit(NamedTuple):
    """Each has a value for each caption."""

    matches: np.ndarray
    doubted: np.ndarray


def fit(captions: np.ndarray, panels: np.ndarray, typical: Typical) -> Fit:
    """A plain cosine rewards a caption for saying "manga", so only what is not typical of either side counts."""
    particular = captions - typical.caption
    cosines = _unit(particular) @ _unit(panels - typical.panel).T
    off_topic = np.minimum((particular * panels).sum(axis=1), 0)  # An ordinary caption would fit the panel better.
    matches = cosines.diagonal() + off_topic
    about_another_page = matches.mean() < PAGE_MATCH - PAGE_SLACK / np.sqrt(len(matches))
    return Fit(matches, _misplaced(cosines) | (matches < UNRELATED) | about_another_page)


def _misplaced(cosines: np.ndarray) -> np.ndarray:
    """The captions that move when the pair that gains most is swapped, again and again. That also undoes a shift."""
    own = np.arange(len(cosines))
    order = own.copy()
    while True:
        gains = cosines[order] - cosines[order, own][:, None]
        gains = gains + gains.T
        if not gains.max() > SWAP_GAIN:
            return order != own
        first, second = np.unravel_index(gains.argmax(), gains.shape)
        order[[first, second]] = order[[second, first]]


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-6)

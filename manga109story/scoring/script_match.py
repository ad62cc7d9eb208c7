"""Whether each script's panel shows that script."""

from typing import TYPE_CHECKING

import numpy as np

from manga109story.checking.readable import is_english, parts, readable
from manga109story.schema import Page
from manga109story.scoring.sample import Sample
from manga109story.shard_format.reader import scripts_of

if TYPE_CHECKING:
    from manga109story.checking.network import Network


def script_match(sample: Sample) -> list[bool] | None:
    """For each script that the network can read, whether its best panel on the page is its own."""
    network = sample.network("siglip")
    scripts = _embedded(sample.page, network)
    if len(scripts) < 2:  # A lone script has nothing to be told from.
        return None
    if len(sample.panels) < 2:
        return [False] * len(scripts)
    panels = network.pictures([sample.scaled.crop(box) for box in sample.panels])
    cosines = _centred(np.stack(list(scripts.values()))) @ _centred(panels).T
    return [own == best for own, best in zip(scripts, cosines.argmax(axis=1).tolist(), strict=True)]


def _embedded(page: Page, network: "Network") -> dict[int, np.ndarray]:
    """By the panel's index. Derived captions say little, and `check` skips them, but systems draw from them."""
    if page.origins.captions == "derived":
        texts = [script.lower() for script in scripts_of(page)]
    elif not is_english(" ".join(texts := readable(page)), network.tokens):
        return {}
    pieces = {index: parts(text, network.tokens, network.length) for index, text in enumerate(texts)}
    return {index: network.texts(each).mean(axis=0) for index, each in pieces.items() if each}


def _centred(vectors: np.ndarray) -> np.ndarray:
    """Unit vectors of how each differs from the page's others. Else the most manga-like panel wins every script."""
    own = vectors - vectors.mean(axis=0)
    return own / np.linalg.norm(own, axis=1, keepdims=True).clip(1e-6)

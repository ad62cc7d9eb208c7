"""What an annotator is: a function from a page and its pixels to a page. See docs/extending.md."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from manga109story.schema import Page


class Pixels:
    """A page's pixels. They are decoded when first asked for, which a page with cached results never is."""

    def __init__(self, decode: Callable[[], np.ndarray], store_mask: Callable[[np.ndarray], str]) -> None:
        self._decode = decode
        self._grey = cache(lambda: cv2.cvtColor(decode(), cv2.COLOR_BGR2GRAY))
        self.store_mask = store_mask
        """Keeps a page-sized uint8 mask in the workspace, and returns the value for a `Picture` field."""
        self.reads = 0

    @property
    def colour(self) -> np.ndarray:
        """In OpenCV's order of colours."""
        self.reads += 1
        return self._decode()

    @property
    def grey(self) -> np.ndarray:
        self.reads += 1
        return self._grey()


class Annotator(NamedTuple):
    annotate: Callable[[Page, Pixels], Page]
    identity: str = ""
    """Whatever decides its result besides its inputs and its module's code: an option, or a model's weights."""
    ignores: tuple[str, ...] = ()
    """Fields of the page that it neither reads nor changes, so that its cached result outlasts a change to them."""

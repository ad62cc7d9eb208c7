"""A test book's characters as its real pages show them, to tell which of them a figure is."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from manga109story.geometry import Box, area
from manga109story.schema import Character, Page, is_named
from manga109story.scoring import SCORED_SIZE
from manga109story.scoring.copies import ALIKE, PASTED, likeness
from manga109story.shard_format.reader import decoded
from manga109story.shard_format.stream import Listed
from manga109story.stories.layouts import to_box, to_fractions

MOST_PORTRAITS = 24  # Of a character. Real figures are told right in 69% with 8, 82% with 16 and 87% with all.
NEAREST = 3  # A figure is compared with so many portraits of each character: those most like it.


class Portrait(NamedTuple):
    page: str
    picture: Image.Image


class Cast:
    """Nothing is read or embedded until it is first asked for."""

    def __init__(self, pages: Sequence[Listed], network: Any) -> None:
        """`pages` are all the test pages of one book, however few are scored."""
        self._pages, self._network = pages, network

    def vectors(self, page: Page, references: Mapping[str, Image.Image]) -> dict[str, np.ndarray]:
        """For each character's id, the portraits that a figure on this page may be compared with.

        The one from the page itself may be the very crop that is scored, and the reference was given to the system.
        """
        found = {}
        for character, portraits in self._portraits.items():
            fair = np.array([each.page != page.id for each in portraits])
            if character in references:
                alike = self._likenesses(character, references[character]) * fair
                fair[alike.argmax()] &= alike.max() < PASTED
            if fair.any():
                found[character] = self._vectors[character][fair]
        return found

    def repeats(self, character: str, reference: Image.Image) -> bool:
        """Whether the book itself draws the character like this again, as the example books do."""
        return bool((self._likenesses(character, reference) >= ALIKE).sum() > 1)

    def _likenesses(self, character: str, reference: Image.Image) -> np.ndarray:
        return np.array([likeness(each.picture, reference) for each in self._portraits.get(character, [])])

    @cached_property
    def _vectors(self) -> dict[str, np.ndarray]:
        return {name: self._network.pictures([it.picture for it in each]) for name, each in self._portraits.items()}

    @cached_property
    def _portraits(self) -> dict[str, list[Portrait]]:
        """Each character's largest figures, at most one from a page."""
        found: dict[str, list[Portrait]] = defaultdict(list)
        for page, image in (decoded(each.sample()) for each in self._pages):
            scaled = image.convert("RGB").resize(SCORED_SIZE)
            named = [each for each in page.contents()[1] or [] if is_named(each.name) and area(each.bounds)]
            for largest in {each.id: each for each in sorted(named, key=lambda each: area(each.bounds))}.values():
                found[largest.id].append(Portrait(page.id, scaled.crop(scored_box(largest, page))))
        return {
            name: sorted(found[name], key=lambda each: (-math.prod(each.picture.size), each.page))[:MOST_PORTRAITS]
            for name in sorted(found)
        }


def scored_box(character: Character, page: Page) -> Box:
    return to_box(to_fractions(character.bounds, (page.width, page.height)), SCORED_SIZE)


def nearest(figure: np.ndarray, cast: dict[str, np.ndarray]) -> str:
    return max(cast, key=lambda character: np.sort(cast[character] @ figure)[-NEAREST:].mean())

"""The figures of a page in shards, each with a picture of the same character from another page of its book."""

import io
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from random import Random

from PIL import Image

from manga109story.geometry import Box, area
from manga109story.schema import Character, Page, is_named
from manga109story.shard_format.stream import Listed
from manga109story.stories.generator import Figure, Figures
from manga109story.stories.layouts import to_fractions

LONGEST_SIDE = 256  # Of a reference, in pixels.


class References:
    def __init__(self, pages: Iterable[Listed]) -> None:
        """`pages` are those that pictures may be taken from, such as `Order.epoch(0)` of a split."""
        self._bodies: dict[tuple[str, str], list[tuple[Listed, Box]]] = defaultdict(list)
        for listed in sorted(pages, key=lambda each: each.entry.page.id):
            page = listed.entry.page
            for character in (each for panel in page.panels for each in panel.characters or []):
                if character.box and area(character.box):
                    self._bodies[page.book, character.id].append((listed, character.box))

    def figures(self, page: Page) -> Figures:
        """A character has one picture throughout the page. The choice depends on the page's id alone."""
        picture = cache(lambda character: self.picture(page, character))

        def figure(who: Character) -> Figure:
            box = to_fractions(who.bounds, (page.width, page.height))
            return Figure(who.english or who.name, box, who.look, picture(who.id) if is_named(who.name) else None)

        return [None if panel.characters is None else list(map(figure, panel.characters)) for panel in page.panels]

    def picture(self, page: Page, character: str) -> Image.Image | None:
        """None for a character whose body is on no other page."""
        others = [each for each in self._bodies.get((page.book, character), []) if each[0].entry.page.id != page.id]
        if not others:
            return None
        # The larger half, since a distant figure shows little of a character.
        larger = sorted(others, key=lambda each: area(each[1]))[len(others) // 2 :]
        listed, box = Random(f"{page.id} {character}").choice(larger)
        crop = Image.open(io.BytesIO(listed.sample()["jpg"])).crop(box).convert("RGB")
        crop.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
        return crop

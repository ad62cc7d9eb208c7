"""Keeping a translation with its text. A text is known by its words, since ids and boxes change with new OCR."""

import math
from collections.abc import Sequence

from manga109story.geometry import Box
from manga109story.schema import Page, Record, Text
from manga109story.storage import files


class Source(Record):
    """A text that was sent to be translated."""

    words: str
    """A digest of its words, without spaces and line breaks."""
    box: Box
    """Tells apart equal words on one page."""


class Translation(Source):
    text: str


def source(text: Text) -> Source:
    return Source(words=files.digest("".join(text.text.split())), box=text.box)


def translated(page: Page, translations: Sequence[Translation]) -> Page:
    """A page whose texts have their translations. A text whose words have changed has none."""

    def filled(text: Text) -> Text:
        words = source(text).words
        same = [each for each in translations if each.words == words]
        nearest = min(same, key=lambda each: math.dist(each.box, text.box), default=None)
        return text.model_copy(update={"translation": nearest.text}) if nearest else text

    panels = [each.model_copy(update={"texts": each.texts and list(map(filled, each.texts))}) for each in page.panels]
    return page.model_copy(update={"panels": panels})

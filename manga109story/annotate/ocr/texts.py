"""The annotator that gives a page its texts."""

import numpy as np

from manga109story.annotate import draft
from manga109story.annotate.annotator import Pixels
from manga109story.annotate.ocr import networks
from manga109story.annotate.ocr.grouping import Read, group
from manga109story.annotate.ocr.letters import is_kana, spell
from manga109story.annotate.ocr.lines import find_lines, strip_of
from manga109story.annotate.ocr.regions import find_regions
from manga109story.geometry import Box, clip
from manga109story.schema import Page, Text
from manga109story.storage.files import digest

CONFIDENT = 0.6


def add_texts(page: Page, pixels: Pixels) -> Page:
    texts, characters = page.contents()
    if texts is not None:
        return page
    texts = [Text(id=digest(box)[:8], box=box, text=text) for box, text in read_texts(pixels.colour, pixels.grey)]
    origins = page.origins.model_copy(update={"texts": "detected"})
    return page.model_copy(update={"panels": draft.holding(page.panels, texts, characters), "origins": origins})


def read_texts(colour: np.ndarray, grey: np.ndarray) -> list[tuple[Box, str]]:
    lines = [line for region in find_regions(colour, grey) for line in find_lines(colour, grey, region)]
    odds = [networks.letter_odds(strip_of(colour, line)) for line in lines]
    japanese = any(is_kana(letter) for each in odds for letter in spell(each, False).text)
    whole = (0, 0, grey.shape[1], grey.shape[0])
    readings = [spell(each, japanese) for each in odds]
    read = [
        Read(clip(line.box, whole), text, line.thickness, line.is_column)
        for line, (text, confidence) in zip(lines, readings, strict=True)
        if confidence >= CONFIDENT
    ]
    return sorted(each for each in group(read, grey) if sum(map(str.isalpha, each[1])) > 1)

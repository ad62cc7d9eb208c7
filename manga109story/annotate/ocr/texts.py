"""The annotator that gives a page its texts."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from manga109story.annotate import draft
from manga109story.annotate.annotator import Pixels
from manga109story.annotate.ocr.grouping import grouped, without_ruby, words_of
from manga109story.annotate.ocr.lines import Line, find_lines
from manga109story.annotate.ocr.reader import Reading, read_lines
from manga109story.annotate.ocr.regions import MARGIN, find_regions, merged, stands_clear
from manga109story.geometry import Box, area, clip, grow, share_inside, union
from manga109story.schema import Page, Text
from manga109story.storage.files import digest

# Of the reader's confidence: for a line, for a text's best line, and for one that needs no second look.
LEGIBLE, CONFIDENT, CERTAIN = 0.35, 0.6, 0.9
FEW = 3  # So few letters on the art must be read with certainty.
OUTCRY = re.compile(r"[ぁ-ゖ!?！？…]|\.{3}|[㐀-鿿0-9][。、.]")  # What a bubble with fewer than two letters holds.


def add_texts(page: Page, pixels: Pixels) -> Page:
    return page if page.contents()[0] is not None else with_texts(page, read_texts(pixels.colour, pixels.grey))


def with_texts(page: Page, found: Iterable[tuple[Box, str]]) -> Page:
    texts = [Text(id=digest(box, words)[:8], box=box, text=words) for box, words in found]
    origins = page.origins.model_copy(update={"texts": "detected"})
    return page.model_copy(update={"panels": draft.holding(page.panels, texts, page.contents()[1]), "origins": origins})


def read_texts(colour: np.ndarray, grey: np.ndarray) -> list[tuple[Box, str]]:
    """The box and the words of each text on a page."""
    whole, texts = (0, 0, grey.shape[1], grey.shape[0]), []
    for lines in grouped(_readings(colour, grey, *find_regions(colour, grey))):
        box, words = clip(union(each.line.box for each in lines), whole), words_of(lines)
        if _is_text(grey, box, words, max(each.confidence for each in lines)):
            texts.append((box, words))
    return sorted(texts)


def read_boxes(colour: np.ndarray, grey: np.ndarray, boxes: Sequence[Box]) -> list[str]:
    """The words in each of these boxes, which a detector found."""
    regions = merged([clip(grow(box, MARGIN), (0, 0, grey.shape[1], grey.shape[0])) for box in boxes])
    held: dict[Box, list[Reading]] = {box: [] for box in boxes}
    for each in _readings(colour, grey, regions, boxes):
        share, box = max((share_inside(each.line.box, box), box) for box in boxes)
        if share > 0.3:
            held[box].append(each)
    return [words_of(held[box]) if held[box] else "" for box in boxes]


def _readings(colour: np.ndarray, grey: np.ndarray, regions: list[Box], blocks: Sequence[Box]) -> list[Reading]:
    """The finder overlooks a lone word, a question mark or a row of dots, so such a block is also read as one line."""
    readings = read_lines(grey, find_lines(colour, grey, regions))
    for block in blocks:
        inside = [each for each in readings if area(clip(each.line.box, block))]
        best = max((each.confidence for each in inside), default=0)
        if best < CERTAIN and sum(each.confidence >= CONFIDENT for each in inside) < 2:
            (whole,) = read_lines(grey, [Line.around(block)])
            if whole.confidence > best:
                readings = [each for each in readings if each not in inside] + [whole]
    legible = [each for each in readings if each.confidence >= (LEGIBLE if len(each.text) > 2 else CONFIDENT)]
    return without_ruby([each for each in legible if each.text])


def _is_text(grey: np.ndarray, box: Box, words: str, confidence: float) -> bool:
    """The reader makes a letter or a digit of any eye or button, and a dash of any stroke."""
    letters = [letter for letter in words if letter.isalpha() and letter not in "一ー"]
    is_clear = (len(letters) > 1 or bool(OUTCRY.search(words))) and stands_clear(grey, box, margin=2)
    return confidence >= CONFIDENT if len(letters) > FEW or is_clear else len(letters) > 1 and confidence >= CERTAIN

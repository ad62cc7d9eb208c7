"""Find the speech bubbles and narration boxes of a page."""

import re
from collections.abc import Iterable, Sequence

import cv2
import numpy as np

from manga109story.annotate import draft
from manga109story.annotate.annotator import Pixels
from manga109story.annotate.lettering import Lettering, cut, find_dots, find_lettering, resized, zoom_of
from manga109story.annotate.outline import GAPS, PAPER, Gaps, bounds, holds, trace_bubble
from manga109story.annotate.snug import trace_snug
from manga109story.geometry import Box, area, clip, grow, scale, share_inside
from manga109story.schema import Bubble, Page

DARK_TONE = 100  # Most tones are lighter than this, and print is darker.
GLANCE = 0.66  # Lettering that annotators left out is found nearly as well at this scale, in under half the time.
INSIDE = 0.4  # The share of a text that its bubble covers at least.
PROSE = 0.4  # A frame around more of the page than this is no bubble.
LINE = 2  # The width of a bubble's line, which counts as part of the bubble.
# OCR reads a few letters into any eye, and katakana are sound effects. An empty text is a detector's box.
SPEECH = re.compile(r"^$|.{4}|[ぁ-ゖ].|.[!?！？…]", re.DOTALL)

Round = tuple[list[Lettering], Gaps]


def add_bubbles(page: Page, pixels: Pixels) -> Page:
    return with_bubbles(page, pixels, *bubbles_of(page, pixels)) if draft.has_panels(page) else page


def bubbles_of(page: Page, pixels: Pixels) -> tuple[list[Box], np.ndarray]:
    texts, panels = page.contents()[0], [panel.box for panel in page.panels]
    if texts is None or page.origins.texts != "detected":
        return find_bubbles(pixels.colour, None if texts is None else [text.box for text in texts], panels)
    return find_bubbles(pixels.colour, None, panels, [trusted(text.box, text.text) for text in texts])


def trusted(box: Box, words: str) -> Lettering:
    """A text that OCR read. It is sure only if its words look like speech."""
    return Lettering(box, sure=bool(SPEECH.search(words)))


def with_bubbles(page: Page, pixels: Pixels, boxes: Sequence[Box], mask: np.ndarray) -> Page:
    """The draft with these bubbles, and with each text naming its own."""
    bubbles, (texts, characters) = [Bubble(box=box) for box in boxes], page.contents()
    texts = texts and [text.model_copy(update={"bubble": bubble_of(text.box, boxes, mask)}) for text in texts]
    panels = draft.holding(page.panels, texts, characters)
    return page.model_copy(update={"panels": panels, "bubbles": bubbles, "bubble_mask": pixels.store_mask(mask)})


def bubble_of(text: Box, boxes: Sequence[Box], mask: np.ndarray) -> int | None:
    """The index of the bubble that covers most of a text, and the smallest of equals. None if it stands in none."""

    def covered(box: Box) -> float:  # A loose text box can be larger than its bubble.
        return np.count_nonzero(cut(mask, clip(text, box))) / max(1, min(area(text), area(box)))

    best = max(range(len(boxes)), key=lambda index: (covered(boxes[index]), -area(boxes[index])), default=None)
    return best if best is not None and covered(boxes[best]) > INSIDE else None


def find_bubbles(
    image: np.ndarray, texts: Sequence[Box] | None, panels: Sequence[Box], read: Sequence[Lettering] = ()
) -> tuple[list[Box], np.ndarray]:
    """One box for each bubble, and a page-sized mask that is 255 inside bubbles, lettering included.

    Args:
        image: The page as uint8, in grey or in colour.
        texts: The annotated text boxes, or None when the source has no text annotation.
        panels: The panels' boxes.
        read: What OCR found on a page without annotated texts.
    """
    height, width = image.shape[:2]
    zoom = zoom_of(image)
    colour = resized(image, zoom)
    page = _whiten(colour if colour.ndim == 2 else cv2.cvtColor(colour, cv2.COLOR_BGR2GRAY))
    rounds = _rounds(page, zoom, texts, read)
    mask, boxes, line = np.zeros((height, width), np.uint8), [], round(LINE / zoom)
    for outline in _outlines(page, colour, rounds, _onto(page, panels, zoom)):
        points = ((outline + 0.5) / zoom).astype(np.int32)
        cv2.drawContours(mask, [points], 0, 255, cv2.FILLED)
        cv2.drawContours(mask, [points], 0, 255, 2 * line)
        boxes.append(clip(grow(bounds(points), line), (0, 0, width, height)))
    return sorted(boxes), mask


def _rounds(page: np.ndarray, zoom: float, texts: Sequence[Box] | None, read: Sequence[Lettering]) -> list[Round]:
    """The blocks of lettering to try, and how wide a break in their bubbles' lines is bridged."""
    if texts is None and not read:
        return [(_by_trust(find_lettering(page, PAPER) + _lettering_on_tone(page) + find_dots(page, PAPER)), GAPS)]
    known = read if texts is None else [Lettering(box, sure=True) for box in texts]
    given = [
        Lettering(box, sure)
        for sure in (True, False)
        for box in _onto(page, (block.box for block in known if block.sure == sure), zoom)
    ]
    # What annotators and OCR leave out is mostly sound effects, so it counts only inside a nearly closed line.
    return [(given, GAPS), (_by_trust(_glance(page) + (find_dots(page, PAPER) if read else [])), GAPS[:1])]


def _outlines(page: np.ndarray, colour: np.ndarray, rounds: list[Round], panels: Sequence[Box]) -> list[np.ndarray]:
    """Try each block of lettering that no bubble holds yet, the most trusted first."""
    whole = (0, 0, page.shape[1], page.shape[0])
    outlines: list[np.ndarray] = []
    for blocks, gaps in rounds:
        for block in blocks:
            if any(holds(outline, block.box) for outline in outlines):
                continue
            panel = min((panel for panel in panels if share_inside(block.box, panel) > 0.8), key=area, default=whole)
            new = trace_bubble(page, block, blocks, panel, gaps if block.sure else ())
            if new is None and block.sure and gaps == GAPS:
                new = trace_snug(colour, block.box, panel)
            if new is not None and cv2.contourArea(new) < PROSE * page.size:
                outlines = [old for old in outlines if not holds(new, bounds(old))] + [new]
    return outlines


def _whiten(page: np.ndarray) -> np.ndarray:
    """Stretch the greys, so that faded ink is black, and yellowed paper is white for all its grain."""
    sample = page[::7, ::7]
    black, lightest = np.percentile(sample, (0.5, 99))
    paper = sample[sample >= 0.85 * lightest].astype(np.int16)
    grain = np.median(np.abs(np.diff(paper, prepend=paper[0])))
    greys = min(black, 64), max(np.median(paper) - 2 * grain, 128)  # A page may lack black or white.
    return cv2.LUT(page, np.interp(np.arange(256), greys, (0, 255)).astype(np.uint8))


def _onto(page: np.ndarray, boxes: Iterable[Box], zoom: float) -> list[Box]:
    """The boxes in the reduced page's pixels, largest first whatever their order was."""
    clipped = {clip(scale(box, zoom), (0, 0, page.shape[1], page.shape[0])) for box in boxes}
    return sorted(filter(area, clipped), key=lambda box: (-area(box), box))


def _glance(page: np.ndarray) -> list[Lettering]:
    blocks = find_lettering(cv2.resize(page, None, fx=GLANCE, fy=GLANCE), PAPER)
    return [Lettering(scale(box, 1 / GLANCE), sure) for box, sure in blocks]


def _by_trust(blocks: list[Lettering]) -> list[Lettering]:
    return sorted(blocks, key=lambda block: (not block.sure, -area(block.box)))


def _lettering_on_tone(page: np.ndarray) -> list[Lettering]:
    """Black letters on grey, and white letters on black."""
    blocks = find_lettering(page, DARK_TONE) + find_lettering(255 - page, PAPER)
    return [block for block in blocks if block.sure and np.median(cut(page, grow(block.box, 4))) < PAPER]

"""OpenMantra's pages with their model-labelled bubbles, and scoring found bubbles against them."""

import json
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from lxml import etree

from manga109story.annotate.lettering import cut
from manga109story.geometry import Box, centre, iou, shift

MATCH = 0.7  # The overlap from which two boxes are the same bubble.


class Page(NamedTuple):
    grey: np.ndarray
    texts: list[Box]
    panels: list[Box]
    bubbles: list[Box] | None


def read_pages(folder: Path) -> Iterator[Page]:
    for label in json.loads((folder / "labels.json").read_text(encoding="utf-8")):
        grey = cv2.imread(str(folder / "manga109/images" / label["book"] / label["spread"]), cv2.IMREAD_GRAYSCALE)
        width = grey.shape[1] // 2
        left = width if label["side"] == "right" else 0
        book = etree.parse(folder / "manga109/annotations" / f"{label['book']}.xml")
        elements = book.iterfind(f".//page[@index='{int(Path(label['spread']).stem)}']/text")
        boxes = (tuple(int(text.get(edge)) for edge in ("xmin", "ymin", "xmax", "ymax")) for text in elements)
        texts = [shift(box, -left) for box in boxes if left <= centre(box)[0] < left + width]
        yield Page(grey[:, left : left + width], texts, [tuple(box) for box in label["panels"]], label["bubbles"])


def covered(page: Page, boxes: Sequence[Box]) -> np.ndarray:
    mask = np.zeros(page.grey.shape, bool)
    for box in boxes:
        cut(mask, box)[:] = True
    return mask


def score(pages: list[Page], results: list[list[Box]]) -> tuple[float, float]:
    """The F1 of the boxes and the IoU of the area that they cover, on the labelled pages."""
    matched = boxes = both = either = 0
    for page, found in zip(pages, results, strict=True):
        if page.bubbles is not None:
            pairs = [(mine, tuple(true)) for mine, true in product(found, page.bubbles) if iou(mine, true) >= MATCH]
            matched += min(len({mine for mine, _ in pairs}), len({true for _, true in pairs}))
            boxes += len(found) + len(page.bubbles)
            mine, true = covered(page, found), covered(page, page.bubbles)
            both, either = both + np.sum(mine & true), either + np.sum(mine | true)
    return 2 * matched / boxes, both / either

"""Score and time the bubble finder against a flood fill from each text: benchmark_bubbles.py OPEN_MANGA"""

import json
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from lxml import etree

from manga109story.annotate.bubbles import find_bubbles
from manga109story.annotate.lettering import cut
from manga109story.geometry import Box, area, centre, iou, shift

MATCH = 0.7  # The overlap from which two boxes are the same bubble.
RUNS = 3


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


def flood_fill(page: Page) -> list[Box]:
    """The plain recipe: the paper that is connected to each text's middle, unless it is far larger than the text."""
    paper, boxes = (page.grey >= 0.8 * np.percentile(page.grey[::8, ::8], 90)).astype(np.uint8), set()
    for text in page.texts:
        light = np.argwhere(cut(paper, text) == 1)[:, ::-1] + np.maximum(text[:2], 0)
        if len(light):
            seed = light[np.abs(light - centre(text)).sum(axis=1).argmin()].tolist()
            x, y, width, height = cv2.floodFill(paper.copy(), None, seed, 2)[3]
            boxes.add((x, y, x + width, y + height) if area(text) < width * height < 8 * area(text) else text)
    return sorted(boxes)


def aged(page: Page) -> Page:
    """As an old scan: soft, faded, on grey paper, grainy and compressed."""
    grey = 45 + 0.63 * cv2.GaussianBlur(page.grey, (0, 0), 0.6) + np.random.default_rng(0).normal(0, 7, page.grey.shape)
    jpeg = cv2.imencode(".jpg", grey.astype(np.uint8), [cv2.IMWRITE_JPEG_QUALITY, 80])[1]
    return page._replace(grey=cv2.imdecode(jpeg, cv2.IMREAD_GRAYSCALE))


def resized(page: Page, zoom: float) -> Page:
    grey = cv2.resize(page.grey, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC)
    return Page(grey, *(boxes and [tuple(round(edge * zoom) for edge in box) for box in boxes] for boxes in page[1:]))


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


def measure(finder: Callable[[Page], list[Box]], pages: list[Page]) -> str:
    seconds = []
    for _ in range(RUNS):
        start = time.process_time()
        results = [finder(page) for page in pages]
        seconds.append(time.process_time() - start)
    f1, area_iou = score(pages, results)
    return f"F1 {f1:.3f}  area IoU {area_iou:.3f}  {1000 * min(seconds) / len(pages):.1f} ms a page"


def main(folder: Path) -> None:
    cv2.setNumThreads(1)
    pages = list(read_pages(folder))
    labelled = [page for page in pages if page.bubbles is not None]
    scans = {
        "as published": pages,
        "aged": [aged(page) for page in labelled],
        "585 px high": [resized(page, 0.5) for page in labelled],
        "4,000 px high": [resized(page, 4000 / 1170) for page in labelled],
    }
    finders = {
        "flood fill": flood_fill,
        "texts given": lambda page: find_bubbles(page.grey, page.texts, page.panels)[0],
        "image alone": lambda page: find_bubbles(page.grey, None, page.panels)[0],
    }
    for scan, finder in product(scans, finders):
        print(f"{scan:<15}{finder:<13}{measure(finders[finder], scans[scan])}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))

"""Score and time the bubble finder against a flood fill from each text.

python -m scripts.benchmarks.bubbles OPEN_MANGA
"""

from collections.abc import Callable
from itertools import product
from pathlib import Path

import cv2
import numpy as np
import tyro

from manga109story.annotate.bubbles import find_bubbles
from manga109story.annotate.lettering import cut
from manga109story.geometry import Box, area, centre
from scripts.benchmarks.stopwatch import best_cpu
from testbed.labelled_bubbles import Page, read_pages, score

RUNS = 3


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


def measure(finder: Callable[[Page], list[Box]], pages: list[Page]) -> str:
    f1, area_iou = score(pages, [finder(page) for page in pages])
    seconds = best_cpu({"find": lambda: [finder(page) for page in pages]}, RUNS)["find"]
    return f"F1 {f1:.3f}  area IoU {area_iou:.3f}  {1000 * seconds / len(pages):.1f} ms a page"


def main(open_manga: Path, /) -> None:
    cv2.setNumThreads(1)
    pages = list(read_pages(open_manga))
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
    tyro.cli(main)

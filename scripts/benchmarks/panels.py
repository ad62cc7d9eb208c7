"""Score and time panel detection and reading order on labelled pages, and outlines on drawn ones.

python -m scripts.benchmarks.panels OPEN_MANGA [--colour LABELS.json]
"""

import json
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
import tyro
from PIL import Image

from manga109story.annotate.order import order_panels
from manga109story.annotate.panels import Unsure, find_panels
from manga109story.annotate.polygons import find_polygons
from manga109story.geometry import Box, iou, scale
from manga109story.schema import Direction, Panel
from scripts.benchmarks.stopwatch import Stopwatch
from testbed import drawn_layouts

MATCH = 0.7
SEEDS = range(2000, 2020)  # No rule was tuned on these.
Finder = Callable[[np.ndarray], list[Box]]
Change = Callable[[np.ndarray], np.ndarray]


def by_contours(grey: np.ndarray) -> list[Box]:
    """Threshold the page, and keep the outer contours that cover a hundredth of it."""
    shapes = cv2.findContours((grey < 220).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    return [(x, y, x + w, y + h) for x, y, w, h in map(cv2.boundingRect, shapes) if w * h > grey.size / 100]


def aged(grey: np.ndarray) -> np.ndarray:
    return (35 + 0.68 * grey + np.random.default_rng(0).normal(0, 6, grey.shape)).clip(0, 255).astype(np.uint8)


def askew(grey: np.ndarray) -> np.ndarray:
    height, width = grey.shape
    turn = cv2.getRotationMatrix2D((width / 2, height / 2), 0.8, 1)
    return cv2.warpAffine(grey, turn, (width, height), borderMode=cv2.BORDER_REPLICATE)


CHANGES: dict[str, Change] = {
    "as published": lambda grey: grey,
    "700 px high": lambda grey: cv2.resize(grey, None, fx=0.6, fy=0.6, interpolation=cv2.INTER_AREA),
    "4,000 px high": lambda grey: cv2.resize(grey, None, fx=3.42, fy=3.42),
    "yellowed and noisy": aged,
    "blurred": lambda grey: cv2.GaussianBlur(grey, (0, 0), 0.8),
    "0.8 degrees askew": askew,
}


def matches(found: list[Box], true: list[Box]) -> dict[int, int]:
    pairs: dict[int, int] = {}
    overlaps = [(iou(a, b), i, j) for i, a in enumerate(found) for j, b in enumerate(true)]
    for overlap, i, j in sorted(overlaps, reverse=True):
        if overlap >= MATCH and i not in pairs and j not in pairs.values():
            pairs[i] = j
    return pairs


def is_judged(label: dict) -> bool:
    return label.get("sure", True) and len(label["panels"]) > 1


def score(folder: Path, labels: list[dict], find: Finder, change: Change, direction: Direction = "rtl") -> str:
    matched = boxes = right = wrong = doubted = caught = 0
    watch = Stopwatch()
    for label in labels:
        original = np.asarray(Image.open(folder / label["book"] / label["page"]).convert("L"))
        grey, true = change(original), label["panels"]
        with watch("page"):
            found = find(grey)
            order = order_panels(found, direction)
        pairs = matches([scale(found[i], len(original) / len(grey)) for i in order.indices], true)
        matched += len(pairs)
        boxes += len(found) + len(true)
        right += is_judged(label) and len(found) == len(true) and pairs == {i: i for i in range(len(true))}
        is_wrong = not len(pairs) == len(found) == len(true)
        wrong += is_wrong
        doubted += isinstance(found, Unsure)
        caught += isinstance(found, Unsure) and is_wrong
    each = 1000 * watch.cpu["page"] / len(labels)
    doubts = f"{doubted} in doubt, with {caught} of the {wrong} that have a wrong panel"
    return f"F1 {2 * matched / boxes:.3f}, {right} pages right, {each:.0f} ms a page; {doubts}"


def score_outlines(kind: drawn_layouts.Kind) -> str:
    watch, scores = Stopwatch(), []
    for seed in SEEDS:
        page = drawn_layouts.draw(kind, seed)
        with watch("page"):
            polygons = find_polygons(page.grey, page.boxes)
        panels = [Panel(id="", box=box, polygon=each) for box, each in zip(page.boxes, polygons, strict=True)]
        scores += drawn_layouts.scores(page, panels)
    overlap, foreign, lost = np.mean(scores, axis=0)
    each = 1000 * watch.cpu["page"] / len(SEEDS)
    return f"IoU {overlap:.3f}, {foreign:.2%} of a crop is a neighbour's, {lost:.2%} is lost, {each:.1f} ms a page"


def main(open_manga: Path, /, colour: Path | None = None) -> None:
    """`colour` holds the labels of a Western comic, whose folder lies beside it."""
    cv2.setNumThreads(1)
    labels = json.loads((open_manga / "labels.json").read_text(encoding="utf-8"))
    judged = [label["panels"][::-1] for label in labels if is_judged(label)]
    watch = Stopwatch()
    with watch("order"):
        orders = [order_panels(panels) for panels in judged]
    each = 1000 * watch.cpu["order"] / len(judged)
    right = sum(order.indices == sorted(order.indices, reverse=True) for order in orders)
    unsure = sum(not order.sure for order in orders)
    print(f"order, frames given: {right} of {len(judged)} pages right, {unsure} unsure, {each:.2f} ms a page")
    print("contours, as published:", score(open_manga / "pages", labels, by_contours, CHANGES["as published"]))
    for name, change in CHANGES.items():
        print(f"find_panels, {name}:", score(open_manga / "pages", labels, find_panels, change))
    if colour:
        pages = json.loads(colour.read_text(encoding="utf-8"))["pages"]
        labels = [page | {"panels": [panel["box"] for panel in page["panels"]]} for page in pages]
        print("find_panels, in colour:", score(colour.parent, labels, find_panels, CHANGES["as published"], "ltr"))
    for name, kind in drawn_layouts.KINDS.items():
        print(f"outlines, {name}:", score_outlines(kind))


if __name__ == "__main__":
    tyro.cli(main)

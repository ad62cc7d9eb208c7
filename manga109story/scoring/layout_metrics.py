"""What the paper claims and does not measure: panel count, reading order, overlap and diversity, from the pixels."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, product
from statistics import fmean

import cv2
import numpy as np
from PIL import Image

from manga109story.annotate.order import order_panels
from manga109story.annotate.panels import find_panels
from manga109story.geometry import Box, area, iou, share_inside, union
from manga109story.schema import Direction

PAPER = 220  # Grey levels from here up are blank paper.
BLURRED_GUTTERS = (210, 200)  # A gutter two pixels wide is greyer than that after a little blur.
THUMBNAIL = 200  # In a lower page, borders are thinner than a pixel, so panels are read as islands of tone.
LEAST_PAPER = 0.02  # Of a page. With less there is no margin and no gutter: it is noise, or a picture but no page.
FAINTEST_EDGE = 25  # Grey levels across three pixels. A panel ends at an edge, where a blot fades out.
SPECK = np.ones((3, 3), np.uint8)
SMALLEST_PANEL = 0.01  # Of a page. Anything smaller is a stray mark.
MOST_STRAY = 0.02  # Of a page, in all.
SOLID = 0.8  # A panel fills this much of its box. A slanted one does; an oval or a ragged blot does not.
SAME_PANEL = 0.7  # The IoU at which two boxes match.
HIDDEN = 0.5  # A panel with more of its box inside another's has no place of its own in the order.


@dataclass(frozen=True)
class Reading:
    """What one page shows. The last three need each script's own canvas, and are None without it."""

    boxes: list[Box]
    """The panels found in the page, in reading order."""
    count: bool
    """There are as many as there were scripts."""
    order: bool | None = None
    """Each script was drawn in a place of its own, and those places are in reading order."""
    right: bool | None = None
    """The count holds, and script k was drawn in the page's k-th panel, for every k."""
    overlap: float | None = None
    """The share of the inked area that more than one script drew on."""


def read_page(
    page: Image.Image, scripts: int, canvases: Sequence[Image.Image] | None = None, direction: Direction = "rtl"
) -> Reading:
    """Read a page that should show `scripts` panels. `canvases` are those panels alone, each the size of the page."""
    found = panel_boxes(page)
    boxes = [found[index] for index in order_panels(found, direction).indices]
    count = len(boxes) == scripts
    if canvases is None:
        return Reading(boxes, count)
    inks = [inked(canvas) for canvas in canvases]
    places = [union(islands) for islands in map(large_islands, inks) if islands]
    right = count and len(places) == scripts and min(map(iou, places, boxes)) >= SAME_PANEL
    order = right or (
        bool(boxes)
        and len(places) == scripts
        and apart(places)
        and order_panels(places, direction).indices == list(range(scripts))
    )
    layers = np.sum(inks, axis=0)
    return Reading(boxes, count, order, right, float((layers > 1).sum() / (layers > 0).sum()) if layers.any() else None)


def panel_boxes(page: Image.Image) -> list[Box]:
    """The panels of a page, in no order. Noise and blank paper have none."""
    grey = np.asarray(page.convert("L"))
    paper = cv2.blur(grey, (2 + page.height // THUMBNAIL,) * 2) >= PAPER
    steps, outlines = (cv2.morphologyEx(each, cv2.MORPH_GRADIENT, SPECK) for each in (grey, inked(page)))
    if paper.mean() < LEAST_PAPER or not outlines.any() or np.median(steps[outlines > 0]) < FAINTEST_EDGE:
        return []
    if page.height >= THUMBNAIL:
        return [box for box in find_panels(grey) if area(box) < (1 - LEAST_PAPER) * grey.size]
    return max((toned_panels(inked(page, level)) for level in (PAPER, *BLURRED_GUTTERS)), key=len)


def toned_panels(ink: np.ndarray) -> list[Box]:
    """The islands of ink, if all are solid boxes and little lies outside them."""
    boxes = [box for box in large_islands(ink) if area(box) < (1 - LEAST_PAPER) * ink.size]
    stray = ink.copy()
    for left, top, right, bottom in boxes:
        stray[top:bottom, left:right] = 0
    solid = all(ink[top:bottom, left:right].mean() >= SOLID for left, top, right, bottom in boxes)
    return boxes if solid and apart(boxes) and stray.mean() <= MOST_STRAY else []


def apart(boxes: Sequence[Box]) -> bool:
    return all(max(share_inside(a, b), share_inside(b, a)) <= HIDDEN for a, b in combinations(boxes, 2))


def inked(picture: Image.Image, paper: int = PAPER) -> np.ndarray:
    """1 on ink and on what it encloses, without specks and hairs."""
    ink = (np.asarray(picture.convert("L")) < paper).astype(np.uint8)
    cv2.drawContours(ink, cv2.findContours(ink, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0], -1, 1, cv2.FILLED)
    return cv2.morphologyEx(ink, cv2.MORPH_OPEN, SPECK)


def large_islands(ink: np.ndarray) -> list[Box]:
    islands = cv2.connectedComponentsWithStats(ink, connectivity=4)[2][1:].tolist()
    return [(x, y, x + width, y + height) for x, y, width, height, size in islands if size >= SMALLEST_PANEL * ink.size]


def layout_match(given: Sequence[Box], found: Sequence[Box]) -> float:
    """The mean IoU of the boxes, paired one to one and the best pairs first. A missing or extra panel counts as 0."""
    total, free_given, free_found = 0.0, list(given), list(found)
    while free_given and free_found:
        box, panel = max(product(free_given, free_found), key=lambda pair: iou(*pair))
        total += iou(box, panel)
        free_given.remove(box)
        free_found.remove(panel)
    return total / max(len(given), len(found))


def diversity(readings: Sequence[Reading]) -> float | None:
    """Only pages with the right count are compared, or failures would pass for variety."""
    layouts = [each.boxes for each in readings if each.count]
    return mean([1 - fmean(map(iou, a, b)) for a, b in combinations(layouts, 2) if len(a) == len(b)])


def mean(values: Sequence[float | None]) -> float | None:
    """The mean of the values that are known, or None if none is."""
    known = [value for value in values if value is not None]
    return fmean(known) if known else None


def layout_scores(readings: Sequence[Reading]) -> dict[str, float | None]:
    """Each figure over pages of one size, or None where no page gives it."""
    means = {name: mean([getattr(each, name) for each in readings]) for name in ("count", "order", "right", "overlap")}
    return means | {"diversity": diversity(readings)}

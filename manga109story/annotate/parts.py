"""Measuring a part of a page. A part is a convex polygon, and a mask is a page of half the size."""

import cv2
import numpy as np

from manga109story.geometry import Box, corners, side_of

SMALLEST = 7_000  # The area of the smallest panel, on a page 1,170 high.


def part_of(box: Box) -> np.ndarray:
    return np.array(corners(box), np.float32)


def bounds_of(part: np.ndarray) -> Box:
    (left, top), (right, bottom) = part.min(axis=0).tolist(), part.max(axis=0).tolist()
    return round(left), round(top), round(right), round(bottom)


def piece_of(part: np.ndarray, point: np.ndarray, normal: np.ndarray) -> np.ndarray:
    return np.array(side_of(part.tolist(), point.tolist(), normal.tolist()), np.float32).reshape(-1, 2)


def within(part: np.ndarray, mask: np.ndarray, rim: int = 1) -> tuple[np.ndarray, np.ndarray]:
    """What a half-size mask has inside a part, less a line `rim` wide around it, and that crop's top left corner."""
    x, y, width, height = cv2.boundingRect(np.maximum(part / 2, 0))
    crop, corner = mask[y : y + height, x : x + width], np.array([x, y])
    stencil = np.zeros_like(crop)
    sixteenths = np.round((part / 2 - 0.5 - corner) * 16).astype(np.int32)
    cv2.fillConvexPoly(stencil, sixteenths, 1, shift=4)
    cv2.polylines(stencil, [sixteenths], True, 0, rim, shift=4)
    return crop & stencil, corner


def inner_area(part: np.ndarray, mask: np.ndarray) -> int:
    """How much of the page a half-size mask covers inside a part, leaving out the part's frame."""
    return 4 * cv2.countNonZero(within(part, mask, rim=7)[0])


def inked_outline(part: np.ndarray, marks: np.ndarray) -> float:
    """The share of a part's outline that is inked."""
    page = np.ones_like(marks)
    rim = within(part, page)[0] - within(part, page, rim=3)[0]
    near_ink = cv2.dilate(within(part, marks)[0], np.ones((5, 5), np.uint8))
    return cv2.countNonZero(rim & near_ink) / max(cv2.countNonZero(rim), 1)


def shapes_in(part: np.ndarray, marks: np.ndarray) -> list[np.ndarray]:
    """The outer contours of the large things that are drawn in a part."""
    inked, corner = within(part, marks)
    shapes = cv2.findContours(inked, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    return [(2 * (shape + corner) + 1).astype(np.float32) for shape in shapes if 4 * cv2.contourArea(shape) > SMALLEST]


def filled(shapes: list[np.ndarray], half: np.ndarray) -> np.ndarray:
    return cv2.fillPoly(np.zeros_like(half), [(shape // 2).astype(np.int32) for shape in shapes], (1,))

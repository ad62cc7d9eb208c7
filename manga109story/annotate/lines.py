"""The long straight lines of a page. Lengths are in pixels of a page 1,170 high."""

import math

import cv2
import numpy as np

from manga109story.annotate.spread import WIDEST_SPREAD
from manga109story.geometry import Points

PAGE_WIDTH, PAGE_HEIGHT = 827, 1170
LONGEST_SIDE = 8 * PAGE_HEIGHT  # A long scroll is shrunk to this, which bounds time and memory.

SHORTEST = 56  # Shorter slanted edges are mostly hatching and lettering. Level ones count double.
LEVEL = 0.03  # The slope up to which a line is level or upright: a scan is seldom more askew.
CONTRAST = 45  # The step in grey at a frame.
RUN = 15  # Texture has such steps for a few pixels. Only unbroken stretches this long count.
IN_LINE, PARALLEL = 1.6, 0.9993  # The distance and the cosine within which segments are parts of one line.


def scale_of(page: np.ndarray) -> float:
    """The factor that brings a page to the size that all lengths assume."""
    height, width = page.shape[:2]
    if width > WIDEST_SPREAD * height:  # One row of panels, which is far less high than a page.
        return float(min((PAGE_WIDTH * PAGE_HEIGHT / (width * height)) ** 0.5, LONGEST_SIDE / width))
    return float(min(max(PAGE_HEIGHT / height, PAGE_WIDTH / width), LONGEST_SIDE / height))


def resized(grey: np.ndarray, scale: float) -> np.ndarray:
    while scale <= 0.5:  # Halving is many times quicker than averaging at an odd ratio.
        grey, scale = cv2.resize(grey, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA), scale * 2
    return cv2.resize(grey, None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC)


def turned(vectors: np.ndarray) -> np.ndarray:
    return np.stack([vectors[:, 1], -vectors[:, 0]], axis=1)


def find_segments(page: np.ndarray, shortest: int = SHORTEST) -> np.ndarray:
    """The end points of the long straight edges, longest first. Each runs with its light side on the same hand."""
    half = cv2.resize(page, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    found = cv2.createLineSegmentDetector(cv2.LSD_REFINE_NONE, scale=1, quant=8).detect(half)[0]
    ends = np.empty((0, 2, 2), np.float32) if found is None else found.reshape(-1, 2, 2) * 2 + 0.5
    heading = np.abs(ends[:, 1] - ends[:, 0])
    length = np.linalg.norm(heading, axis=1)
    length[heading.min(axis=1) < LEVEL * length] *= 2
    longest = np.argsort(-length)
    return ends[longest[length[longest] >= shortest]]


def join(segments: np.ndarray, most: float) -> tuple[np.ndarray, np.ndarray]:
    """Fit one line to each set of segments that are in line. Gives a point of each, and its direction."""
    heading = segments[:, 1] - segments[:, 0]
    length = np.linalg.norm(heading, axis=1)
    along = heading / length[:, None]
    normal = turned(along)
    weight = 1 + ((length / SHORTEST) ** 2).astype(int)
    free = np.ones(len(segments), bool)
    fits: list[np.ndarray] = []
    while free.any() and len(fits) < most:
        seed = free.argmax()
        stray = np.abs((segments[:, 0] - segments[seed, 0]) @ normal[seed])
        stray = np.maximum(stray, np.abs((segments[:, 1] - segments[seed, 0]) @ normal[seed]))
        mine = free & (stray < IN_LINE) & (along @ along[seed] > PARALLEL)
        fit = cv2.fitLine(segments[mine].repeat(weight[mine], axis=0).reshape(-1, 2), cv2.DIST_L2, 0, 0, 0).ravel()
        fits.append(np.stack([fit[2:], fit[:2] * np.sign(fit[:2] @ along[seed])]))
        free &= ~mine
    points, directions = np.stack(fits, axis=1)
    return points, directions


def shown_along(page: np.ndarray, side: Points, reach: int) -> np.ndarray:
    """For each pixel of a stretch, whether a straight edge runs along it there, within `reach`."""
    start, end = side
    length = math.dist(start, end)
    dx, dy, reach = (end[0] - start[0]) / length, (end[1] - start[1]) / length, reach + 1
    to_page = np.array([[dx, -dy, start[0] + dy * reach], [dy, dx, start[1] - dx * reach]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    strip = cv2.warpAffine(page, to_page, (round(length), 2 * reach + 1), flags=flags, borderMode=cv2.BORDER_REPLICATE)
    steps = np.vstack([cv2.subtract(strip[2:], strip[:-2]), cv2.subtract(strip[:-2], strip[2:])]) > CONTRAST
    runs = cv2.morphologyEx(steps.view(np.uint8), cv2.MORPH_OPEN, np.ones((1, RUN), np.uint8))
    return runs.max(axis=0) > 0

"""The straight edges of a page, and what lies along each: the evidence from which panels are cut.

Lengths are in pixels of a page 1,170 high, and greys run from ink at 0 to paper at 255.
"""

from typing import NamedTuple

import cv2
import numpy as np

from manga109story.annotate.lines import RUN, SHORTEST, find_segments, join, turned

PIXELS_PER_LINE = 8_000  # Only a page's 120 longest edges are followed, which bounds the time that speed lines take.
MOST_LINES = 300  # However long a scroll is, since each line costs memory for the scroll's whole length.
FACING = -0.9999  # The cosine between the two sides of a gutter.
GUTTER_WIDTHS, GUTTER_LENGTH = (3, 45), 150
BEYOND = 40  # Lines are followed this far off the page, so that a cut can be probed past its ends.

BLACK = 60
BOLD = 80  # Frames are ruled with a broader pen than the art: two pixels across them average less than this.
SAMPLED, PALER = 8, 50  # On a soft scan: at most this much paler than so many of the longest borders.
INK = 195
PAPER = 205
SLIT = 185  # A gutter of a few pixels is blurred to this.
CONTRAST = 50


class Tracks(NamedTuple):
    """What lies along lines. Each array has a row for each line, and a column for each pixel of its length."""

    white: np.ndarray
    """Paper on the light side."""
    blank: np.ndarray
    """Paper on both sides."""
    border: np.ndarray
    """Ink against paper."""
    bold: np.ndarray
    """Ink as deep as a frame's, whether or not it stands out."""
    stroke: np.ndarray
    """Bold ink against something lighter."""
    frame: np.ndarray
    """Bold ink against paper."""
    paired: np.ndarray
    """A frame that faces another across a gutter."""
    drawn: np.ndarray
    """A border or bold ink."""
    black: np.ndarray
    """More black on the dark side than a frame would make."""
    shore: np.ndarray
    """Such black against something lighter."""


class Edges(NamedTuple):
    """Lines across the whole page. Each array has a row for each line."""

    origin: np.ndarray
    along: np.ndarray
    """A unit vector."""
    normal: np.ndarray
    """A unit vector towards the light side."""
    totals: np.ndarray
    """Running sums of the `Tracks`, stacked, so that measuring any stretch is one subtraction."""
    guttered: bool
    """Whether the page has a white gutter between two frames anywhere."""

    def shares(self, lines: np.ndarray, start: np.ndarray, end: np.ndarray) -> Tracks:
        """For each of some lines, the share of its stretch that every track covers."""
        return Tracks(*(self.totals[:, lines, end] - self.totals[:, lines, start]) / np.maximum(end - start, 1))


def find_edges(page: np.ndarray) -> Edges | None:
    """Follow each long straight edge across the page. None when there is no such edge."""
    segments = find_segments(page)
    if not len(segments):
        return None
    point, along = join(segments, min(page.size / PIXELS_PER_LINE, MOST_LINES))
    normal = turned(along)
    middle = np.array(page.shape[::-1], np.float32) / 2
    steps = np.arange(int(np.hypot(*page.shape)) + 2 * BEYOND, dtype=np.float32)
    # Every line is centred on the page, so that a facing line's track is read by reversing it.
    centre = point + along * ((middle - point) * along).sum(axis=1, keepdims=True)
    origin = centre - along * steps[-1] / 2
    xs, ys = (origin[:, [axis]] + along[:, [axis]] * steps for axis in (0, 1))

    def beside(offset: int) -> np.ndarray:
        x, y = xs + normal[:, :1] * offset, ys + normal[:, 1:] * offset
        return cv2.remap(page, x, y, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)

    gap = centre @ normal.T - (centre * normal).sum(axis=1)
    facing = (along @ along.T < FACING) & (gap > GUTTER_WIDTHS[0]) & (gap < GUTTER_WIDTHS[1])
    tracks = _tracks({offset: beside(offset) for offset in (-7, -5, -3, -2, -1, 0, 1, 2, 3, 5)}, facing)
    kept = (tracks.border | tracks.stroke | tracks.shore).sum(axis=1) >= SHORTEST
    if not kept.any():
        return None
    totals = np.stack([np.diff(cv2.integral(track[kept].view(np.uint8)), axis=0).astype(np.int16) for track in tracks])
    guttered = bool(tracks.paired.sum(axis=1).max() > GUTTER_LENGTH)
    return Edges(origin[kept], along[kept], normal[kept], totals, guttered)


def _tracks(grey: dict[int, np.ndarray], facing: np.ndarray) -> Tracks:
    """Classify the greys found at each offset from the lines, which is positive on the light side."""
    darkest = np.minimum.reduce([grey[offset] for offset in (-3, -2, -1, 0)])
    pen = np.minimum.reduce([grey[offset] // 2 + grey[offset + 1] // 2 for offset in (-3, -2, -1)])
    edge = (darkest < INK) & (cv2.subtract(np.maximum(grey[1], grey[2]), darkest) > CONTRAST)
    white = np.minimum(grey[2], np.maximum(grey[1], grey[3])) > PAPER
    peak = np.maximum.reduce([grey[offset] for offset in (1, 2, 3)])
    beyond = np.minimum(grey[3], grey[5])
    slit = _runs((peak > SLIT) & (cv2.subtract(peak, np.maximum(darkest, beyond)) > 2 * CONTRAST))
    white |= slit
    black = np.maximum.reduce([grey[offset] for offset in (-7, -5, -3, -2)]) < BLACK
    border, blank = _runs(edge & white), _runs(white & (darkest >= INK))
    bold = _runs(pen < _bold_limit(pen, border))
    frame = bold & border
    paired = frame & slit
    for line, other in np.argwhere(facing):
        paired[line] |= frame[line] & frame[other, ::-1]
    return Tracks(white, blank, border, bold, bold & edge, frame, paired, bold | border, black, _runs(black & edge))


def _bold_limit(pen: np.ndarray, border: np.ndarray) -> float:
    """How deep ink must be to be a frame's. Judged by the page's longest borders, since a soft scan pales them all."""
    longest = np.argsort(-border.sum(axis=1))[:SAMPLED]
    depths = pen[longest][border[longest]]
    return max(BOLD, float(np.median(depths)) + PALER) if len(depths) else BOLD


def _runs(track: np.ndarray) -> np.ndarray:
    return cv2.morphologyEx(track.view(np.uint8), cv2.MORPH_OPEN, np.ones((1, RUN), np.uint8)).view(bool)

"""Finding the lines of text in a region of a page, and cutting each out as a strip."""

from typing import NamedTuple

import cv2
import numpy as np

from manga109story.annotate.lettering import cut, label_marks, reduced
from manga109story.annotate.ocr import networks
from manga109story.geometry import Box

LETTER = 16  # The size in pixels at which the finder tells close lines apart.
MOST_ZOOM = 2
LIKELY, SURE = 0.3, 0.5  # Of the finder's odds: for a pixel, and for a line's mean.
UNSHRINK = 1.6  # The finder was trained to mark each line shrunk by this rule.
SQUEEZE = 0.75
THICK = 1.0
LONG = 0.0
UPRIGHT = 1.3


class Line(NamedTuple):
    x: float
    y: float
    """Its middle."""
    length: float
    thickness: float
    tilt: float
    """In degrees, from the vertical for a column and from the horizontal for a row."""
    is_column: bool

    @property
    def box(self) -> Box:
        size = (self.thickness, self.length) if self.is_column else (self.length, self.thickness)
        corners = cv2.boxPoints(((self.x, self.y), size, self.tilt))
        (left, top), (right, bottom) = corners.min(axis=0).tolist(), corners.max(axis=0).tolist()
        return round(left), round(top), round(right), round(bottom)


def find_lines(colour: np.ndarray, grey: np.ndarray, region: Box) -> list[Line]:
    zoom = min(MOST_ZOOM, LETTER / _letter_size(cut(grey, region)))
    odds = networks.text_map(reduced(cut(colour, region), zoom))
    lines = []
    for outline in cv2.findContours((odds > LIKELY).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        (x, y), (width, height), tilt = cv2.minAreaRect(outline)
        if (
            cv2.mean(odds, cv2.drawContours(np.zeros(odds.shape, np.uint8), [outline], 0, 1, cv2.FILLED))[0] < SURE
            or min(width, height) < 2
        ):
            continue
        turns = round(tilt / 90)
        width, height = (height + 1, width + 1) if turns % 2 else (width + 1, height + 1)
        margin = UNSHRINK * width * height / (width + height)
        width, height = (width + margin) / zoom, (height + margin) / zoom
        is_column = height > UPRIGHT * width
        size = (height, width) if is_column else (width, height)
        tilt = tilt - 90 * turns if size[0] > 2 * size[1] else 0
        lines.append(Line(region[0] + (x + 0.5) / zoom, region[1] + (y + 0.5) / zoom, *size, tilt, is_column))
    return lines


def _letter_size(grey: np.ndarray) -> float:
    """The length of the larger marks that lie wholly in the region."""
    ink = cv2.threshold(grey, 0, 1, cv2.THRESH_OTSU)[1].view(bool)
    x, y, width, height, pixels = label_marks(~ink if ink.mean() > 0.4 else ink)[1][1:].T
    inner = (x > 0) & (y > 0) & (x + width < grey.shape[1]) & (y + height < grey.shape[0]) & (pixels > 8)
    if not inner.any():
        return max(LETTER, min(grey.shape) / 4)
    return float(np.percentile(np.sqrt(width * height)[inner], 75))


def strip_of(colour: np.ndarray, line: Line) -> np.ndarray:
    """The line as the reader takes it: level, and with a column's top at the left."""
    length, thickness = max(1, round(line.length + LONG * line.thickness)), max(1, round(line.thickness * THICK))
    turn = cv2.getRotationMatrix2D((line.x - 0.5, line.y - 0.5), line.tilt + 90 * line.is_column, 1)
    turn[:, 2] += (length / 2 - line.x, thickness / 2 - line.y)
    strip = cv2.warpAffine(colour, turn, (length, thickness), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
    size = (
        max(16, round((SQUEEZE if line.is_column else SQUEEZE_ROW) * networks.STRIP_HEIGHT * length / thickness)),
        networks.STRIP_HEIGHT,
    )
    return cv2.resize(strip, size, interpolation=cv2.INTER_AREA if thickness > size[1] else cv2.INTER_CUBIC)


SQUEEZE_ROW = 0.7

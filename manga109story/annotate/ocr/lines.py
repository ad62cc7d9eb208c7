"""Finding the lines of text in some regions of a page."""

from typing import NamedTuple

import cv2
import numpy as np

from manga109story.annotate.lettering import cut, label_marks, resized
from manga109story.annotate.ocr import networks
from manga109story.annotate.ocr.regions import merged
from manga109story.geometry import Box, centre, clip

LETTER = 16  # The size in pixels at which the finder tells close lines apart.
MOST_ZOOM = 2
LIKELY, SURE = 0.3, 0.5  # Of the finder's odds: for a pixel, and for a line's mean.
UNSHRINK = 1.6  # The finder marks each line shrunk by this many times its area over its perimeter.
UPRIGHT = 1.3  # A line that is this many times as high as wide is a column.
SEARCHES = 3
REACH = 4  # In thicknesses: how much further a line that was cut short is followed in each search.


class Line(NamedTuple):
    """A tilted rectangle around (x, y), with some ground around the letters."""

    x: float
    y: float
    length: float
    thickness: float
    tilt: float
    """In degrees, from the vertical for a column and from the horizontal for a row."""
    is_column: bool

    @classmethod
    def around(cls, ink: Box) -> "Line":
        """A block of print as one line. A row of dots is as thick as the letters would be."""
        width, height = ink[2] - ink[0], ink[3] - ink[1]
        short, long = sorted((width, height))
        letter = max(short, min(long / 2, LETTER))
        return cls(*centre(ink), long + letter / 2, 1.4 * letter, 0, height > UPRIGHT * width)

    @property
    def box(self) -> Box:
        size = (self.thickness, self.length) if self.is_column else (self.length, self.thickness)
        corners = cv2.boxPoints(((self.x, self.y), size, self.tilt))
        (left, top), (right, bottom) = corners.min(axis=0).tolist(), corners.max(axis=0).tolist()
        return round(left), round(top), round(right), round(bottom)


def find_lines(colour: np.ndarray, grey: np.ndarray, regions: list[Box]) -> list[Line]:
    """A region that cuts a line short is widened along it, and searched again."""
    whole = (0, 0, grey.shape[1], grey.shape[0])
    found: dict[Box, list[Line]] = {}
    for _ in range(SEARCHES):
        found = {region: found[region] if region in found else lines_in(colour, grey, region) for region in regions}
        regions = merged([*regions, *(clip(_followed(line, box), whole) for box in found for line in found[box])])
    return [line for lines in found.values() for line in lines]


def _followed(line: Line, region: Box) -> Box:
    """The region, with the place where a line that reaches its edge may go on."""
    start, end = (1, 3) if line.is_column else (0, 2)
    box, wider, reach = line.box, list(region), round(REACH * line.thickness)
    if line.length > 2 * line.thickness:
        wider[start] -= reach * (box[start] <= region[start] + 1)
        wider[end] += reach * (box[end] >= region[end] - 1)
    return wider[0], wider[1], wider[2], wider[3]


def lines_in(colour: np.ndarray, grey: np.ndarray, region: Box) -> list[Line]:
    zoom = min(MOST_ZOOM, LETTER / _letter_size(cut(grey, region)))
    odds = networks.text_map(resized(cut(colour, region), zoom))
    lines = []
    for outline in cv2.findContours((odds > LIKELY).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        (x, y), size, tilt = cv2.minAreaRect(outline)
        left, top, width, height = cv2.boundingRect(outline)
        marked = odds[top : top + height, left : left + width]
        if min(size) >= 2 and marked[marked > LIKELY].mean() >= SURE:
            middle = region[0] + (x + 0.5) / zoom, region[1] + (y + 0.5) / zoom
            lines.append(_unshrunk(*middle, (size[0] + 1) / zoom, (size[1] + 1) / zoom, tilt))
    return lines


def _unshrunk(x: float, y: float, width: float, height: float, tilt: float) -> Line:
    turns = round(tilt / 90)
    margins = UNSHRINK * width * height / (width + height)
    width, height = (side + margins for side in ((height, width) if turns % 2 else (width, height)))
    is_column = height > UPRIGHT * width
    length, thickness = (height, width) if is_column else (width, height)
    return Line(x, y, length, thickness, tilt - 90 * turns if length > 2 * thickness else 0, is_column)


def _letter_size(grey: np.ndarray) -> float:
    """The size of the larger marks that lie wholly in the region, whether they are dark or light."""
    is_light = cv2.threshold(grey, 0, 1, cv2.THRESH_OTSU)[1].view(bool)
    sizes: list[np.ndarray] = []
    for ink in (~is_light, is_light):
        x, y, width, height, pixels = label_marks(ink)[1][1:].T
        inner = (x > 0) & (y > 0) & (x + width < grey.shape[1]) & (y + height < grey.shape[0]) & (pixels > 8)
        sizes.append(np.sqrt(width * height)[inner])
    marks = sizes[0] if is_light.mean() > 0.4 else max(sizes, key=len)
    return float(np.percentile(marks, 75)) if marks.size else max(LETTER, min(grey.shape) / 4)

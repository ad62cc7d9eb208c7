"""Grouping lines into texts, each in reading order and without ruby."""

from typing import NamedTuple

import numpy as np

from manga109story.annotate.ocr.letters import is_kanji
from manga109story.geometry import Box, union

RUBY = 0.72
GAP = 0.6
ALIGNED = 0.5
LOOSE = -0.1
LOOSE_ROW = 0.2
SIZES = 1.8


class Read(NamedTuple):
    box: Box
    text: str
    thickness: float
    is_column: bool


def _level(box: Box, is_column: bool) -> Box:
    """Columns turned so that they read as rows do."""
    return (box[1], -box[2], box[3], -box[0]) if is_column else box


def group(lines: list[Read], grey: np.ndarray) -> list[tuple[Box, str]]:
    lines = [line for line in lines if not any(_is_ruby(line, other) for other in lines)]
    groups: list[list[Read]] = []
    for line in lines:
        met = [each for each in groups if any(_belong_together(line, other, grey) for other in each)]
        groups = [each for each in groups if each not in met] + [[line, *(other for each in met for other in each)]]
    return [(union(line.box for line in each), _in_order(each)) for each in groups]


def _is_ruby(line: Read, base: Read) -> bool:
    a, b = _level(line.box, base.is_column), _level(base.box, base.is_column)
    return (
        line.thickness < RUBY * base.thickness
        and any(map(is_kanji, base.text))
        and b[1] - 0.4 * base.thickness < (a[1] + a[3]) / 2 < b[1] + 0.3 * base.thickness
        and b[0] < (a[0] + a[2]) / 2 < b[2]
    )


def _belong_together(one: Read, other: Read, grey: np.ndarray) -> bool:
    long = [line.is_column for line in (one, other) if len(line.text) > 2] or [one.is_column or other.is_column]
    if len(set(long)) > 1:
        return False
    a, b = _level(one.box, long[0]), _level(other.box, long[0])
    thin, thick = sorted((one.thickness, other.thickness))
    along, across = max(a[0], b[0]) - min(a[2], b[2]), max(a[1], b[1]) - min(a[3], b[3])
    if across < -0.6 * thin:
        return along < 0.5 * thin
    off = min(abs(a[0] - b[0]), abs(a[0] + a[2] - b[0] - b[2]) / 2 if not long[0] else 1e9)
    gap = GAP if off < ALIGNED * thin else LOOSE if long[0] else LOOSE_ROW
    return thick < SIZES * thin and across < gap * thin and -along > 0.5 * min(a[2] - a[0], b[2] - b[0])


def _in_order(lines: list[Read]) -> str:
    is_column = max(lines, key=lambda line: len(line.text)).is_column
    rows: list[list[tuple[Box, str]]] = []
    for box, text in sorted(
        ((_level(line.box, is_column), line.text) for line in lines), key=lambda each: each[0][1] + each[0][3]
    ):
        if rows and (box[1] + box[3]) / 2 < rows[-1][0][0][3] - 0.15 * (box[3] - box[1]):
            rows[-1].append((box, text))
        else:
            rows.append([(box, text)])
    return "\n".join(("" if is_column else " ").join(text for _, text in sorted(row)) for row in rows)

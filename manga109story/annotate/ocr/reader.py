"""Reading lines: each is cut out as a strip, and the reader's odds are spelled out."""

import re
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from manga109story.annotate.ocr import networks
from manga109story.annotate.ocr.lines import Line

SQUEEZE = 0.72  # The reader's time grows with a strip's length, and it reads narrowed letters as well.
SMALL_ROW, SOFTEN = 24, 0.6  # It mistakes the pixels of enlarged small print for strokes, unless they are blurred.
RARE, FOREIGN = 0.05, 0.0001  # Weights on a Japanese page, for kanji that are rare in Japan or unknown there.
FIRST_RARE = b"\x98\x9f"  # Shift JIS holds Japan's kanji, the common ones first.
KANA, KANJI = re.compile("[ぁ-ヺ]"), re.compile("[㐀-鿿々]")
# Letters that only their neighbours tell apart.
LOOKALIKES = {
    re.compile("(?<![ァ-ヺー])タ(?=[㐀-鿿べ])"): "夕",
    re.compile("(?<![ァ-ヺー])カ(?=[をがはもの])"): "力",
    re.compile("(?<=[ァ-ヺ])一(?=[ァ-ヺ])"): "ー",
    re.compile("^ー(?=[㐀-鿿])"): "一",
    re.compile(r"\b1(?='[A-Z]| (?:AM|WAS|HAD|HAVE|CAN|GOT|DO|DID|DON'T)\b)"): "I",
    re.compile("[•·・●]{3}"): "…",
}


class Reading(NamedTuple):
    line: Line
    text: str
    confidence: float


def read_lines(grey: np.ndarray, lines: list[Line]) -> list[Reading]:
    """The reader knows Chinese best. On a page with kana, it is held to Japan's kanji: 歩, not 步."""
    both = [_read(grey, line) for line in lines]
    is_japanese = any(KANA.search(plain.text) for plain, _ in both)
    return [japanese if is_japanese else plain for plain, japanese in both]


def _read(grey: np.ndarray, line: Line) -> tuple[Reading, Reading]:
    odds = networks.letter_odds(_strip(grey, line))
    best = odds.argmax(axis=1)
    steps = np.flatnonzero(best * (best != np.r_[0, best[:-1]]))  # A letter lasts several steps.
    odds = odds[steps]
    confidence = float(odds.max(axis=1).mean()) if steps.size else 0
    plain, japanese = _spelled(odds), _spelled(odds * _japanese_weights())
    return Reading(line, plain, confidence), Reading(line, japanese, confidence)


def _spelled(odds: np.ndarray) -> str:
    text = "".join(networks.alphabet()[letter] for letter in odds.argmax(axis=1)).strip()
    for pattern, letter in LOOKALIKES.items():
        text = pattern.sub(letter, text)
    return text


def _strip(grey: np.ndarray, line: Line) -> np.ndarray:
    """The line as the reader takes it: level, and with a column's top at the left."""
    length, thickness = max(1, round(line.length)), max(1, round(line.thickness))
    turn = cv2.getRotationMatrix2D((line.x - 0.5, line.y - 0.5), line.tilt + 90 * line.is_column, 1)
    to_middle = np.array([length / 2 - line.x, thickness / 2 - line.y])
    turn[:, 2] = np.round(turn[:, 2] + to_middle)  # So that a level line is copied, not resampled.
    strip = cv2.warpAffine(grey, turn, (length, thickness), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
    strip = cv2.normalize(strip, strip, 0, 255, cv2.NORM_MINMAX)
    if thickness < SMALL_ROW and not line.is_column:
        strip = cv2.GaussianBlur(strip, (0, 0), SOFTEN)
    height = networks.STRIP_HEIGHT
    size = max(height // 2, round(SQUEEZE * height * length / thickness)), height
    strip = cv2.resize(strip, size, interpolation=cv2.INTER_AREA if thickness > height else cv2.INTER_LINEAR)
    return cv2.cvtColor(strip, cv2.COLOR_GRAY2BGR)


@cache
def _japanese_weights() -> np.ndarray:
    def weight(letter: str) -> float:
        code = letter.encode("shift_jis", "ignore")
        return 1 if not KANJI.match(letter) else FOREIGN if not code else RARE if code >= FIRST_RARE else 1

    return np.array([weight(letter) for letter in networks.alphabet()], np.float32)

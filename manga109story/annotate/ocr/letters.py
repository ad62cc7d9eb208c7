"""From the reader's odds to letters."""

from functools import cache
from typing import NamedTuple

import numpy as np

from manga109story.annotate.ocr import networks

RARE, FOREIGN = 0.05, 0.0001


class Reading(NamedTuple):
    text: str
    confidence: float


def is_kana(letter: str) -> bool:
    return "ぁ" <= letter <= "ヿ"


def is_kanji(letter: str) -> bool:
    return "㐀" <= letter <= "鿿"


def spell(odds: np.ndarray, japanese: bool) -> Reading:
    best = (odds * _japanese_weights() if japanese else odds).argmax(axis=1)
    steps = np.flatnonzero((best != 0) & (best != np.r_[0, best[:-1]]))
    text = "".join(networks.alphabet()[letter] for letter in best[steps]).strip()
    return Reading(text, float(odds[steps].max(axis=1).mean()) if text else 0)


@cache
def _japanese_weights() -> np.ndarray:
    """The reader knows Chinese best, and would write 步 for 歩. Shift JIS has Japan's kanji, the common ones first."""

    def weight(letter: str) -> float:
        code = letter.encode("shift_jis", "ignore")
        return 1 if not is_kanji(letter) else FOREIGN if not code else RARE if code >= b"\x98\x9f" else 1

    return np.array([weight(letter) for letter in networks.alphabet()], np.float32)

"""Kana in Latin letters: Hepburn, with long vowels spelt out as they are typed."""

import re

from anyascii import anyascii

KATAKANA = {code: code + 0x60 for code in range(ord("ぁ"), ord("ゖ") + 1)}
SYLLABLE = re.compile("(ッ*)([^ッー])([ァィゥェォャュョヮ]?)(ー*)")
IRREGULAR = {"ヂ": "ji", "ヅ": "zu", "ヰ": "i", "ヱ": "e"}
GLIDES = {"u": "w", "i": "y", "ku": "kw", "gu": "gw"}  # ウィ is wi, and クァ is kwa.


def spelt(kana: str) -> str:
    """テンチョウ is tenchou, and エリー is erii."""
    return "".join(_syllable(*parts) for parts in SYLLABLE.findall(kana.translate(KATAKANA)))


def _syllable(doubled: str, letter: str, small: str, long: str) -> str:
    sound = IRREGULAR.get(letter) or anyascii(letter).lower()
    if small:
        sound = _joined(sound, anyascii(small).lower())
    if doubled and sound[:1] not in "aiueo":
        sound = ("t" if sound.startswith("ch") else sound[0]) + sound
    return sound + sound[-1:] if long else sound


def _joined(sound: str, small: str) -> str:
    if sound.endswith(small):
        return sound + small
    if sound in ("shi", "chi", "ji"):
        return sound[:-1] + small[-1]
    return GLIDES.get(sound, sound[:-1]).removesuffix(small[0]) + small

"""Reading Japanese by SudachiPy's dictionary. Letter by letter, kanji would get their Chinese readings."""

import re
from functools import cache, lru_cache
from typing import Any

from anyascii import anyascii

from manga109story.language.kana import spelt

KANJI = "々〆\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"  # For use in a regex class.
KANA = "ぁ-ゖゝゞァ-ヺー-ヾ"
JAPANESE = re.compile(f"[{KANJI}{KANA}]{{1,1000}}")  # SudachiPy refuses a long text.
HONORIFIC = "さん|ちゃん|くん|さま|君|様|殿"
# The dictionary reads the 父 of お父さん as chichi.
KIN = {"父": "とう", "母": "かあ", "兄": "にい", "姉": "ねえ", "爺": "じい", "婆": "ばあ"}
ADDRESSED_KIN = re.compile(f"(?<![祖叔伯])[{''.join(KIN)}](?=さん|ちゃん|さま|様)")
KIN_WORD = re.compile("o?(tou|kaa|nii|nee|jii?|baa?)")  # Okaasan is one word, and Yamada-san is not.
VARIANTS = str.maketrans("髙﨑𠮷德濵栁", "高崎吉徳浜柳")  # Common in surnames, and not in the dictionary.


@lru_cache(maxsize=4096)
def words(run: str) -> tuple[str, ...]:
    """The words of a run of kanji and kana, in lower-case Latin letters."""
    run = ADDRESSED_KIN.sub(lambda kin: KIN[kin[0]], run.translate(VARIANTS))
    if re.fullmatch("[ァ-ヺー]+", run):
        return (spelt(run),)
    morphemes = list(_dictionary().tokenizer().tokenize(run))
    readings: list[str] = []
    for index, morpheme in enumerate(morphemes):
        if index and _continues(morphemes, index):
            hyphen = re.fullmatch(HONORIFIC, morpheme.surface()) and not KIN_WORD.fullmatch(spelt(readings[-1]))
            readings[-1] += ("-" if hyphen else "") + _reading(morpheme)
        else:
            readings.append(_reading(morpheme))
    return tuple(map(spelt, readings))


def _continues(morphemes: list[Any], index: int) -> bool:
    """Whether a morpheme belongs to the word before it. The dictionary splits the names that it does not know."""
    before, this = morphemes[index - 1], morphemes[index]
    if _is_possessive(morphemes, index) or _is_possessive(morphemes, index - 1):
        return False
    if before.part_of_speech()[0] == "接頭辞" or this.part_of_speech()[0] in ("接尾辞", "助動詞"):
        return True
    return bool(re.fullmatch("[ぁ-ゖー]{2}|[ァ-ヺー]{2}|.[ーっッ]|[っッ].", before.surface()[-1] + this.surface()[0]))


def _is_possessive(morphemes: list[Any], index: int) -> bool:
    following = "".join(each.surface() for each in morphemes[index + 1 : index + 3])
    return morphemes[index].surface() == "の" and bool(re.match("[^ぁ-ゖー]|お..", following))


def _reading(morpheme: Any) -> str:
    surface, reading = morpheme.surface(), morpheme.reading_form()
    if re.fullmatch(f"[{KANA}]+", reading) and re.search(f"[{KANJI}ゝゞヽヾ]", surface):
        return str(reading)
    return re.sub(f"[{KANJI}]", lambda kanji: _reading_alone(kanji[0]), surface)


def _reading_alone(kanji: str) -> str:
    reading = _dictionary().tokenizer().tokenize(kanji)[0].reading_form()
    return reading if re.fullmatch(f"[{KANA}]+", reading) else anyascii(kanji) or f"u{ord(kanji):x}"


@cache
def _dictionary() -> Any:
    from sudachipy import Dictionary

    return Dictionary(dict="small")

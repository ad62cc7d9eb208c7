"""Writing names, and text in any script, in letters that T5 can read."""

import re
import unicodedata
import zlib
from functools import cache, lru_cache

from anyascii import anyascii

from manga109story.language.japanese import JAPANESE, words
from manga109story.language.t5 import readable

SIGNS = str.maketrans("<{}\\`~^", "(()/'- ")  # The ASCII that T5 lacks.
BRACKETS = str.maketrans("「」『』・", '''"""".''')
DECORATION = re.compile("[~〜]")
NAME_GAP = re.compile("[・=゠·]")
PARTICLES = ("no",)
TAGS = 1000


@lru_cache(maxsize=1024)
def english_name(name: str) -> str:
    """A name in ASCII: 浦島景太郎 is Urashima Keitarou, and Keitarō is Keitaro. Empty if it has no letter or sign."""
    if not (name.isascii() and name.isprintable() and readable(name)):
        name = NAME_GAP.sub(" ", unicodedata.normalize("NFKC", name))
        name = "".join(map(_plain, JAPANESE.sub(lambda run: f" {_capitalised(run[0])} ", name)))
        name = re.sub(r"(?<=[(\[]) +| +(?=[)\],.!?])", "", name)
    return " ".join(name.split())


def romanised(text: str) -> str:
    """Any text as T5 can read it. One that it can read already is returned as it is.

    Names that sound alike, such as 陽子 and 洋子 or ゆき and ユキ, stay apart: each run gets a number from its letters.
    This is for a text encoder's input. Do not store it, since `pack` cannot find romanised dialogue.
    """
    if readable(text):
        return text
    text = JAPANESE.sub(lambda run: f" {_capitalised(run[0])} {_tag(run[0])} ", unicodedata.normalize("NFKC", text))
    return " ".join("".join(each if each.isascii() and readable(each) else _letter(each) for each in text).split())


@cache
def is_foreign(character: str) -> bool:
    """Whether it is a letter of another script than Latin."""
    is_letter = unicodedata.category(character) in ("Lo", "Lm", "Ll", "Lu", "Lt", "Mc") or character == "〇"
    return is_letter and not unicodedata.name(character, "").startswith(("LATIN", "MODIFIER"))


def in_known_letters(text: str) -> str:
    """Latin text as T5 can read it. Hearts, notes and emoji are left out, since they would come out as their names."""
    if readable(text):
        return text
    text = DECORATION.sub("", unicodedata.normalize("NFKC", text)).translate(BRACKETS)
    text = re.sub("<([^<>]*)>", r"(\1)", text)
    kept = (each for each in text if readable(each) or unicodedata.category(each) != "So")
    return re.sub("  +", " ", "".join(each if readable(each) else _plain(each) for each in kept))


def _plain(character: str) -> str:
    """The nearest printable ASCII that T5 knows. May be empty."""
    if character.isspace():
        return " "
    return "".join(filter(str.isprintable, anyascii(character).translate(SIGNS)))


def _letter(character: str) -> str:
    may_be_letter = unicodedata.category(character) in ("Lo", "Co", "Cn")
    return _plain(character) or (f"u{ord(character):x}" if may_be_letter else "")


def _capitalised(run: str) -> str:
    return " ".join(word if word in PARTICLES else word.capitalize() for word in words(run))


def _tag(run: str) -> str:
    return str(zlib.crc32(run.encode()) % TAGS)

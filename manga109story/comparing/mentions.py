"""Which characters of a book a text names."""

import re
import unicodedata
from functools import lru_cache

from manga109story.language.quotes import DENSE
from manga109story.workspace.describe import is_named

NAME_GAP = re.compile(r"[\s・=]+")
ALPHABET, KATAKANA, KANJI = rf"[^\W{DENSE}]", "[ァ-ヺー]", "[\u4e00-\u9fff]"


def mentioned(text: str, cast: frozenset[str]) -> set[str]:
    """The names of `cast` that the text holds, in full or by a part that only one of them has."""
    pattern, owners = _spellings(cast)
    found = pattern.findall(unicodedata.normalize("NFKC", text)) if owners else []
    return {name for spelling in found for name in owners[spelling]}


@lru_cache(maxsize=16)
def _spellings(cast: frozenset[str]) -> tuple[re.Pattern[str], dict[str, set[str]]]:
    full: dict[str, set[str]] = {}
    partial: dict[str, set[str]] = {}
    for name in filter(is_named, cast):
        plain = unicodedata.normalize("NFKC", name).strip()
        parts = NAME_GAP.split(plain)
        for spelling in filter(None, (plain, plain.title(), plain.upper(), "".join(parts), " ".join(parts))):
            full.setdefault(spelling, set()).add(name)
        for part in parts:
            if len(part) > 1 and not part.islower():
                partial.setdefault(part, set()).add(name)
    owners = {part: names for part, names in partial.items() if len(names) == 1} | full
    longest_first = sorted(owners, key=len, reverse=True)
    return re.compile("|".join(map(_whole_word, longest_first))), owners


def _whole_word(spelling: str) -> str:
    """A pattern that finds Ann but not in Anna, アン but not in アンテナ, and 花 but not in 花火."""
    scripts = (ALPHABET, KATAKANA, KANJI) if len(spelling) == 1 else (ALPHABET, KATAKANA)
    literal = re.escape(spelling)
    # The look behind comes after the literal, which lets the regex engine skip ahead to a first letter.
    before = "".join(f"(?<!{script}{literal})" for script in scripts if re.match(script, spelling[0]))
    after = "".join(f"(?!{script})" for script in scripts if re.match(script, spelling[-1]))
    return literal + before + after

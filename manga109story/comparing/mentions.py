"""Which characters of a book a text names."""

import re
import unicodedata
from functools import lru_cache

from manga109story.language.quotes import DENSE
from manga109story.schema import is_named

NAME_GAP = re.compile(r"[\s・=]+")
ALPHABET, KATAKANA, KANJI = rf"[^\W{DENSE}]", "[ァ-ヺー]", "[\u4e00-\u9fff]"
# Parts of a name that do not tell who is meant.
ORDINARY = {"The", "Old", "Young", "Little", "Big", "Man", "Woman", "Boy", "Girl", "Mr.", "Mrs.", "Ms.", "Dr.", "Miss"}
RELATIVE = re.compile("'s | no | of ")  # Tarou's Mother is not Tarou.

Aliases = frozenset[tuple[str, str]]
"""Pairs of a character's name and its English one."""


def mentioned(text: str, cast: frozenset[str], aliases: Aliases = frozenset()) -> set[str]:
    """The names of `cast` that the text holds: as they are or in English, in full or by a part that only one has."""
    pattern, owners = _spellings(cast, aliases)
    found = pattern.findall(unicodedata.normalize("NFKC", text)) if owners else []
    return {name for spelling in found for name in owners[spelling]}


def by_role(text: str, english: str) -> bool:
    """Whether a text calls the Teacher "the teacher"."""
    return english.lower() in text and bool(re.search(rf"\b{re.escape(english.lower())}\b", text))


@lru_cache(maxsize=16)
def _spellings(cast: frozenset[str], aliases: Aliases) -> tuple[re.Pattern[str], dict[str, set[str]]]:
    full: dict[str, set[str]] = {}
    partial: dict[str, set[str]] = {}
    for name, called in (*((name, name) for name in filter(is_named, cast)), *aliases):
        plain = unicodedata.normalize("NFKC", called).strip()
        parts = NAME_GAP.split(plain)
        for spelling in filter(None, (plain, plain.title(), plain.upper(), "".join(parts), " ".join(parts))):
            full.setdefault(spelling, set()).add(name)
        for part in [] if RELATIVE.search(plain) else parts:
            if len(part) > 1 and not (part.islower() or part.isdigit() or part in ORDINARY):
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

"""Which characters of a book a text names."""

import re
import unicodedata
from functools import lru_cache

from manga109story.language.quotes import DENSE
from manga109story.schema import is_named

NAME_GAP = re.compile(r"[\s・=]+")
JOINED = re.compile(rf"[^\W{DENSE}]{{2}}|[ァ-ヺー]{{2}}")  # Two letters of one word.
JOINED_TO_ONE_LETTER = re.compile(JOINED.pattern + "|[\u4e00-\u9fff]{2}")
# Parts of a name that do not tell who is meant.
ORDINARY = {"The", "Old", "Young", "Little", "Big", "Man", "Woman", "Boy", "Girl", "Mr.", "Mrs.", "Ms.", "Dr.", "Miss"}
RELATIVE = re.compile("'s | no | of ")  # Tarou's Mother is not Tarou.

Aliases = frozenset[tuple[str, str]]
"""Pairs of a character's name and its English one."""


def mentioned(text: str, cast: frozenset[str], aliases: Aliases = frozenset()) -> set[str]:
    """The names of `cast` that the text holds: as they are or in English, in full or by a part that only one has."""
    pattern, owners = _spellings(cast, aliases)
    text, named, place = unicodedata.normalize("NFKC", text), set[str](), 0
    while owners and (found := pattern.search(text, place)):
        start, place = found.start(), found.start() + 1
        while found and not _is_whole_word(text, *found.span()):  # A shorter spelling may start here too.
            found = pattern.match(text, start, found.end() - 1)
        if found:
            named |= owners[found[0]]
            place = found.end()
    return named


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
    return re.compile("|".join(map(re.escape, longest_first))), owners


def _is_whole_word(text: str, start: int, end: int) -> bool:
    """True for Ann but not in Anna, for アン but not in アンテナ, and for 花 but not in 花火."""
    joined = JOINED_TO_ONE_LETTER if end - start == 1 else JOINED
    return not (joined.match(text, end - 1) or (start and joined.match(text, start - 1)))

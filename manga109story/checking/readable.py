"""The words of a caption that an English image-text model can compare with a picture."""

import re
import unicodedata

from manga109story.schema import Page
from manga109story.workspace.describe import describe

MAX_LETTERS = 2000  # Past what the model is given of a caption.
# A dialogue that is quoted in Japanese may well be half of an English caption's letters.
MOST_FOREIGN = 0.6
MIN_WORDS = 2
FOREIGN = re.compile(r"[^\x00-\x7f]+")
# A word with a capital in the middle of a sentence.
NAME = re.compile(r"(?<=[a-z,] )[A-Z][a-z]+\b(?!-[a-z]{4})")
PLAIN_MARKS = str.maketrans("‘’“”–—", "''\"\"--")


def readable(row: Page) -> list[str]:
    """Each panel's caption in lower case, without names or Japanese. It is empty if the model cannot judge it."""
    if row.origins.captions == "derived":
        return [""] * len(row.panels)
    derived = describe(row).panels
    captions = [_english(each.caption) if each.caption != derived[each.id] else "" for each in row.panels]
    cast = {each.english for panel in row.panels for each in panel.characters or [] if each.english}
    # A title has a capital on most words.
    names = cast.union(*(NAME.findall(each) for each in captions if not _is_title(each)))
    return [_without(names, caption).lower() for caption in captions]


def _english(caption: str | None) -> str:
    spelt = unicodedata.normalize("NFKD", (caption or "")[:MAX_LETTERS]).translate(PLAIN_MARKS)
    text = unicodedata.normalize("NFC", re.sub("[\u0300-\u036f]", "", spelt))
    letters = [letter for letter in text if letter.isalpha()]
    if sum(not letter.isascii() for letter in letters) >= MOST_FOREIGN * len(letters):
        return ""
    return " ".join(FOREIGN.sub(" ", text).split())


def _is_title(text: str) -> bool:
    words = text.split()
    return 2 * sum(word[0].isupper() for word in words) > len(words) + 2


def _without(names: set[str], caption: str) -> str:
    """A name tells the model nothing of the picture, and draws the caption towards anime in general."""
    for name in sorted(names, key=lambda name: (-len(name), name)):
        caption = re.sub(rf",? ?\b{re.escape(name)}\b('s)?,?", "", caption)
    return caption.strip() if len(re.findall("[A-Za-z]+", caption)) >= MIN_WORDS else ""

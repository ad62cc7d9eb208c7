"""The words of a caption that an English image-text model can compare with a picture."""

import math
import re
import unicodedata
from collections.abc import Callable

from manga109story.schema import Page
from manga109story.workspace.describe import describe

MAX_LETTERS = 2000  # Past what the model is given of a caption.
# A dialogue that is quoted in Japanese may well be half of an English caption's letters.
MOST_FOREIGN = 0.6
MIN_WORDS = 2
FOREIGN = re.compile(r"[^\x00-\x7f]+")
# A word with a capital in the middle of a sentence.
NAME = re.compile(r"(?<=[a-z,] )[A-Z][a-z]+\b(?!-[a-z]{4})")
MAX_PARTS = 5  # SigLIP reads 64 tokens at once, so these hold about the 300 that T5 reads.
COMMON = re.compile(r"\b(the|and|of|is|are|with|at|to|from|by|that|while|who|he|she|it|his|her|they|their)\b")
LEAST_COMMON = 0.1  # Of the words. English captions have a quarter.
LEAST_WHOLE = 0.6  # The share of longer words that are one token: 0.85 in English, and up to 0.4 in French or Spanish.
CAPITALISED = re.compile(r"[A-Z]\S* ?")
PLAIN_MARKS = str.maketrans("‘’“”–—", "''\"\"--")


def readable(row: Page) -> list[str]:
    """Each panel's caption in lower case, without names or Japanese. It is empty if the model cannot judge it."""
    if row.origins.captions == "derived":
        return [""] * len(row.panels)
    derived = describe(row).panels
    captions = [
        "" if _same_words(each.caption or "", derived[each.id]) else _latin(each.caption) for each in row.panels
    ]
    cast = {each.english for panel in row.panels for each in panel.characters or [] if each.english}
    # A title has a capital on most words.
    names = cast.union(*(NAME.findall(each) for each in captions if not _is_title(each)))
    return [_without(names, caption).lower() for caption in captions]


def is_english(text: str, tokens: Callable[[str], int]) -> bool:
    """Whether a `readable` text has the small words of English or, as a list of tags does, those of the model."""
    words = re.findall("[a-z]+", text)
    if len(COMMON.findall(text)) > LEAST_COMMON * len(words):
        return True
    longer = [word for word in words if len(word) > 2]
    return sum(tokens(word) == 1 for word in longer) > LEAST_WHOLE * len(longer)


def parts(text: str, tokens: Callable[[str], int], most: int) -> list[str]:
    """A text in parts of about `most` tokens or fewer, cut between sentences where that can be done."""
    found: list[str] = []
    for sentence in re.split(r"(?<=[.!?]) ", text):
        if found and tokens(f"{found[-1]} {sentence}") < most:
            found[-1] += f" {sentence}"
        elif words := sentence.split():
            size = math.ceil(len(words) / math.ceil((tokens(sentence) + 1) / most))
            found += [" ".join(words[start : start + size]) for start in range(0, len(words), size)]
    return found[:MAX_PARTS]


def _same_words(first: str, second: str) -> bool:
    """Names aside, since the cast may have changed them."""
    return CAPITALISED.sub("", first) == CAPITALISED.sub("", second)


def _latin(caption: str | None) -> str:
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
        if name in caption:
            caption = re.sub(rf",? ?\b{re.escape(name)}\b('s)?,?", "", caption)
    return caption.strip() if len(re.findall("[A-Za-z]+", caption)) >= MIN_WORDS else ""

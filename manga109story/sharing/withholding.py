"""Leaving out what may be dialogue, on a page whose dialogue is not known well enough to refer to."""

import re
from collections.abc import Sequence

from manga109story.language.quotes import fold, quotations
from manga109story.schema import Page
from manga109story.sharing.matching import DENSE_RUN, Dialogue

GAP = "…"
ENGLISH_WORDS = re.compile("[A-Za-z],? [a-z]")


def knows_its_dialogue(page: Page) -> bool:
    """OCR misses and misreads lines, so a quotation that matches none of them can still be the page's."""
    return page.origins.texts == "annotated" and bool(page.texts)


def without_unknown_quotations(text: str, dialogues: Sequence[Dialogue]) -> str:
    """The text with a gap for each quotation that is no known line or name. Japanese amid English is one too."""

    def is_known(letters: str) -> bool:
        return any(letters in each.all or letters in each.names for each in dialogues)

    for start, end in reversed(list(quotations(text))):
        if not is_known(fold(text[start:end])):
            text = text[:start] + GAP + text[end:]
    if ENGLISH_WORDS.search(text):
        text = DENSE_RUN.sub(lambda run: run[0] if is_known(fold(run[0])) else GAP, text)
    return text

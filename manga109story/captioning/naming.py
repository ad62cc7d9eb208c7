"""The cast's names in a new caption: mending what T5 cannot read, and noting which names it uses."""

import re
from collections import Counter
from collections.abc import Sequence

from manga109story.captioning.reply import Malformed
from manga109story.casting import mending
from manga109story.language.t5 import readable
from manga109story.llm.json_reply import excerpt
from manga109story.workspace.caption_sets import Caption, Original
from manga109story.workspace.cast_file import Member

Names = Sequence[tuple[str, str]]
"""Each character's name in the source, and in English."""


def mended(caption: Caption, names: Names) -> Caption:
    """A caption that T5 can read, which keeps its original if it had to change."""
    panels = {panel: in_english(text, names) for panel, text in caption.panels.items()}
    story = in_english(caption.story, names)
    if (panels, story) == (caption.panels, caption.story):
        return caption
    original = Original(panels=caption.panels, story=caption.story)
    return caption.model_copy(update={"panels": panels, "story": story, "original": original})


def in_english(text: str, names: Names) -> str:
    """Raises `Malformed` if no words would be left."""
    if readable(text):
        return text
    english = mending.mended(text, [Member(name=name, english=english) for name, english in names])
    if not re.search("[A-Za-z]", english):
        raise Malformed(f"the reply is not in English: {excerpt(text)}")
    return english


def with_names(caption: Caption, names: Names) -> Caption:
    """Characters who share a name in the source are left out, since a later change could not be told apart."""
    words, owners = "\n".join([*caption.panels.values(), caption.story]), Counter(name for name, _ in names)
    used = {name: english for name, english in names if english in words and owners[name] == 1}
    return caption.model_copy(update={"names": used}) if used else caption

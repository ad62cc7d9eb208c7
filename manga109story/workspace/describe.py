"""The `annotations` caption set: plain sentences on who is there and who says what. No model is involved."""

import re

from manga109story.schema import Page, Panel, Text
from manga109story.workspace.caption_sets import ANNOTATIONS, Caption, view

CATCH_ALL = re.compile(r"_?others?|その他", re.IGNORECASE)
# Japanese is lettered without spaces, so its line breaks are layout and not word breaks.
BREAK_IN_JAPANESE = re.compile(r"(?<=[\u3000-\u9fff\uff00-\uffef])\s*\n\s*|\s*\n\s*(?=[\u3000-\u9fff\uff00-\uffef])")
SENTENCE_ENDS = tuple(".!?…。！？")


def is_named(name: str) -> bool:
    """False for the catch-all character that stands for many different people."""
    return not CATCH_ALL.fullmatch(name.strip())


def one_line(text: str) -> str:
    return " ".join(BREAK_IN_JAPANESE.sub("", text).split())


def describe(page: Page) -> Caption:
    captions = {panel.id: _panel(panel) for panel in page.panels}
    count = "one panel" if len(captions) == 1 else f"{len(captions)} panels"
    return Caption(
        page=page.id,
        fingerprint=page.fingerprint,
        view=view(page),
        captioner=ANNOTATIONS,
        panels=captions,
        story=" ".join([f"A page of {count}.", *captions.values()]),
    )


def _panel(panel: Panel) -> str:
    people = _people([character.name for character in panel.characters or []])
    lines = [_line(text) for text in panel.texts or [] if text.text.strip()]
    if people:
        return " ".join([f"{_listed(people)} {'is' if len(people) == 1 else 'are'} in the panel.", *lines])
    if lines:
        return " ".join(lines)
    return "A panel." if panel.texts is None else "A panel with no dialogue."


def _line(text: Text) -> str:
    speakers = _people(text.speakers or [])
    who = f"{_listed(speakers)} {'says' if len(speakers) == 1 else 'say'}" if speakers else "The text reads"
    words = one_line(text.text)
    return f'{who} "{words}"' + ("" if words.endswith(SENTENCE_ENDS) else ".")


def _people(names: list[str]) -> list[str]:
    named = list(dict.fromkeys(filter(is_named, names)))
    return named if all(map(is_named, names)) else [*named, "someone else" if named else "Someone"]


def _listed(people: list[str]) -> str:
    return people[0] if len(people) == 1 else f"{', '.join(people[:-1])} and {people[-1]}"

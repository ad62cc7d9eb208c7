"""What a person has approved. An approval holds a digest of each thing that was shown, and covers no other."""

from manga109story.schema import Page
from manga109story.storage import files
from manga109story.workspace import caption_sets, cast
from manga109story.workspace.caption_sets import ANNOTATIONS, Caption
from manga109story.workspace.changes import Approval
from manga109story.workspace.history import History

Stored = dict[str, list[Caption]]
"""A set's `caption_sets.stored`."""
CONTENTS = ("texts", "characters", "bubbles", "flags")


def approves_layout(page: Page, past: History) -> bool:
    """Whether a person checked the page with the order, boxes and speakers that it has now."""
    return bool(_in_force(page, past))


def approves_captions(page: Page, past: History, name: str, stored: Stored, *, story: bool = True) -> bool:
    """Whether a person checked the page with the very words that a set has for it now."""
    if not approves_layout(page, past):
        return False
    now = words(page, past, name, stored)
    return {digest for key, digest in now.items() if story or key} <= seen(page, past, name, stored)


def seen(page: Page, past: History, name: str, stored: Stored) -> set[str]:
    """The digests of what was shown when the page was checked, in this set at least."""
    found: set[str] = set()
    for index, approval in _in_force(page, past).items():
        found.update(_shown_then(page, past, index, name, stored) if approval.shown is None else approval.shown)
    return found


def contents(page: Page) -> str:
    """A digest of a page's texts, characters and bubbles, and of the flags that a person set."""
    texts = [(text.box, text.text, text.speakers) for text in page.texts]
    figures = [(each.name, each.box, each.face) for each in page.contents()[1] or []]
    return thing(texts, figures, [bubble.box for bubble in page.bubbles], page.flags)


def of_set(page: Page, past: History, name: str, stored: Stored) -> set[str]:
    """The digests of a set's words and flags for a page."""
    caption = caption_sets.current(page, stored)
    flags = [thing(name, caption.flags)] if caption and caption.flags else []
    return {*words(page, past, name, stored).values(), *flags}


def words(page: Page, past: History, name: str, stored: Stored) -> dict[str | None, str]:
    """A digest of each caption by panel id, and of the story under None. A new name in the cast changes none."""
    keys = [*(panel.id for panel in page.panels), None]
    texts: dict[str | None, str] = dict.fromkeys(keys, "") if name == ANNOTATIONS else {}
    if caption := caption_sets.current(page, stored):
        sources = {english: source for source, english in caption.names.items()}
        texts = {key: cast.renamed(text, sources) for key, text in (*caption.panels.items(), (None, caption.story))}
    texts |= {key: edit.text for key, (edit, _) in past.edits(name).items()}
    return {key: thing(name, key, texts[key]) for key in keys if key in texts}


def thing(*parts: object) -> str:
    return files.digest(parts)[:16]


def _in_force(page: Page, past: History) -> dict[int, Approval]:
    """By their places among the corrections."""
    return {
        index: each.change
        for index, each in enumerate(past.corrections)
        if isinstance(each.change, Approval) and caption_sets.is_view_of(each.view, page)
    }


def _shown_then(page: Page, past: History, index: int, name: str, stored: Stored) -> set[str]:
    """For an approval that does not list what was shown: all that had been stored by then."""
    approval, later = past.corrections[index], past.corrections[index + 1 :]
    found = set() if any(each.change.kind in CONTENTS for each in later) else {contents(page)}
    if name in approval.sets:
        earlier = {page.id: [caption for caption in stored.get(page.id, []) if caption.time <= approval.time]}
        found |= of_set(page, History(past.corrections[:index], []), name, earlier)
    return found

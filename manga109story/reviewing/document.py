"""All that a person can change on a page, as one JSON value. The page draws it, and an edit sets paths in it.

A null value and a missing key mean the same, so no document holds a null.
"""

from dataclasses import replace
from typing import Any

from manga109story.reviewing import marks
from manga109story.reviewing.book_view import BookView, OpenPage
from manga109story.schema import Page
from manga109story.storage import files
from manga109story.workspace import contents
from manga109story.workspace.cast_file import Member
from manga109story.workspace.changes import Flags, Layout
from manga109story.workspace.history import History

Document = dict[str, Any]
STORY = ""  # The story's key among panel ids, since JSON has no null keys.
PARTS = ("panels", "order", "texts", "text_order", "characters", "bubbles", "flags")  # The keys of `as_built`.


def of(book: BookView, opened: OpenPage) -> Document:
    page, past = opened.page, opened.past
    built = opened.record.model_dump()
    return _without_nulls(
        {
            **_parts(page, opened.record, past),
            "captions": {
                each.name: {key or STORY: edit.text for key, (edit, _) in past.edits(each.name).items()}
                for each in opened.sets
            },
            "excluded": past.excluded,
            "checked": marks.checked(opened),
            "cast": {key_of(each): {"english": each.english, "look": each.look or None} for each in book.cast},
            # What was built and what a set shows cannot be changed, but an approval is based on them.
            "versions": {
                each.name: files.digest(built, len(each.stored.get(page.id, [])), each.failure) for each in opened.sets
            },
        }
    )


def as_built(opened: OpenPage) -> Document:
    """The parts that a build makes, as it made them."""
    return _without_nulls(_parts(opened.record, opened.record, replace(opened.past, corrections=[])))


def key_of(member: Member) -> str:
    return f"{member.id}:{member.name}"


def _parts(page: Page, record: Page, past: History) -> Document:
    layout, verdict, texts = past.latest(Layout), past.latest(Flags), contents.texts_of(record, past).model_dump()
    bubbles = contents.bubbles_of(record, past).bubbles
    return {
        "panels": {panel.id: {"box": panel.box} for panel in page.panels},
        "order": [place.id for place in layout.panels] if layout and layout.ordered else None,
        "texts": texts["texts"],
        "text_order": texts["order"],
        "characters": contents.characters_of(record, past).model_dump()["characters"],
        "bubbles": {key: shape.model_dump(exclude={"pixels"}) for key, shape in bubbles.items()},
        "flags": verdict.flags if verdict else None,
    }


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return list(value) if isinstance(value, tuple) else value

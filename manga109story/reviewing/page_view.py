"""A page as the browser gets it."""

from typing import Any

from manga109story.annotate.assign import home
from manga109story.reviewing import document, marks
from manga109story.reviewing.book_view import BookView, InSet, OpenPage
from manga109story.reviewing.document import STORY
from manga109story.workspace import contents

PageView = dict[str, Any]
"""Described as `View` in static/types.js."""


def of(book: BookView, opened: OpenPage) -> PageView:
    page = opened.page
    return {
        **page.model_dump(include={"id", "book", "image", "bubble_mask", "width", "height", "direction"}),
        "label": opened.label,
        "document": document.of(book, opened),
        "built": document.as_built(opened),
        "panels": _panels(opened),
        "columns": {each.name: _column(each) for each in opened.sets},
        "marks": [mark._asdict() for mark in marks.of(book, opened)],
        "cast": [{"key": document.key_of(each), "id": each.id, "name": each.name} for each in book.cast],
    }


def _panels(opened: OpenPage) -> list[dict[str, Any]]:
    """In reading order, each with the keys of what it holds."""
    panels, figures = opened.page.panels, contents.characters_of(opened.record, opened.past).characters
    homes = {key: home(each.box or each.face or (0, 0, 0, 0), panels) for key, each in figures.items()}
    return [
        {
            "id": panel.id,
            "polygon": panel.polygon,
            "texts": [text.id for text in panel.texts or []],
            "characters": [key for key, place in homes.items() if place == number],
        }
        for number, panel in enumerate(panels)
    ]


def _column(each: InSet) -> dict[str, Any]:
    caption = each.caption
    return {
        "captioner": caption and caption.captioner,
        "written": {**caption.panels, STORY: caption.story} if caption else {},
        "flags": (caption.flags if caption else None) or [],
        "covered": each.row is not None,
        "matches": {panel.id: panel.match for panel in each.row.panels} if each.row else {},
    }

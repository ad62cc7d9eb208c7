"""A page's texts, characters and bubbles as changes that a person can edit, and a page with those changes made."""

from collections.abc import Iterable
from itertools import count
from typing import TypeVar

from manga109story.annotate.assign import assign
from manga109story.schema import Character, Page, Text
from manga109story.storage import files
from manga109story.workspace.changes import Bubbles, Characters, Figure, Line, Shape, Texts
from manga109story.workspace.history import History

Item = TypeVar("Item")


def texts_of(record: Page, past: History) -> Texts:
    """As corrected, or else as built. So are the next two."""
    built = _by_key((text.id, Line(box=text.box, text=text.text, speakers=text.speakers)) for text in record.texts)
    if not (change := past.latest(Texts)):
        return Texts(texts=built)
    texts = {
        key: line.model_copy(update={"speakers": built[key].speakers})
        if line.speakers is None and key in built
        else line
        for key, line in change.texts.items()
    }
    return Texts(texts=texts, order=change.order)


def characters_of(record: Page, past: History) -> Characters:
    figures = (Figure(id=each.id, name=each.name, box=each.box, face=each.face) for each in record.contents()[1] or [])
    return past.latest(Characters) or Characters(characters=_by_key((_key(each), each) for each in figures))


def bubbles_of(record: Page, past: History) -> Bubbles:
    shapes = (Shape(box=bubble.box, form="detected") for bubble in record.bubbles)
    return past.latest(Bubbles) or Bubbles(bubbles=_by_key((_key(each), each) for each in shapes))


def _key(item: Figure | Shape) -> str:
    return files.digest(item.model_dump())[:8]


def _by_key(pairs: Iterable[tuple[str, Item]]) -> dict[str, Item]:
    """A source may repeat an id or a box, so a repeated key gets a number."""
    found: dict[str, Item] = {}
    for key, item in pairs:
        numbered = (f"{key}-{number}" if number > 1 else key for number in count(1))
        found[next(each for each in numbered if each and each not in found)] = item
    return found


def corrected(page: Page, record: Page, past: History) -> Page:
    """A page with its texts and characters as corrected, each in the panel that holds it."""
    if not page.panels or not (past.latest(Texts) or past.latest(Characters)):
        return page
    (texts, characters), lines, parts = page.contents(), texts_of(record, past), []
    if past.latest(Texts):
        texts = [Text(id=key, **line.model_dump()) for key, line in lines.texts.items()]
        parts += _changed_parts(texts_of(record, History([], [])), lines)
    if figures := past.latest(Characters):
        characters = [Character(**each.model_dump()) for each in figures.characters.values()]
        parts += ["characters"] if figures != characters_of(record, History([], [])) else []
    panels = assign(page.panels, texts, characters, page.direction)
    if lines.order:
        places = {key: place for place, key in enumerate(lines.order)}
        panels = [
            each.model_copy(update={"texts": sorted(each.texts or [], key=lambda one: places.get(one.id, len(places)))})
            for each in panels
        ]
    origins = page.origins.model_copy(update=dict.fromkeys(parts, "corrected"))
    return page.model_copy(update={"panels": panels, "origins": origins})


def _changed_parts(built: Texts, now: Texts) -> list[str]:
    """Which of the origins `texts` and `speakers` a person has changed."""

    def lettering(change: Texts) -> object:
        return change.order, {key: (line.box, line.text) for key, line in change.texts.items()}

    speakers = {key: line.speakers for key, line in built.texts.items()}
    changed = {
        "texts": lettering(built) != lettering(now),
        "speakers": any(line.speakers != speakers.get(key) for key, line in now.texts.items()),
    }
    return [part for part, is_changed in changed.items() if is_changed]

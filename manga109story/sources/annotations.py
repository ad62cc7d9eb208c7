"""One book's Manga109 annotations, as typed records."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from manga109story.errors import Damaged
from manga109story.geometry import Box, area, share_inside
from manga109story.schema import MAX_FRAMES, Character, Panel, Text
from manga109story.sources.markup import Broken, Element, attribute, label, read_markup
from manga109story.sources.scan import MAX_MARKS
from manga109story.sources.tree import File

FACE_IN_BODY = 0.5  # Hair and chins stick out of a body's box, but never by half.


class Figure(NamedTuple):
    """A body or a face."""

    id: str
    box: Box
    character: str
    name: str


class Spread(NamedTuple):
    frames: list[Panel]
    texts: list[Text]
    bodies: list[Figure]
    faces: list[Figure]


@dataclass(frozen=True)
class Annotations:
    spreads: dict[int, Spread]
    broken: list[Broken]
    has_cast: bool
    fault: str | None


def read_annotations(file: File) -> Annotations:
    markup = read_markup(file)
    names = {each.get("id", "").strip(): each.get("name", "").strip() for each in markup.cast}
    spreads, broken = {}, list(markup.broken)
    for index, page in markup.pages.items():
        try:
            spreads[index] = _spread(page, names)
        except Damaged as cause:
            broken.append(Broken.of(index, cause, page))
    return Annotations(spreads, broken, bool(names), markup.fault)


def appearances(spread: Spread) -> list[Character]:
    """Pair each face with the smallest unpaired body of its character that contains it."""
    fits = sorted(
        (-round(share, 1), area(body.box), face, body)
        for face in spread.faces
        for body in spread.bodies
        if face.character == body.character and (share := share_inside(face.box, body.box)) >= FACE_IN_BODY
    )
    face_of: dict[Figure, Box] = {}
    alone = set(spread.faces)
    for _, _, face, body in fits:
        if face in alone and body not in face_of:
            face_of[body] = face.box
            alone.remove(face)
    return [
        *(Character(id=body.character, name=body.name, box=body.box, face=face_of.get(body)) for body in spread.bodies),
        *(Character(id=face.character, name=face.name, face=face.box) for face in sorted(alone)),
    ]


def _spread(page: Element, names: dict[str, str]) -> Spread:
    if len(page) > MAX_MARKS or len(page.findall("frame")) > MAX_FRAMES:
        raise Damaged(f"it is past the limit of {MAX_FRAMES} frames or {MAX_MARKS} elements")
    spread = Spread(
        frames=[Panel(id=attribute(each, "id"), box=_box(each)) for each in page.iterchildren("frame")],
        texts=[Text(id=attribute(each, "id"), box=_box(each), text=_words(each)) for each in page.iterchildren("text")],
        bodies=[_figure(each, names) for each in page.iterchildren("body")],
        faces=[_figure(each, names) for each in page.iterchildren("face")],
    )
    for kind in (spread.frames, spread.texts, spread.bodies):
        for repeated, count in Counter(each.id for each in kind).most_common(1):
            if count > 1:
                raise Damaged(f"{count} elements have the id {repeated}")
    return spread


def _box(element: Element) -> Box:
    xmin, ymin, xmax, ymax = (_pixels(element, edge) for edge in ("xmin", "ymin", "xmax", "ymax"))
    if xmax <= xmin or ymax <= ymin:
        raise Damaged(f"{label(element)} has an empty box, from ({xmin}, {ymin}) to ({xmax}, {ymax})")
    return xmin, ymin, xmax, ymax


def _pixels(element: Element, edge: str) -> int:
    value = attribute(element, edge)
    try:
        return round(float(value))
    except (ValueError, OverflowError):
        raise Damaged(f"{label(element)} has {edge}={value[:20]!r}, which is not a number") from None


def _words(element: Element) -> str:
    """The element's own text. What is inside a tag that a user added, such as a translation, is not dialogue."""
    return (element.text or "") + "".join(child.tail or "" for child in element)


def _figure(element: Element, names: dict[str, str]) -> Figure:
    character = attribute(element, "character")
    if not names.get(character):
        raise Damaged(f"{label(element)} shows character {character}, who has no name under <characters>")
    return Figure(attribute(element, "id"), _box(element), character, names[character])

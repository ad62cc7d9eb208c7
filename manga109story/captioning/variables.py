"""What a prompt template knows of a page: its XML, its cast and the page before it."""

import re
from collections.abc import Mapping
from string import ascii_uppercase
from types import MappingProxyType
from typing import Any, NamedTuple

from lxml import etree

from manga109story import geometry
from manga109story.captioning.settings import Settings
from manga109story.geometry import Box
from manga109story.schema import Character, Page, Panel, Text, is_named
from manga109story.workspace.describe import one_line

NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
UNNAMED = "someone unnamed"
LETTERS = ascii_uppercase.replace("I", "").replace("O", "")  # Those two could be read as numbers.
CAST_NOTE = (
    "These are the named characters on the page. A letter in a blue circle on a figure is that character's `mark`. "
    "The letters are not part of the art, so never mention them. "
    "A `look` is how the character usually appears: where the picture differs, follow the picture."
)
PREVIOUS_NOTE = "This is from the previous page, only to help you follow the story. Do not describe it."


class Surroundings(NamedTuple):
    """What a request takes from beyond its page."""

    names: Mapping[str, str] = MappingProxyType({})
    """The book's English names, by the source's."""
    previous: Page | None = None
    """The page before, unless there is none or it is excluded."""
    story: str = ""
    """Its story in the set of `--context`."""
    doubtful: bool = False
    """Whether the page is asked again because `check` doubts its captions."""


NOTHING = Surroundings()


def lines(page: Page) -> list[Text]:
    """The texts that a request shows."""
    return [text for text in page.texts if _plain(text.text)]


def letters(page: Page) -> dict[str, str]:
    """The letter that marks each named character's figures, by the character's id."""
    return dict(zip(_named(page), LETTERS, strict=False))


def variables(
    page: Page, settings: Settings, around: Surroundings = NOTHING, scale: float = 1.0, only: Panel | None = None
) -> dict[str, Any]:
    """The values for a page, or for one panel. Boxes are scaled to the image that is sent."""
    names = _names(page, settings, around)
    marks = letters(page) if settings.marks_figures else {}
    panels = [
        _panel(panel, number, names, marks, scale, settings)
        for number, panel in enumerate(page.panels, 1)
        if only in (None, panel)
    ]
    cast = [
        {
            "name": _called(each, settings),
            "original": _plain(each.name),
            "english": each.english,
            "look": _plain(each.look or ""),
            "mark": marks.get(each.id, ""),
        }
        for each in _named(page).values()
    ]
    previous = {"texts": [], "story": _plain(around.story)} | (
        {"texts": _texts(lines(around.previous), _names(around.previous, settings, around))} if around.previous else {}
    )
    return {
        "xml": _xml(page, panels, scale, settings),
        "panels": panels,
        "count": len(panels),
        "book": page.book,
        "page_id": page.id,
        "cast": cast,
        "cast_note": _cast_note(cast),
        "previous": previous,
        "previous_note": _previous_note(previous),
    }


def _plain(text: str) -> str:
    return one_line(NOT_IN_XML.sub("", text))


def _named(page: Page) -> dict[str, Character]:
    return {each.id: each for panel in page.panels for each in panel.characters or [] if is_named(each.name)}


def _names(page: Page, settings: Settings, around: Surroundings) -> Mapping[str, str]:
    """What speakers are called, where that is not the source's name."""
    if not settings.uses_english_names:
        return {}
    return {**around.names, **{each.name: each.english for each in _named(page).values() if each.english}}


def _called(figure: Character, settings: Settings) -> str:
    return (settings.uses_english_names and figure.english) or _person(figure.name, {})


def _person(name: str, names: Mapping[str, str]) -> str:
    return names.get(name) or (NOT_IN_XML.sub("", name) if is_named(name) else UNNAMED)


def _texts(texts: list[Text], names: Mapping[str, str]) -> list[dict[str, Any]]:
    return [
        {"text": line, "speakers": list(dict.fromkeys(_person(name, names) for name in text.speakers or []))}
        for text in texts
        if (line := _plain(text.text))
    ]


def _panel(
    panel: Panel, number: int, names: Mapping[str, str], marks: Mapping[str, str], scale: float, settings: Settings
) -> dict[str, Any]:
    def scaled(box: Box | None) -> Box | None:
        return box and geometry.scale(box, scale)

    # Of a character who is drawn several times in a panel, the largest figure stands for all.
    largest = sorted(panel.characters or [], key=lambda each: geometry.area(each.bounds))
    by_name = {_called(each, settings): each for each in (*(panel.characters or []), *largest)}
    figures = [
        {
            "name": name,
            "original": _plain(each.name),
            "look": _plain(each.look or ""),
            "mark": marks.get(each.id, ""),
            "box": scaled(each.box),
            "face": scaled(each.face),
            "side": _side(each, panel),
        }
        for name, each in by_name.items()
        if name != UNNAMED
    ]
    own = {each.name: name for name, each in by_name.items()}  # Two characters may have one name in the source.
    return {
        "number": number,
        "box": scaled(panel.box),
        "characters": list(by_name),
        "figures": figures,
        "texts": _texts(panel.texts or [], {**names, **own}),
    }


def _side(figure: Character, panel: Panel) -> str:
    """Empty for a figure in the middle."""
    if not (box := figure.face or figure.box):
        return ""
    share = (geometry.centre(box)[0] - panel.box[0]) / max(panel.box[2] - panel.box[0], 1)
    return "left" if share < 0.4 else "right" if share > 0.6 else ""


def _xml(page: Page, panels: list[dict[str, Any]], scale: float, settings: Settings) -> str:
    """The paper's panel > character > text (section 3). `order` keeps the turns of a talk, which nesting loses."""
    root = etree.Element("page", width=str(round(page.width * scale)), height=str(round(page.height * scale)))
    root.set("direction", "right-to-left" if page.direction == "rtl" else "left-to-right")
    earlier_lines = 0
    for panel in panels:
        frame = etree.SubElement(root, "panel", number=str(panel["number"]), box=_numbers(panel["box"]))
        figures = {each["name"]: _whereabouts(each) for each in panel["figures"]} if settings.knows_cast else {}
        people: dict[str, etree._Element] = {}
        for order, line in enumerate(panel["texts"], 1):
            for name in line["speakers"]:
                if name not in people:
                    details = figures.get(name, {}) if name in panel["characters"] else {"shown": "no"}
                    people[name] = etree.SubElement(frame, "character", {"name": name, **details})
            number = {"number": str(earlier_lines + order)} if settings.translate else {}
            for parent in [people[name] for name in line["speakers"]] or [frame]:
                etree.SubElement(parent, "text", {"order": str(order), **number}).text = line["text"]
        for name in panel["characters"]:
            if name not in people:
                etree.SubElement(frame, "character", {"name": name, **figures.get(name, {})})
        earlier_lines += len(panel["texts"])
    return _written(root)


def _whereabouts(figure: dict[str, Any]) -> dict[str, str]:
    boxes = {part: _numbers(figure[part]) for part in ("box", "face") if figure[part]}
    return ({"mark": figure["mark"]} if figure["mark"] else {}) | boxes


def _cast_note(cast: list[dict[str, Any]]) -> str:
    root = etree.Element("cast")
    for each in cast:
        details = {"name": each["name"], "mark": each["mark"], "look": each["look"]}
        details["original_name"] = each["original"] if each["original"] != each["name"] else ""
        etree.SubElement(root, "person", {key: value for key, value in details.items() if value})
    return f"{CAST_NOTE}\n\n{_written(root)}" if cast else ""


def _previous_note(previous: dict[str, Any]) -> str:
    root = etree.Element("previous")
    if previous["story"]:
        etree.SubElement(root, "summary").text = previous["story"]
    for line in previous["texts"]:
        speaker = {"speaker": ", ".join(line["speakers"])} if line["speakers"] else {}
        etree.SubElement(root, "line", speaker).text = line["text"]
    return f"{PREVIOUS_NOTE}\n\n{_written(root)}" if len(root) else ""


def _numbers(box: Box) -> str:
    return " ".join(map(str, box))


def _written(root: etree._Element) -> str:
    return etree.tostring(root, encoding="unicode", pretty_print=True).strip()

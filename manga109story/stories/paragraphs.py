"""The shape that a user typed a story in: paragraphs, wrapped lines, and lists with an item for each panel."""

import re
from typing import NamedTuple

from manga109story.stories.speech import SPEAKER

PANEL_LABEL = r"(?i:panel) ?#?\d+(?: ?[:.)：–—-] ?|$)|(?:\d+ ?コマ目?|コマ ?\d+)(?:[:：．。、] ?| |$)"
PAGE_LABEL = re.compile(r"(?i:page) ?\d+[:.]?|\d+ ?ページ目?")
NUMBER = r"\(?(?P<number>\d{1,3})(?:[.):] (?!\d+\.)|\.(?=[A-Z])|[.)]$)|（?\d{1,3}[.．）](?=[^ -~\d])|[①-⑳] ?"
MARKER = re.compile(rf"(?:[-*+] )?(?P<panel>{PANEL_LABEL})|{NUMBER}|[-*+•] |[•・●](?![•・●])")
MARKER_IN_LINE = re.compile(rf"(?:(?<=[.!?\"”] )|(?<=[。！？」]))(?:{PANEL_LABEL}|{NUMBER})")
MARKDOWN = re.compile(r"\*\*|^#+ |^[-=*_]{3,}$")
FINISHED = tuple('.!?:…"”。！？」』')


class Block(NamedTuple):
    text: str
    """Without its marker. A line break is left only around a speaker's line."""
    is_item: bool
    """It is an item of a list, which the user meant as one panel."""


def tidy(line: str) -> str:
    return MARKDOWN.sub("", " ".join(line.split())).strip()


def without_marker(line: str) -> str:
    """A line without its number, bullet or "Panel 1:"."""
    marker = MARKER.match(line)
    return "" if PAGE_LABEL.fullmatch(line) else line[marker.end() if marker else 0 :]


def blocks(story: str) -> list[Block]:
    """The paragraphs and list items. A blank line ends either, but "Panel 1" holds all up to the next panel."""
    found: list[tuple[list[str], bool]] = [([], False)]
    in_panel = False
    for line in (part for whole in story.splitlines() for part in _items(tidy(whole))):
        lines, in_item = found[-1]
        marker = MARKER.match(line)
        # A wrapped sentence may bring a number to the start of a line, as in "She counts to\n10. Then she runs."
        is_wrapped = marker and marker["number"] not in (None, "1") and lines and not in_item
        if is_wrapped and not lines[-1].endswith(FINISHED):
            lines.append(line)
        elif marker and in_panel and not marker["panel"]:
            lines.append(without_marker(line))
        elif marker:
            found.append(([without_marker(line)], True))
            in_panel = bool(marker["panel"])
        elif without_marker(line):
            lines.append(line)
        elif not in_panel:
            found.append(([], False))
    return [Block(_joined(lines), is_item) for lines, is_item in found if any(lines)]


def _items(line: str) -> list[str]:
    """A list that was typed on one line, as "1. Ruby runs. 2. Ben waits.", with each item on its own."""
    starts = [0, *(each.start() for each in MARKER_IN_LINE.finditer(line) if MARKER.match(line))]
    return [line[start:stop].strip() for start, stop in zip(starts, [*starts[1:], len(line)], strict=True)]


def _joined(lines: list[str]) -> str:
    """Wrapped lines as one. A speaker's line stays apart, with the lines that go on from it."""
    parts, in_speech = [""], False
    for line in filter(None, lines):
        is_continued = line[0].islower() or parts[-1].endswith((":", "："))
        is_new = bool(SPEAKER.match(line)) or (in_speech and not is_continued)
        in_speech = bool(SPEAKER.search(line)) or (in_speech and not is_new)
        parts += ["\n" if is_new else " ", line]
    return "".join(parts).lstrip()

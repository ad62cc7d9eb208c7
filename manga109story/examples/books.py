"""The `example` command: drawn spreads and their annotations, in Manga109's layout."""

import io
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from random import Random

from lxml import etree

from manga109story.cli.progress import progress
from manga109story.errors import Manga109StoryError, UsageError
from manga109story.examples.art import USUAL, DrawnPanel, Style, draw_spread
from manga109story.examples.cast import CAST, CastMember
from manga109story.examples.layouts import HEIGHT, WIDTH
from manga109story.examples.new_casts import new_cast
from manga109story.geometry import Box
from manga109story.schema import Record
from manga109story.storage import files
from manga109story.workspace.folder import load

TITLES = ("CloudPicnic", "LostHat", "TeaOnTheHill", "CakeThief", "MapToNowhere", "RainyParade")
ACROSS_GUTTER_EVERY = 20  # About as often as in Manga109. The second spread is the first such, so small runs have one.
JPEG_QUALITY = 90
MOST_LIGHT, EMPTY_SHARE = 68, 0.05  # In books with their own casts. The lightest sky is nearly white.
FILE_LIST = ".example.json"
SYSTEM_FILES = (".DS_Store", "Thumbs.db", "desktop.ini")
FIRST_LINK_ID = 0x20000001  # As in Manga109Dialog.


class WrittenFiles(Record):
    """The files that `example` wrote, which are the only ones that it may replace."""

    files: list[str]


@dataclass(frozen=True)
class Example:
    folder: Path
    titles: list[str]
    spreads: int

    def __str__(self) -> str:
        return (
            f"Drew {len(self.titles)} example book(s) of {self.spreads} spread(s) in {self.folder}.\n"
            f'Next: manga109story build "{self.folder}"'
        )


def example(folder: Path | str, /, books: int = 3, spreads: int = 8, seed: int = 0, own_casts: bool = False) -> Example:
    """Draw example books in Manga109's layout, with their Manga109Dialog files.

    Args:
        folder: A new or empty folder, or one that holds only earlier example books, which are replaced.
        books: How many books to draw.
        spreads: How many two-page spreads each book has.
        seed: The same seed gives the same files.
        own_casts: Give each book characters that no other has, so that a model must learn them from pictures.
    """
    if books < 1 or spreads < 1:
        raise UsageError("--books and --spreads must be at least 1.")
    folder = files.named(folder)
    casts = [new_cast(Random(f"{seed}/{number}")) if own_casts else CAST for number in range(books)]
    titles = [_title(number, cast) for number, cast in enumerate(casts)]
    _clear(folder)
    names = ["books.txt", *(name for title in titles for name in _file_names(title, spreads))]
    files.write(folder / FILE_LIST, json.dumps({"files": names}))
    with progress("Drawing", books * spreads) as advance:
        for number, (title, cast) in enumerate(zip(titles, casts, strict=True)):
            contents = _book(title, cast, number, spreads, seed)
            for name, content in zip(_file_names(title, spreads), contents, strict=True):
                files.write(folder / name, content)
                advance(name.endswith(".jpg"))
    files.write(folder / "books.txt", "".join(f"{title}\n" for title in sorted(titles)))
    return Example(folder, sorted(titles), spreads)


def _title(number: int, cast: Sequence[CastMember]) -> str:
    if cast is not CAST:
        return f"{cast[0].name}And{cast[1].name}{number + 1}"
    volume, index = divmod(number, len(TITLES))
    return f"{TITLES[index]}_vol{volume + 1:02}" if volume else TITLES[index]


def _file_names(title: str, spreads: int) -> list[str]:
    images = [f"images/{title}/{index:03}.jpg" for index in range(spreads)]
    return [*images, f"annotations/{title}.xml", f"annotations_Manga109Dialog/{title}.xml"]


def _clear(folder: Path) -> None:
    """Remove earlier example books, or refuse before touching anything."""
    if folder.exists() and not folder.is_dir():
        raise Manga109StoryError(f"{folder} is a file. Name a new or empty folder.")
    file_list = folder / FILE_LIST
    ours = {folder / name for name in load(file_list, WrittenFiles).files} if file_list.exists() else set()
    our_folders = {parent for path in ours for parent in path.parents}
    found = []
    for path in folder.rglob("*"):
        if path in ours or (ours and path.suffix == files.PARTIAL):
            found.append(path)
        elif path != file_list and path.name not in SYSTEM_FILES and (path not in our_folders or path.is_symlink()):
            raise Manga109StoryError(
                f"{folder} holds {path.relative_to(folder)}, which `example` did not write. Name a new or empty folder."
            )
    for path in found:
        path.unlink()
    for book in folder.glob("images/*/"):
        for system_file in book.iterdir():
            system_file.unlink()
        book.rmdir()


def _book(title: str, cast: Sequence[CastMember], number: int, spreads: int, seed: int) -> Iterator[bytes]:
    """The content of each of `_file_names`."""
    pages = []
    for index in range(spreads):
        across_gutter = (number * spreads + index) % ACROSS_GUTTER_EVERY == 1
        name = f"{seed}/{title}/{index}"
        spread = draw_spread(name, across_gutter=across_gutter, style=_style(cast, Random(f"{name}/light")))
        pages.append(spread.panels)
        jpeg = io.BytesIO()
        spread.image.save(jpeg, "JPEG", quality=JPEG_QUALITY)
        yield jpeg.getvalue()
    for root in _annotations(title, cast, pages, Random(f"{seed}/{title}")):
        yield etree.tostring(root, encoding="utf-8", xml_declaration=True, pretty_print=True)


def _style(cast: Sequence[CastMember], rng: Random) -> Style:
    """Books with their own casts are for training. Their light varies, so that a model does not copy a background."""
    return USUAL if cast is CAST else Style(cast, rng.randint(0, MOST_LIGHT), slant_share=0, empty_share=EMPTY_SHARE)


def _annotations(
    title: str, members: Sequence[CastMember], spreads: list[list[DrawnPanel]], rng: Random
) -> tuple[etree._Element, etree._Element]:
    """A book's Manga109 and Manga109Dialog documents."""
    book, dialog = etree.Element("book", title=title), etree.Element("book", title=title)
    ids, link_ids = (f"{number:08x}" for number in count(1)), (f"{number:08x}" for number in count(FIRST_LINK_ID))
    cast = {member.name: next(ids) for member in members}
    characters = etree.SubElement(book, "characters")
    for name, character_id in cast.items():
        etree.SubElement(characters, "character", id=character_id, name=name)
    lists = etree.SubElement(book, "pages"), etree.SubElement(dialog, "pages")
    for index, panels in enumerate(spreads):
        size = {"index": str(index), "width": str(WIDTH), "height": str(HEIGHT)}
        page, links = (etree.SubElement(parent, "page", size) for parent in lists)
        elements, speech = _elements(panels, cast)
        rng.shuffle(elements)  # As in Manga109, neither the elements' order nor their ids tell the reading order.
        for element in elements:
            element.set("id", next(ids))
        page.extend(elements)
        for text, body in sorted((text.attrib["id"], body.attrib["id"]) for text, body in speech):
            etree.SubElement(links, "speaker_to_text", id=next(link_ids), text_id=text, speaker_id=body)
    return book, dialog


def _elements(
    panels: list[DrawnPanel], cast: dict[str, str]
) -> tuple[list[etree._Element], list[tuple[etree._Element, etree._Element]]]:
    """A spread's elements, and each spoken text with its speaker's body."""
    elements, speech = [], []
    for panel in panels:
        bodies = {who: _element("body", who.body, character=cast[who.name]) for who in panel.characters}
        faces = [_element("face", who.face, character=cast[who.name]) for who in panel.characters]
        elements += [_element("frame", panel.box), *bodies.values(), *faces]
        for text in panel.texts:
            elements.append(element := _element("text", text.box))
            element.text = text.text
            if text.speaker:
                speech.append((element, bodies[text.speaker]))
    return elements, speech


def _element(tag: str, box: Box, **more: str) -> etree._Element:
    edges = dict(zip(("xmin", "ymin", "xmax", "ymax"), map(str, box), strict=True))
    return etree.Element(tag, {"id": "", **edges, **more})

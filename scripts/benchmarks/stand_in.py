"""Make a zip of Manga109's size and shape from a few real spreads, for benchmarks.

python -m scripts.benchmarks.stand_in RELEASE OUT.zip [--dialog DIR]
"""

import io
import itertools
import random
import zipfile
from collections.abc import Iterator
from pathlib import Path

import tyro
from lxml import etree
from PIL import Image

from manga109story.cli.progress import progress
from manga109story.geometry import Box
from manga109story.sources.annotations import Spread, read_annotations
from manga109story.sources.dialog import Links, read_dialog
from manga109story.sources.tree import on_disk

BOOKS, SPREADS = 109, 10_602
TEXTS, BODIES, FACES, CAST = 14, 15, 11, 27  # Manga109's means: the first three for a spread, the cast for a book
TOP = "Manga109_released_0000_00_00"
SURNAMES = ("佐藤", "鈴木", "高橋", "田中", "伊藤", "渡辺", "山本", "中村", "小林", "加藤", "吉田", "山田")
GIVEN_NAMES = ("太郎", "花子", "健一", "さくら", "翔", "美咲", "ユウキ", "陽子", "大輔", "あかね", "誠", "エリカ")
NAMES = [surname + given for surname in SURNAMES for given in GIVEN_NAMES]
LUMA_TABLE = b"\xff\xdb\x00\x43\x00"  # Starts a JPEG's 64 quantisation steps for brightness.
FINE_STEPS = 20  # From this one on, one more changes the detail by about a tenth.


def seeds(release: Path, shrink: int) -> Iterator[tuple[bytes, Spread]]:
    for xml in sorted(release.glob("annotations/*.xml")):
        for index, spread in read_annotations(on_disk(xml)).spreads.items():
            if spread.frames and spread.texts:
                image, jpeg = Image.open(release / "images" / xml.stem / f"{index:03}.jpg"), io.BytesIO()
                image.convert("RGB").reduce(shrink).save(jpeg, "JPEG", quality=90)
                yield jpeg.getvalue(), spread


def plans(dialog: Path | None, books: int) -> Iterator[tuple[str, Path | None, dict[int, Links]]]:
    """Each book's title, its Dialog file and its links. Past the 109th, the books repeat under new titles."""
    files = sorted(dialog.glob("*.xml")) if dialog else []
    for number in range(books):
        lap, place = divmod(number, BOOKS)
        if files:
            yield files[place].stem + (f"_{lap}" if lap else ""), files[place], read_dialog(on_disk(files[place])).pages
        else:
            yield f"Book{number:04}", None, {index: [] for index in range(len(range(place, SPREADS, BOOKS)))}


def annotate(page: etree._Element, seed: Spread, links: Links, shrink: int, chance: random.Random) -> None:
    """The seed's frames and texts, under the ids that the links need, with made-up bodies and faces."""
    fresh = (f"f{int(page.get('index', 0)):03x}{number:04x}" for number in itertools.count())

    def ids(linked: list[str], usual: int) -> list[str]:
        unique = list(dict.fromkeys(linked))
        return unique + [next(fresh) for _ in range(usual - len(unique))]

    def add(tag: str, id: str, box: Box, **more: str) -> etree._Element:
        edges = {name: str(edge // shrink) for name, edge in zip(("xmin", "ymin", "xmax", "ymax"), box, strict=True)}
        return etree.SubElement(page, tag, id=id, **edges, **more)

    for frame in seed.frames:
        add("frame", next(fresh), frame.box)
    for id, text in zip(ids([text for text, _ in links], min(TEXTS, len(seed.texts))), itertools.cycle(seed.texts)):
        add("text", id, text.box).text = text.text
    for number, id in enumerate(ids([body for _, body in links], BODIES)):
        xmin, ymin, xmax, ymax = chance.choice(seed.frames).box
        left, top = chance.randint(xmin, (xmin + xmax) // 2), chance.randint(ymin, (ymin + ymax) // 2)
        character = f"c{chance.randrange(CAST):07x}"
        add("body", id, (left, top, left + (xmax - xmin) // 2, ymax), character=character)
        if number < FACES:
            add("face", next(fresh), (left, top, left + (xmax - xmin) // 3, (top + ymax) // 2), character=character)


def variant(jpeg: bytes, number: int) -> bytes:
    """The same picture with other pixels all over, since a build takes equal pixels for the same page.

    Each bit of the number raises one quantisation step, so nothing is encoded again.
    """
    changed, first = bytearray(jpeg), jpeg.index(LUMA_TABLE) + len(LUMA_TABLE) + FINE_STEPS
    for bit in range(number.bit_length()):
        changed[first + bit] += number >> bit & 1
    return bytes(changed)


def main(release: Path, out: Path, /, dialog: Path | None = None, books: int = BOOKS, shrink: int = 1) -> None:
    """Write the stand-in.

    Args:
        release: A folder in Manga109's layout, whose spreads are repeated.
        out: The zip to write.
        dialog: Manga109Dialog's folder. The stand-in then has its titles, its spreads and the ids that it links.
        books: How many books.
        shrink: Divide each image's sides by this, where the disk cannot hold the real weight.
    """
    chance, spreads_at_hand = random.Random(0), list(seeds(release, shrink))
    pool = ((variant(jpeg, lap), seed) for lap in itertools.count() for jpeg, seed in spreads_at_hand)
    with zipfile.ZipFile(out, "w") as archive, progress("Books", books) as advance:
        for title, links_file, spreads in plans(dialog, books):
            book = etree.Element("book", title=title)
            cast, pages = etree.SubElement(book, "characters"), etree.SubElement(book, "pages")
            for number, name in enumerate(chance.sample(NAMES, CAST)):
                etree.SubElement(cast, "character", id=f"c{number:07x}", name=name)
            for (index, links), (jpeg, seed) in zip(spreads.items(), pool, strict=False):
                annotate(etree.SubElement(pages, "page", index=str(index)), seed, links, shrink, chance)
                archive.writestr(f"{TOP}/images/{title}/{index:03}.jpg", jpeg)
            archive.writestr(
                f"{TOP}/annotations/{title}.xml", etree.tostring(book, encoding="utf-8"), zipfile.ZIP_DEFLATED
            )
            if links_file:
                archive.write(links_file, f"{TOP}/annotations_Manga109Dialog/{title}.xml", zipfile.ZIP_DEFLATED)
            advance(1)


if __name__ == "__main__":
    tyro.cli(main)

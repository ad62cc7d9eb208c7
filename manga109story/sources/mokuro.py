"""Dialogue from the OCR files that mokuro writes, one for each folder or archive of pages."""

import json
import re
import unicodedata
from contextlib import suppress
from functools import partial
from pathlib import Path

from pydantic import BaseModel, Field, FiniteFloat, PositiveInt, ValidationError

from manga109story.errors import Damaged, first_fault
from manga109story.schema import Listed, Text
from manga109story.sources.scan import MAX_MARKS, Marks
from manga109story.sources.tree import CONTAINERS, MAX_DEPTH, File, Tree, list_folder, on_disk, split_suffix
from manga109story.storage.files import MEGABYTE, decode

SUFFIX = ".mokuro"
MAX_OCR = 16 * MEGABYTE  # A volume is about 1 MB.
BY_PAGE = re.compile(r"(?P<place>(.*/)?)_ocr/(?P<volume>[^/]+)/(?P<page>.+\.json)")  # All that it wrote before 0.2.


class _Block(BaseModel):
    box: tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]
    lines: Listed[str]


class _Result(BaseModel):
    img_width: PositiveInt
    img_height: PositiveInt
    blocks: Listed[_Block] = Field(max_length=MAX_MARKS)


class _OcrPage(_Result):
    img_path: str


class _Ocr(BaseModel):
    pages: Listed[_OcrPage]


def beside(folder: Path, volume: str) -> File | None:
    """The OCR of a volume that lies in this folder."""
    whole, by_page = folder / f"{volume}{SUFFIX}", folder / "_ocr" / volume
    if whole.is_file():
        return on_disk(whole)
    if not by_page.is_dir():
        return None
    pages = {name: file for name, file in list_folder(by_page).items() if name.endswith(".json")}
    return _as_one_file(pages) if pages else None


def with_joined_pages(tree: Tree) -> Tree:
    """The tree with a mokuro file for each of its volumes that has only `_ocr/VOLUME/PAGE.json`."""
    by_volume: dict[str, Tree] = {}
    for name, file in tree.items():
        if "_ocr/" in name and (found := BY_PAGE.fullmatch(name)):
            by_volume.setdefault(found["place"] + found["volume"], {})[found["page"]] = file
    if not by_volume:
        return tree
    present = {split_suffix(name)[0] if name.lower().endswith(CONTAINERS) else name for name in tree}
    present |= {name[: slash.start()] for name in tree for slash in re.finditer("/", name)}
    return {volume + SUFFIX: _as_one_file(pages) for volume, pages in by_volume.items() if volume in present} | tree


def _as_one_file(pages: Tree) -> File:
    files = [pages[name] for name in sorted(pages)]
    stamp = tuple(number for file in files for number in file.stamp)
    return File(sum(file.size for file in files), stamp, partial(_joined, pages), files[0].path)


def _joined(pages: Tree, _size: int) -> bytes:
    joined = []
    for name, file in pages.items():
        with suppress(Damaged, ValidationError):  # The build says how many pages the OCR covers.
            joined.append(_Result.model_validate_json(decode(file.read(MAX_OCR))).model_dump() | {"img_path": name})
    return json.dumps({"pages": joined}).encode()


def read_ocr(file: File, images: set[str]) -> dict[str, Marks]:
    """The texts of each of these images that the file covers."""
    try:
        pages = _Ocr.model_validate_json(decode(file.read(MAX_OCR))).pages
    except ValidationError as error:
        raise Damaged(f"it is not a mokuro file ({first_fault(error)})") from None
    # Pages get converted, and zipped with or without their folder, after the OCR.
    named: dict[tuple[str, ...], list[str]] = {}
    for name in images:
        for ending in _endings(name):
            named.setdefault(ending, []).append(name)
    marks = {}
    for page in pages:
        path = unicodedata.normalize("NFC", page.img_path).replace("\\", "/")
        whole, *shorter = _endings(path)
        matches = (
            [name for name in named.get(whole, []) if _endings(name)[0] == whole]
            or named.get(whole)
            or [name for ending in shorter for name in named.get(ending, []) if _endings(name)[0] == ending]
        )
        if path in images or len(matches) == 1:
            marks[path if path in images else matches[0]] = _marks(page)
    if not marks:
        raise Damaged("it names none of the book's images")
    return marks


def _endings(path: str) -> list[tuple[str, ...]]:
    parts = tuple(split_suffix(path)[0].split("/")[-MAX_DEPTH - 1 :])  # No image lies deeper.
    return [parts[start:] for start in range(len(parts))]


def _marks(page: _OcrPage) -> Marks:
    texts = []
    for number, block in enumerate(page.blocks):
        xmin, ymin, xmax, ymax = map(round, block.box)
        texts.append(Text(id=f"{number:08x}", box=(xmin, ymin, xmax, ymax), text="\n".join(block.lines)))
    return Marks(texts=texts, size=(page.img_width, page.img_height))

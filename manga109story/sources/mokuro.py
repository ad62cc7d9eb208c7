"""Dialogue from the OCR files that mokuro writes, one for each folder or archive of pages."""

import unicodedata

from pydantic import BaseModel, Field, FiniteFloat, PositiveInt, ValidationError

from manga109story.errors import Damaged, first_fault
from manga109story.schema import Text
from manga109story.sources.scan import MAX_MARKS, Marks
from manga109story.sources.tree import File, split_suffix
from manga109story.storage.files import MEGABYTE, decode

SUFFIX = ".mokuro"
MAX_OCR = 16 * MEGABYTE  # A volume is about 1 MB.


class _Block(BaseModel):
    box: tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]
    lines: list[str] = Field(fail_fast=True)  # Or a long list of faults would fill the memory.


class _OcrPage(BaseModel):
    img_path: str
    img_width: PositiveInt
    img_height: PositiveInt
    blocks: list[_Block] = Field(max_length=MAX_MARKS, fail_fast=True)


class _Ocr(BaseModel):
    pages: list[_OcrPage] = Field(fail_fast=True)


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
    parts = tuple(split_suffix(path)[0].split("/"))
    return [parts[start:] for start in range(len(parts))]


def _marks(page: _OcrPage) -> Marks:
    texts = []
    for number, block in enumerate(page.blocks):
        xmin, ymin, xmax, ymax = map(round, block.box)
        texts.append(Text(id=f"{number:08x}", box=(xmin, ymin, xmax, ymax), text="\n".join(block.lines)))
    return Marks(texts=texts, size=(page.img_width, page.img_height))

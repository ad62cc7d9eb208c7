"""A tar's index: where each page lies, and enough of its row to plan training without reading it."""

import tarfile
from itertools import groupby
from typing import IO

import xxhash
from pydantic import BaseModel, TypeAdapter

from manga109story.geometry import Box
from manga109story.schema import Listed
from manga109story.shard_format import Span

INDEX = "__index__"  # The tar's last member. WebDataset skips names of this form.
START_OF_SCAN = b"\xff\xda"  # A JPEG's comments and tags come before this marker.


class CharacterOutline(BaseModel):
    id: str
    box: Box | None = None


class PanelOutline(BaseModel):
    box: Box
    caption: str | None = None
    characters: Listed[CharacterOutline] | None = None


class Outline(BaseModel):
    """Some fields of a `schema.Page`, and what tells its picture from others."""

    id: str
    book: str
    fingerprint: str
    width: int
    height: int
    panels: Listed[PanelOutline]
    picture: str = ""
    """A checksum of the JPEG's image data. Unlike the fingerprint, it outlasts new annotations, OCR or tags."""


class Entry(BaseModel):
    page: Outline
    span: Span
    """The page's members with their headers, which make a tar of one sample."""


ENTRIES = TypeAdapter(Listed[Entry])


def checksum(data: bytes | memoryview) -> str:
    return xxhash.xxh3_128_hexdigest(data)


def outline(row: bytes, jpeg: bytes) -> Outline:
    start = 2
    while start < len(jpeg) and not jpeg.startswith(START_OF_SCAN, start):
        start += 2 + int.from_bytes(jpeg[start + 2 : start + 4])  # Past a marker and its segment.
    data = memoryview(jpeg)[start:] or jpeg
    return Outline.model_validate_json(row).model_copy(update={"picture": checksum(data)})


def span_of(file: IO[bytes], start: int, size: int) -> Span:
    file.seek(start)
    return Span(start=start, size=size, checksum=checksum(file.read(size)))


def scan(file: IO[bytes]) -> list[Entry]:
    """Work out the index of a tar that has none."""
    file.seek(0)
    tar, entries = tarfile.TarFile(fileobj=file), []
    members = [member for member in tar if member.name != INDEX]
    for key, group in groupby(members, lambda member: member.name.partition(".")[0]):
        sample = {member.name: member for member in group}
        first, *_, last = sample.values()
        page = outline(content(file, sample[f"{key}.json"]), content(file, sample[f"{key}.jpg"]))
        end = last.offset_data + last.size + -last.size % tarfile.BLOCKSIZE
        entries.append(Entry(page=page, span=span_of(file, first.offset, end - first.offset)))
    return entries


def content(file: IO[bytes], member: tarfile.TarInfo) -> bytes:
    file.seek(member.offset_data)
    return file.read(member.size)


def find(file: IO[bytes]) -> Span | None:
    """Where a tar's own index lies, if it has one."""
    file.seek(0)
    member = next((member for member in tarfile.TarFile(fileobj=file) if member.name == INDEX), None)
    return span_of(file, member.offset_data, member.size) if member else None

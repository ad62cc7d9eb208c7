"""A tar's index: where each page lies, and enough of its row to plan training without reading it."""

import tarfile
from itertools import groupby
from typing import IO

import xxhash
from pydantic import BaseModel, TypeAdapter

from manga109story.geometry import Box
from manga109story.shard_format import Span

INDEX = "__index__"  # The tar's last member. WebDataset skips names of this form.


class PanelOutline(BaseModel):
    box: Box
    caption: str | None = None


class Outline(BaseModel):
    """Some fields of a `schema.Page`."""

    id: str
    book: str
    fingerprint: str
    width: int
    height: int
    panels: list[PanelOutline]


class Entry(BaseModel):
    page: Outline
    span: Span
    """The page's members with their headers, which make a tar of one sample."""


ENTRIES = TypeAdapter(list[Entry])


def checksum(content: bytes) -> str:
    return xxhash.xxh3_128_hexdigest(content)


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
        row, (first, *_, last) = sample[f"{key}.json"], sample.values()
        file.seek(row.offset_data)
        page = Outline.model_validate_json(file.read(row.size))
        end = last.offset_data + last.size + -last.size % tarfile.BLOCKSIZE
        entries.append(Entry(page=page, span=span_of(file, first.offset, end - first.offset)))
    return entries


def find(file: IO[bytes]) -> Span | None:
    """Where a tar's own index lies, if it has one."""
    file.seek(0)
    member = next((member for member in tarfile.TarFile(fileobj=file) if member.name == INDEX), None)
    return span_of(file, member.offset_data, member.size) if member else None

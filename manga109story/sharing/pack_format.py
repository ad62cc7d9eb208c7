"""The pack file: JSON Lines, with a header and then one line for each page. See docs/sharing.md.

A pack comes from a stranger, so every size is bounded, and whatever a report may print is plain.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, Field, FiniteFloat, NonNegativeInt, ValidationError

from manga109story.building.marks import annotations_of
from manga109story.errors import Manga109StoryError, check_format, first_fault
from manga109story.llm.chat import TokenCount
from manga109story.schema import Flag, Listed, Page, Record, Versioned
from manga109story.sharing.references import Parts
from manga109story.storage import files
from manga109story.workspace.extra_fields import Value, Values
from manga109story.workspace.pictures import Signs

FORMAT = 2  # Format 1 had no cast, names or extra fields.
MAX_BYTES = 512 << 20  # A pack of all of Manga109 takes about 35 MB.
MAX_LINE_BYTES = 1 << 20  # A page takes about 2 kB.
MAX_LINES = 500_000  # Manga109 has 21,000 pages.
MAX_KEYS = 20_000  # In one line, where a page has about 30. Each that is wrong takes 10 kB to report.
CARRIED = {"page", "view", "captioner", "flags", "input_tokens", "output_tokens"}  # As they are in a `Caption`.

Label = Annotated[str, Field(pattern=r"^[^\x00-\x1f\x7f-\x9f]{1,300}$")]
Entry = TypeVar("Entry", bound=BaseModel)


class _Version(Versioned):
    kind: Literal["manga109story-pack"]


class Header(_Version, Record):
    name: Label
    model: Label
    pages: NonNegativeInt
    settings: dict[str, Any]
    """The set's settings with every string emptied."""
    strings: Listed[Parts]
    """Those strings, in order."""


class PackedText(Record):
    text: Parts


PackedValues = dict[Label, PackedText | Listed[PackedText] | bool | int | FiniteFloat | None]


class PackedCharacter(Record):
    id: str
    name: str
    english: Parts
    look: Parts
    from_dictionary: bool


class PackedPage(Record):
    """A `Caption` with references in place of its quotations."""

    page: Label
    source: Label
    """`source(fingerprint)` of the page that was captioned."""
    picture: Label | None = None
    """`source` of its digest in `pictures_of`, which still matches when the image file's tags or comment differ."""
    salt: Annotated[str, Field(pattern="^[0-9a-f]{32}$")] | None = None
    """The fingerprint, `masked` by that picture."""
    view: Label
    captioner: Label
    panels: dict[Label, Parts]
    story: Parts
    flags: Listed[Flag] | None = None
    input_tokens: TokenCount | None = None
    output_tokens: TokenCount | None = None
    panel_fields: dict[Label, PackedValues] = {}
    page_fields: PackedValues = {}
    names: dict[str, Parts] = {}
    cast: Listed[PackedCharacter] = []
    """The characters who are on no earlier page of the pack."""


def pack_values(values: Values, parts: Callable[[str], Parts]) -> PackedValues:
    def packed(value: Value) -> Any:
        if isinstance(value, list):
            return list(map(packed, value))
        return PackedText(text=parts(value)) if isinstance(value, str) else value

    return {name: packed(value) for name, value in values.items()}


def unpack_values(values: PackedValues, text: Callable[[Parts], str]) -> Values:
    def restored(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(restored, value))
        return text(value.text) if isinstance(value, PackedText) else value

    return {name: restored(value) for name, value in values.items()}


def source(fingerprint: str) -> str:
    """Tells whether two people have the same page, without giving away the salt of the references' keys."""
    return files.digest("source", fingerprint)


def pictures_of(records: list[Page], signs: dict[str, Signs]) -> dict[str, str]:
    """By page id, a digest of the pixels and the source's annotations. Like the fingerprint, it is in no pack."""
    known = (record for record in records if signs and signs[record.id].pixels)
    return {record.id: files.digest("picture", signs[record.id].pixels, annotations_of(record)) for record in known}


def masked(fingerprint: str, by_picture: str) -> str:
    """Hides a fingerprint from all who lack the picture. Doing it again gives the fingerprint back."""
    return f"{int(fingerprint, 16) ^ int(by_picture, 16):032x}"


def map_strings(value: Any, change: Callable[[str], str]) -> Any:
    """A JSON value with `change` applied to each of its strings, in order."""
    if isinstance(value, dict):
        return {name: map_strings(item, change) for name, item in value.items()}
    if isinstance(value, list):
        return [map_strings(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def to_line(entry: Header | PackedPage) -> bytes:
    line = entry.model_dump_json().encode() + b"\n"
    if len(line) > MAX_LINE_BYTES:
        what = f"The text of {entry.page} is" if isinstance(entry, PackedPage) else "The set's settings are"
        raise Manga109StoryError(f"{what} over {MAX_LINE_BYTES >> 20} MB, which is too long for a pack.")
    return line


def check_size(size: int, origin: str) -> None:
    if size > MAX_BYTES:
        raise Manga109StoryError(f"{origin} is over {MAX_BYTES >> 20} MB, which no pack is. Check the path.")


def _damaged(origin: str, cause: str) -> Manga109StoryError:
    return Manga109StoryError(f"{origin} is not a whole pack ({cause}). Get it again, as `pack` wrote it.")


@contextmanager
def opened(path: Path, origin: str) -> Iterator[tuple[Header, Iterator[PackedPage]]]:
    """A pack's header, and its pages as they are read. `origin` names the file in errors."""
    if not path.is_file():
        raise Manga109StoryError(f"There is no file {origin}. Name a pack that `manga109story pack` wrote.")
    check_size(path.stat().st_size, origin)
    with path.open("rb") as file:
        lines = _lines(file, origin)
        where, first = next(lines, ("line 1", b""))
        found = _parse(_Version, first, origin, where).format
        check_format(origin, "pack", found, FORMAT)
        header = _parse(Header, first, origin, where)
        yield header, _pages(lines, header, origin)


def _lines(file: IO[bytes], origin: str) -> Iterator[tuple[str, bytes]]:
    for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_BYTES + 1), b""), 1):
        if len(line) > MAX_LINE_BYTES:
            raise _damaged(origin, f"line {number} is over {MAX_LINE_BYTES >> 20} MB")
        if line.count(b":") > MAX_KEYS:
            raise _damaged(origin, f"line {number} has over {MAX_KEYS:,} keys")
        if number > MAX_LINES:
            raise _damaged(origin, f"it has over {MAX_LINES:,} lines")
        if line.strip():
            yield f"line {number}", line


def _pages(lines: Iterator[tuple[str, bytes]], header: Header, origin: str) -> Iterator[PackedPage]:
    seen: set[str] = set()
    for where, line in lines:
        page = _parse(PackedPage, line, origin, where)
        if page.page in seen:
            raise _damaged(origin, f"{where} repeats the page {page.page}")
        seen.add(page.page)
        yield page
    if len(seen) != header.pages:
        raise _damaged(origin, f"it has {len(seen)} pages, and its header says {header.pages}")


def _parse(kind: type[Entry], line: bytes, origin: str, where: str) -> Entry:
    try:
        return kind.model_validate_json(line.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise _damaged(origin, f"{where} is not UTF-8 text") from None
    except ValidationError as error:
        raise _damaged(origin, f"{where}: {first_fault(error)!r}") from None

"""Parquet tables: one for each book of each caption set, named by all that went into it.

`datasets` caches by file name, so a changed table must have a new one. Older tables stay for those still reading them.
A table points at its pictures, which `datasets` opens from the current folder. So it is written once for each path by
which the workspace is reached.
"""

import io
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from pydantic_core import to_json
from xxhash import xxh3_128_digest

from manga109story.publishing.features import arrow_schema, picture_fields, stored_row
from manga109story.schema import Page
from manga109story.storage import files
from manga109story.storage.code import code_digest
from manga109story.workspace import caption_sets, rows
from manga109story.workspace.extra_fields import ExtraField
from manga109story.workspace.folder import Book, Workspace

if TYPE_CHECKING:
    import pyarrow as pa

ROW_GROUP = 1000  # How many rows are in memory at once, here and in a reader.


class Table(NamedTuple):
    key: str
    rows: int
    path: Path
    """The file whose pictures have absolute paths."""


def table(workspace: Workspace, book: Book, name: str, *, write: bool = True) -> Table:
    """A book's table in a caption set. With `write` off it is only counted, and may not exist."""
    contents = (path.read_bytes() if path.exists() else b"" for path in rows.inputs(workspace, book, name))
    inputs = list(map(xxh3_128_digest, contents))  # SHA-256 would slow every command down.
    extra = caption_sets.fields(workspace, name)
    key = files.digest(code_digest(__name__), book.records, name, [each.model_dump() for each in extra], *inputs)
    count, path = place(workspace, f"{key}.rows"), _table_place(workspace, key, workspace.root)
    if files.has_content(count):
        known = int(count.read_bytes())
        if not (write and known) or files.has_content(path):
            return Table(key, known, path)
    pages = rows.rows(workspace, book, name)
    if write:
        if pages:
            with files.atomic(path) as partial:
                _write(partial, pages, _prefix(workspace.root), extra)
        if not files.has_content(count):
            files.write(count, str(len(pages)))
    return Table(key, len(pages), path)


def reached_by(workspace: Workspace, written: Table, route: Path) -> Path:
    """A table's file for a folder from which the workspace is at the relative path `route`."""
    path = _table_place(workspace, written.key, route)
    if files.has_content(path):
        return path
    import pyarrow.parquet as pq

    old, new = _prefix(workspace.root), _prefix(route)
    content = read(written)
    for name in picture_fields():
        column = content.select([name])
        cells = [cell and {"path": new + cell["path"].removeprefix(old)} for cell in column[name].to_pylist()]
        moved = from_rows([{name: cell} for cell in cells], column.schema)
        content = content.set_column(content.schema.get_field_index(name), column.field(name), moved[name])
    with files.atomic(path) as partial, partial.open("wb") as file:
        pq.write_table(content, file, ROW_GROUP)
    return path


def read(written: Table) -> "pa.Table":
    import pyarrow.parquet as pq

    with written.path.open("rb") as file:
        return pq.ParquetFile(file).read(use_threads=False)


def from_rows(stored: Iterable[dict[str, Any]], schema: "pa.Schema") -> "pa.Table":
    """By way of JSON, since `Table.from_pylist` imports pandas, which takes a quarter of a second and 50 MB."""
    import pyarrow.json as pj

    lines = b"\n".join(map(to_json, stored))
    reading = pj.ReadOptions(use_threads=False, block_size=len(lines) + 1)
    return pj.read_json(io.BytesIO(lines), reading, pj.ParseOptions(schema)).replace_schema_metadata(schema.metadata)


def stored_name(cell: dict[str, Any]) -> str:
    """A picture's name in the workspace: its folder, its subfolder and its file."""
    return "/".join(cell["path"].split("/")[-3:])


def _write(path: Path, pages: Sequence[Page], prefix: str, extra: Sequence[ExtraField]) -> None:
    import pyarrow.parquet as pq

    def row(page: Page) -> dict[str, Any]:
        pictures = {name: {"path": prefix + picture} for name in picture_fields() if (picture := getattr(page, name))}
        return stored_row(page) | pictures

    schema = arrow_schema(extra)
    with path.open("wb") as file, pq.ParquetWriter(file, schema) as writer:
        for start in range(0, len(pages), ROW_GROUP):
            writer.write_table(from_rows(map(row, pages[start : start + ROW_GROUP]), schema))


def _prefix(route: Path) -> str:
    return files.as_text(route.as_posix()) + "/"


def _table_place(workspace: Workspace, key: str, route: Path) -> Path:
    return place(workspace, f"{key}-{files.digest(_prefix(route))[:16]}.parquet")


def place(workspace: Workspace, name: str) -> Path:
    """Where a file of `tables/` is. What a read-only workspace lacks goes to the user's cache."""
    path = workspace.root / "tables" / name[:2] / name
    if path.exists() or workspace.writable:
        return path
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "manga109story" / name

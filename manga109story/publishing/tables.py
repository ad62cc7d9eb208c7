"""Parquet tables: one for each book of each caption set, named by all that went into it.

`datasets` caches by file name, so a changed table must have a new one. Older tables stay for those still reading them.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from manga109story.publishing.features import arrow_schema, picture_fields
from manga109story.schema import Page
from manga109story.storage import files
from manga109story.workspace import rows
from manga109story.workspace.folder import Book, Workspace

ROW_GROUP = 1000  # How many rows are in memory at once, here and in a reader.
EMBEDDED_GROUP = 32  # With images inside, this is about 10 MB, which a streaming reader must fetch for its first row.


class Table(NamedTuple):
    path: Path
    rows: int


def table(workspace: Workspace, book: Book, name: str, *, write: bool = True) -> Table:
    """A book's table in a caption set. With `write` off it is only counted, and may not exist."""
    contents = [path.read_bytes() if path.exists() else b"" for path in rows.inputs(workspace, book, name)]
    key = files.digest(files.code_digest(), files.as_text(workspace.root), book.records, name, *contents)
    path = workspace.root / "tables" / key[:2] / f"{key}.parquet"
    count = path.with_suffix(".rows")
    if count.exists() and ((known := int(count.read_bytes())) == 0 or path.exists()):
        return Table(path, known)
    pages = rows.rows(workspace, book, name)
    if write:
        if pages:
            write_table(path, pages, workspace.root, embedded=False)
        files.write(count, str(len(pages)))
    return Table(path, len(pages))


def write_table(path: Path, pages: Sequence[Page], root: Path, *, embedded: bool) -> None:
    """Write rows whose pictures are inside the table, or else are pointed at where they lie under `root`."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    def cell(page: Page, picture: str) -> dict[str, Any]:
        if embedded:
            return {"bytes": (root / picture).read_bytes(), "path": page.id + Path(picture).suffix}
        return {"bytes": None, "path": files.as_text(root / picture)}

    group = EMBEDDED_GROUP if embedded else ROW_GROUP
    # Dictionaries, statistics and compression all work through every byte of an embedded JPEG, and gain nothing.
    plain = {"use_dictionary": False, "write_statistics": False, "compression": "none"} if embedded else {}
    with (
        files.atomic(path) as partial,
        partial.open("wb") as file,
        pq.ParquetWriter(file, arrow_schema(), **plain) as writer,
    ):
        for start in range(0, len(pages), group):
            dumped = [
                page.model_dump() | {name: cell(page, getattr(page, name)) for name in picture_fields()}
                for page in pages[start : start + group]
            ]
            writer.write_table(pa.Table.from_pylist(dumped, arrow_schema()))

"""Parquet tables with the images inside, which `load_dataset` opens on any machine."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from manga109story.publishing.export_folder import Export
from manga109story.publishing.features import picture_fields
from manga109story.publishing.formats.common import how_to_load
from manga109story.publishing.link_card import config
from manga109story.publishing.tables import stored_name
from manga109story.schema import SPLITS, Split
from manga109story.workspace.folder import Workspace

if TYPE_CHECKING:
    import pyarrow as pa

ROW_GROUP = 32  # With images inside, this is about 10 MB, which a streaming reader must fetch for its first row.
# Dictionaries, statistics and compression all work through every byte of an embedded JPEG, and gain nothing.
PLAIN: dict[str, Any] = {"use_dictionary": False, "write_statistics": False, "compression": "none"}


def write(export: Export) -> str:
    paths: dict[Split, list[str]] = {split: [] for split in SPLITS}
    for book, stored, content in export.stored_tables():
        key = export.key(stored)  # It is in the name too, because `datasets` caches by name.
        name = f"data/{book.split}-{len(paths[book.split]):05}-{key}.parquet"
        export.make(name, key, partial(_embed, export.workspace, content), aside=True)
        paths[book.split].append(name)
    export.header["configs"] = [config(export.captions, paths, default=True)]
    return how_to_load(export)


def _embed(workspace: Workspace, content: "pa.Table", path: Path) -> None:
    """Copy a stored table, with its pictures in place of their paths. That is quicker than making the rows again."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    def embedded(page: str, cell: dict[str, Any] | None) -> dict[str, Any] | None:
        return cell and {"bytes": workspace.read(stored_name(cell)), "path": page + Path(cell["path"]).suffix}

    with path.open("wb") as file, pq.ParquetWriter(file, content.schema, **PLAIN) as writer:
        for start in range(0, len(content), ROW_GROUP):
            group = content.slice(start, ROW_GROUP)
            for name in picture_fields():
                cells, field = list(map(embedded, group["id"].to_pylist(), group[name].to_pylist())), group.field(name)
                group = group.set_column(group.schema.get_field_index(name), field, pa.array(cells, field.type))
            writer.write_table(group)

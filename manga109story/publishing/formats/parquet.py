"""Parquet tables with the images inside, which `load_dataset` opens on any machine."""

import glob
from functools import partial
from pathlib import Path
from typing import Any

from manga109story.publishing.export_folder import Export
from manga109story.publishing.link_card import config
from manga109story.publishing.tables import write_table
from manga109story.schema import SPLITS, Page, Split
from manga109story.workspace import caption_sets

ROW_GROUP = 32  # With images inside, this is about 10 MB, which a streaming reader must fetch for its first row.
# Dictionaries, statistics and compression all work through every byte of an embedded JPEG, and gain nothing.
PLAIN: dict[str, Any] = {"use_dictionary": False, "write_statistics": False, "compression": "none"}


def write(export: Export) -> str:
    def cell(page: Page, picture: str) -> dict[str, Any]:
        return {"bytes": export.workspace.read(picture), "path": page.id + Path(picture).suffix}

    extra = caption_sets.fields(export.workspace, export.captions)
    paths: dict[Split, list[str]] = {split: [] for split in SPLITS}
    for book, pages in export.books():
        key = export.key(*extra, *pages)  # It is in the name too, because `datasets` caches by name.
        name = f"data/{book.split}-{len(paths[book.split]):05}-{key}.parquet"
        export.make(name, key, partial(write_table, pages=pages, cell=cell, group=ROW_GROUP, extra=extra, **PLAIN))
        paths[book.split].append(name)
    export.header["configs"] = [config(export.captions, paths, default=True)]
    place = export.folder.resolve().as_posix()
    if glob.escape(place) != place:
        return f"datasets reads [, * and ? in {place} as a pattern, so move the folder before loading it."
    return f"Open them with load_dataset({str(export.folder)!r})."

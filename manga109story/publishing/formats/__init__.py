"""The formats of `export`. Each writes an `Export`, and returns a sentence on how to open it."""

from collections.abc import Callable

from manga109story.publishing.export_folder import Export
from manga109story.publishing.formats import parquet

FORMATS: dict[str, Callable[[Export], str]] = {
    "parquet": parquet.write,
}

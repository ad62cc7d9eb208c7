"""What several formats write in the same way: a page's picture, a JSON list, and folders that `datasets` opens."""

import glob
import json
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

from manga109story.publishing.export_folder import Export
from manga109story.publishing.link_card import config
from manga109story.schema import Page, Split
from manga109story.storage import files

if TYPE_CHECKING:
    from manga109story.publishing.crop import Crop

Item = dict[str, Any]


def copy_page(export: Export, name: str, page: Page) -> None:
    export.make(name, page.image, lambda path: path.write_bytes(export.workspace.read(page.image)))


def write_crop(export: Export, name: str, crop: "Crop") -> None:
    export.make(name, export.key(crop), lambda path: path.write_bytes(crop.jpeg(export.workspace)))


def json_list(items: Iterable[Item]) -> Iterator[str]:
    """In ASCII, since the programs that read it open it in the locale's encoding."""
    yield "["
    for index, item in enumerate(items):
        yield (",\n" if index else "\n") + json.dumps(item)
    yield "\n]"


def write_image_folders(export: Export, samples: Callable[[Export, Split, Page], Iterable[Item]]) -> None:
    """Write a folder for each split. `samples` writes a page's pictures in it, and gives their lines of metadata."""
    digests = {}
    for split, pages in export.splits():
        lines = (json.dumps(sample) + "\n" for page in pages for sample in samples(export, split, page))
        digests[split] = export.write_parts(f"{split}/metadata.jsonl", lines)
    paths = {split: [f"{split}/*.jpg", f"{split}/metadata.jsonl"] for split in digests}
    # `datasets` serves the rows that it cached unless the card's YAML has changed.
    described = {"description": f"Contents {files.digest(digests)}"}
    export.header["configs"] = [config("default", paths, default=True) | described]


def how_to_load(export: Export) -> str:
    """The path is absolute, since `datasets` reads the current folder's as a pattern too."""
    place = export.folder.resolve().as_posix()
    if glob.escape(place) != place:
        return f"datasets reads [, * and ? in {place} as a pattern, so move the folder before loading it."
    return f"Open them with load_dataset({place!r})."

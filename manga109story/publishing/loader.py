"""Serving a workspace to `datasets`: `publish`, the `link` command and `load`."""

import glob
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Literal, get_args

from manga109story.cli.runner import seldom_collecting
from manga109story.errors import Manga109StoryError, UsageError
from manga109story.publishing import links, settings
from manga109story.publishing.coverage import Published, survey
from manga109story.publishing.links import add_link, check_linkable
from manga109story.schema import SPLITS, Split
from manga109story.storage import files
from manga109story.workspace import caption_sets
from manga109story.workspace.folder import Book, Manifest, Workspace, WorkspaceOption

if TYPE_CHECKING:
    from datasets import DatasetDict, IterableDatasetDict

Unit = Literal["page", "panel", "character"]


def publish(workspace: Workspace, books: list[Book] | None = None) -> Published:
    """Bring the tables and every link up to date. `books` are a new build, which counts once its tables exist."""
    with workspace.locked():
        if books and settings.read(workspace).default is None and caption_sets.model_sets(workspace):
            with suppress(Manga109StoryError):  # Format 1 did not record its default. The old build may be damaged.
                settings.change(workspace, default=survey(workspace).default)
        published = survey(workspace, books, write=True)
        if books:
            files.write(workspace.manifest, Manifest(books=books).model_dump_json(indent=2), synced=True)
        links.refresh(workspace, published)
        settings.change(workspace, default=published.default)
    return published


def link(workspace: WorkspaceOption = None) -> str:
    """Make load_dataset("manga109story") work in the current folder, from now on."""
    space, folder = Workspace.open(workspace), Path.cwd()
    check_linkable(folder)
    with space.reading():
        published = publish(space) if space.writable else survey(space, write=True)
        add_link(space, folder, published)
    return f'load_dataset("manga109story") now works in {folder}.\n{published}'


def load(
    captions: str | None = None,
    unit: Unit = "page",
    workspace: Path | str | None = None,
    *,
    streaming: bool = False,
    blank_bubbles: bool = False,
) -> "DatasetDict | IterableDatasetDict":
    """The dataset as it is now, by split. It needs no link, and works in any folder below the workspace's.

    Args:
        captions: The caption set, if not the default.
        unit: What a row is. The pictures of panels and characters are cropped when they are read.
        workspace: The workspace, if not $MANGA109STORY_WORKSPACE or else the nearest one in or above this folder.
        streaming: Give iterable datasets.
        blank_bubbles: Erase the lettering inside bubbles, in the pictures of panels or characters.
    """
    if unit not in get_args(Unit):
        raise UsageError(f"{unit!r} is not a unit. The units are: {', '.join(get_args(Unit))}.")
    if blank_bubbles and unit == "page":
        raise UsageError('blank_bubbles needs unit="panel" or unit="character".')
    space = Workspace.open(workspace)
    if captions:
        caption_sets.check_exists(space, captions)
    published = survey(space, write=True)  # No lock: a table never changes, and a load must not wait for a build.
    name = published.covering(captions)
    if unit != "page":
        return _load_crops(space, name, unit, streaming, blank_bubbles)
    return _open({split: [each.path for each in tables] for split, tables in published.tables[name].items()}, streaming)


def _load_crops(
    workspace: Workspace, captions: str, unit: Unit, streaming: bool, blank_bubbles: bool
) -> "DatasetDict | IterableDatasetDict":
    from manga109story.publishing import crop_files, units

    paths: dict[Split, list[Path]] = {split: [] for split in SPLITS}
    with seldom_collecting():
        for book in workspace.books():
            if path := units.table(workspace, book, captions, unit, blank_bubbles):
                paths[book.split].append(path)
    if not any(paths.values()):
        raise Manga109StoryError(f"No page of {captions!r} has a {unit}. Build from a source that annotates them.")
    loaded = _open(paths, streaming)
    for dataset in loaded.values():
        dataset.info.description = crop_files.Description(f"The {unit}s of Manga109Story.")
    return loaded


def _open(paths: dict[Split, list[Path]], streaming: bool) -> "DatasetDict | IterableDatasetDict":
    from datasets import load_dataset

    patterns = {split: [glob.escape(path.as_posix()) for path in listed] for split, listed in paths.items() if listed}
    return load_dataset("parquet", data_files=patterns, streaming=streaming)

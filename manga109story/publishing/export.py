"""The `export` command: one caption set as a dataset folder that needs nothing else."""

from pathlib import Path
from typing import Annotated

import tyro

from manga109story.errors import Manga109StoryError, UsageError
from manga109story.publishing.coverage import survey
from manga109story.publishing.export_card import card
from manga109story.publishing.export_folder import LOCK, Export
from manga109story.publishing.formats import FORMATS
from manga109story.publishing.links import EXPORTED
from manga109story.storage import files, locks
from manga109story.storage.code import code_digest
from manga109story.workspace import caption_sets
from manga109story.workspace.folder import Workspace, WorkspaceOption

FormatOption = Annotated[str, tyro.conf.arg(metavar="|".join(FORMATS), help="What to write.")]


def export(
    folder: Path | str,
    /,
    captions: str | None = None,
    workspace: WorkspaceOption = None,
    format: FormatOption = "parquet",
) -> str:
    """Write a self-contained dataset folder, images included, for use on any machine.

    Args:
        folder: A new folder, or that of an earlier export.
        captions: The caption set, if not the default.
    """
    if format not in FORMATS:
        raise UsageError(f"{format!r} is not a format. The formats are: {', '.join(FORMATS)}.")
    space, folder, write = Workspace.open(workspace), files.named(folder), FORMATS[format]
    if captions:
        caption_sets.check_exists(space, captions)
    if folder.exists() and not (folder / EXPORTED).exists() and any(folder.iterdir()):
        raise Manga109StoryError(f"{folder} holds other files. Name a new or empty folder.")
    with space.reading():
        published = survey(space)
        name = published.covering(captions)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / EXPORTED).touch()
        with locks.held(folder / LOCK, f"Another export is writing to {folder}. Wait for it to end."):
            job = Export(space, name, published.coverage[name], folder, code_digest(write.__module__))
            job.write(".gitignore", "*\n")
            how_to_open = write(job)
            job.write("README.md", card(job))
            changed = job.finish()
    lines = [f'Exported {job.pages.total():,} rows of "{name}". {how_to_open}']
    lines += [f"{path} is no longer part of the export. It stays, because it was changed." for path in changed]
    return "\n".join(lines if captions else [*lines, str(published)])

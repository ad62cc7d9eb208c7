"""The `export` command: one caption set as a folder that needs nothing else."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import tyro

from manga109story.cli.runner import seldom_collecting
from manga109story.errors import Manga109StoryError, UsageError
from manga109story.publishing import export_card
from manga109story.publishing.coverage import survey
from manga109story.publishing.export_folder import Export, Options
from manga109story.publishing.export_journal import ExportJournal
from manga109story.publishing.formats import CAN_BLANK, FORMATS, TRAIN_ON_CAPTIONS
from manga109story.storage import files, locks
from manga109story.storage.code import code_digest
from manga109story.workspace import caption_sets
from manga109story.workspace.folder import EXPORTED, Workspace, WorkspaceOption

LOCK = f"{EXPORTED}.lock"
FormatOption = Annotated[str, tyro.conf.arg(metavar="|".join(FORMATS), help="What to write.")]


@seldom_collecting()
def export(
    folder: Path | str,
    /,
    captions: str | None = None,
    workspace: WorkspaceOption = None,
    format: FormatOption = "parquet",
    keep_flagged: bool = False,
    keep_doubtful: bool = False,
    blank_bubbles: bool = False,
) -> str:
    """Write a self-contained dataset folder, images included, for use on any machine.

    Args:
        folder: A new folder, or that of an earlier export.
        captions: The caption set, if not the default.
        keep_flagged: Keep in train the pages that the captioner flagged as sexual or graphically violent.
        keep_doubtful: Keep in train the pages whose captions `check` doubted.
        blank_bubbles: Erase the lettering inside bubbles, for imagefolder or mangazero.
    """
    if format not in FORMATS:
        raise UsageError(f"{format!r} is not a format. The formats are: {', '.join(FORMATS)}.")
    if blank_bubbles and format not in CAN_BLANK:
        raise UsageError(f"--blank-bubbles needs --format {' or '.join(CAN_BLANK)}.")
    space, folder, write = Workspace.open(workspace), files.named(folder), FORMATS[format]
    if captions:
        caption_sets.check_exists(space, captions)
    if folder.exists() and not (folder / EXPORTED).exists() and any(folder.iterdir()):
        raise Manga109StoryError(f"{folder} holds other files. Name a new or empty folder.")
    options = Options(keep_flagged, keep_doubtful, blank_bubbles)
    with space.reading():
        published = survey(space)
        name = published.covering(captions)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / EXPORTED).touch()
        busy = f"Another export is writing to {folder}. Wait for it to end."
        with locks.held(folder / LOCK, busy), closing(ExportJournal(folder)) as journal:
            job = Export(space, name, published.coverage[name], journal, code_digest(write.__module__), options)
            job.write(".gitignore", "*\n", aside=True)
            how_to_open = write(job)
            if not job.tally.splits:
                raise Manga109StoryError(f"{name!r} leaves no page to export. {export_card.left_out(job)}")
            export_card.write(job, format)
            changed = journal.finish()
    counts = "{pages:,} pages with {panels:,} panels".format_map(job.tally.total)
    lines = [f'Exported {counts} of "{name}". {how_to_open}', export_card.left_out(job)]
    if "train" not in job.tally.splits:
        lines.append("No page of train was exported, so the folder has no train split.")
    if name == caption_sets.ANNOTATIONS and format in TRAIN_ON_CAPTIONS:
        lines.append(
            "These captions are derived by rule and do not describe the pictures. `caption` writes some that do."
        )
    lines += [f"{path} is no longer part of the export. It stays, because it was changed." for path in changed]
    return "\n".join(filter(None, lines if captions else [*lines, str(published)]))

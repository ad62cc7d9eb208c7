"""The `clean` command."""

import errno
import os
import re
from collections.abc import Iterable
from pathlib import Path

from manga109story.publishing import links
from manga109story.publishing.coverage import survey
from manga109story.publishing.loader import publish
from manga109story.storage import files
from manga109story.workspace.folder import Workspace, WorkspaceOption

REBUILDABLE = ("images", "masks", "records", "results", "tables", "markers", "embeddings")  # Nothing paid for or typed.
KEY = re.compile(r"[0-9a-f]{32}")
OURS = re.compile(rf"({KEY.pattern})(-[0-9a-f]{{16}})?\.(jpg|png|jsonl|json|parquet|rows|pictures|moves|npy)")
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def clean(workspace: WorkspaceOption = None) -> str:
    """Delete the pictures, records and tables that only older builds use. Captions and corrections are kept.

    Datasets that were loaded before the latest build or captions may stop working, and must be loaded again.
    """
    space, note = Workspace.open(workspace), ""
    with space.locked():
        needed = _build_keys(space)
        needed |= {
            each.key for splits in survey(space).tables.values() for listed in splits.values() for each in listed
        }
        # Deleting comes first, since the disk may be full. Until the links are updated, their tables are in use.
        sizes = _delete(space, needed | _keys_in(links.cards(space)))
        try:
            publish(space)
        except OSError as error:
            if error.errno not in NO_ROOM:
                raise
            note = "\nThere is still no room for the newest captions' tables. Free some, then run `manga109story link`."
        else:
            sizes += _delete(space, needed)
    return f"Deleted {len(sizes):,} file(s) and freed {sum(sizes) / 1e6:,.1f} MB.{note}"


def _build_keys(space: Workspace) -> set[str]:
    """The digests that name what the latest build uses."""
    keys: set[str] = set()
    for book in space.books():
        keys.update(KEY.findall(f"{book.records} {space.read(book.records).decode()}"))
        markers = (space.root / "markers" / files.slug(book.title)).glob("*.json")
        current = [marker for marker in markers if book.records.encode() in marker.read_bytes()]
        keys |= {marker.stem for marker in current} | _keys_in(current)
    return keys


def _keys_in(paths: Iterable[Path]) -> set[str]:
    return {key for path in paths for key in KEY.findall(path.read_text("utf-8"))}


def _delete(space: Workspace, needed: set[str]) -> list[int]:
    """Returns the size of each file that went."""
    sizes = []
    for folder in REBUILDABLE:
        for place, _, names in os.walk(space.root / folder):
            for name in names:
                found = OURS.fullmatch(name)
                if (found and found[1] not in needed) or files.PARTIAL_NAME.fullmatch(name):
                    sizes.append(Path(place, name).stat().st_size)
                    Path(place, name).unlink()
    return sizes

"""What tells the pages of a built book from all others, whatever they are called. It lies beside the records."""

from pathlib import Path
from typing import NamedTuple

from pydantic import TypeAdapter

from manga109story.storage import files
from manga109story.workspace.folder import Workspace


class Signs(NamedTuple):
    """Two pages that share any of these digests are the same picture."""

    pixels: str
    """Of the scan's decoded pixels and the page's side. Empty for a blank scan, which could be any page."""
    fingerprint: str
    bare: str
    """The fingerprint that the page would have without OCR."""


SIGNS = TypeAdapter(dict[str, Signs])


def path(workspace: Workspace, records: str) -> Path:
    return (workspace.root / records).with_suffix(".pictures")


def save(workspace: Workspace, records: str, signs: dict[str, Signs]) -> None:
    file, content = path(workspace, records), SIGNS.dump_json(signs)
    if not file.exists() or file.read_bytes() != content:
        files.write(file, content)


def read(workspace: Workspace, records: str) -> dict[str, Signs]:
    """By page id. Workspaces of format 1 have none until they are built again."""
    file = path(workspace, records)
    return SIGNS.validate_json(file.read_bytes()) if file.exists() else {}

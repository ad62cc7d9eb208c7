"""What the user chose for `build`, which holds until they change it: the sources, and each book's split and options."""

import os
from pathlib import Path
from urllib.parse import quote, unquote_to_bytes

from manga109story.schema import Direction, Record, Split
from manga109story.storage import files, hub
from manga109story.workspace.folder import Workspace, load

FILE = "choices.json"


class Options(Record):
    direction: Direction | None = None
    """None until the user says, so that the book's own files may."""
    detector: str | None = None
    ocr: bool = True


class BookChoices(Record):
    split: Split
    options: Options = Options()
    source: str | None = None
    sample: list[str] = []
    """Digests of a few of its pictures, by which it is known under another title."""


class Choices(Record):
    sources: list[str] = []
    dialog: str | None = None
    wants_tests: bool = True
    """False once the user has asked for no test split."""
    books: dict[str, BookChoices] = {}
    """Every book that was ever built, by the slug of its title."""


def read(workspace: Workspace) -> Choices | None:
    """None before the first build, and in a workspace of format 1."""
    file = workspace.root / FILE
    return load(file, Choices) if file.exists() else None


def save(workspace: Workspace, choices: Choices) -> None:
    if read(workspace) != choices:
        files.write(workspace.root / FILE, choices.model_dump_json(indent=2))


def stored_path(root: Path, path: Path | str) -> str:
    """A path as it is remembered for the workspace at `root`.

    One that lies beside the workspace is relative, so that the two can be moved together. Its bytes are
    percent-encoded, which names them in any locale.
    """
    if hub.is_hub(path):
        return str(path)
    found = files.named(path).absolute()
    found = found.resolve() if found.name == ".." else found.parent.resolve() / found.name
    return quote(os.fsencode(found.relative_to(root.parent) if found.is_relative_to(root.parent) else found))


def real_path(root: Path, stored: str) -> Path | str:
    return stored if hub.is_hub(stored) else root.parent / os.fsdecode(unquote_to_bytes(stored))

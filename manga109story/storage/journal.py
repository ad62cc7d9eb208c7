"""Append-only files of JSON lines, for what must never be lost: captions and corrections."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from manga109story.errors import Manga109StoryError, first_fault

Entry = TypeVar("Entry", bound=BaseModel)


def append(path: Path, *entries: BaseModel, synced: bool = True) -> None:
    """Add entries. Each starts with a line break, so that a line cut off by a crash cannot swallow it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with path.open("ab") as file:
            file.write(b"".join(b"\n" + entry.model_dump_json().encode() for entry in entries))
            file.flush()
            if synced:
                os.fsync(file.fileno())
    except OSError as error:
        error.filename = str(path)  # A failed write does not say where.
        raise


def read(path: Path, kind: type[Entry]) -> Iterator[Entry]:
    """Every whole entry, oldest first. A missing file has none."""
    if not path.exists():
        return
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            try:
                yield kind.model_validate_json(line)
            except ValidationError as error:
                if error.errors()[0]["type"] != "json_invalid":  # Only a cut-off write is passed over.
                    raise Manga109StoryError(
                        f"{path}, line {number}: {first_fault(error)}. Mend or remove that line."
                    ) from None

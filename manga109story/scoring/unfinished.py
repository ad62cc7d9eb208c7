"""The pages that an evaluation has drawn so far, so that it resumes after a kill."""

import io
import zipfile
import zlib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import Image

from manga109story.storage import files

FOLDER = "unfinished"
IGNORED = "# Written by mangadiffusion evaluate. A model may copy parts of real pages.\n*\n"


class Unfinished:
    """A page's `key` is a digest of all that went into it, so no other evaluation takes the page for its own."""

    def __init__(self, results: Path) -> None:
        self.folder = results / FOLDER

    def has(self, key: str) -> bool:
        return self._path(key).exists()

    def read(self, key: str) -> list[Image.Image] | None:
        """None also for a damaged file, so that the page is drawn again."""
        try:
            with self._path(key).open("rb") as file, np.load(file) as arrays:
                return [Image.fromarray(pixels) for pixels in arrays.values()]
        except (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error):
            return None

    def write(self, key: str, pictures: Sequence[Image.Image]) -> None:
        if not (self.folder / ".gitignore").exists():
            files.write(self.folder / ".gitignore", IGNORED)
        content = io.BytesIO()
        np.savez_compressed(content, *map(np.asarray, pictures))
        files.write(self._path(key), content.getvalue())

    def remove(self, keys: Iterable[str]) -> None:
        """The pages of a killed evaluation with other settings stay, so that it can still be resumed."""
        for key in keys:
            self._path(key).unlink(missing_ok=True)
        files.remove_partials(self.folder)
        if not any(self.folder.glob("*.npz")):
            (self.folder / ".gitignore").unlink(missing_ok=True)
        with suppress(OSError):
            self.folder.rmdir()

    def _path(self, key: str) -> Path:
        return self.folder / f"{key}.npz"

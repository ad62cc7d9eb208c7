"""The record of the files that exports wrote in a folder. With it they resume, and replace or delete only their own."""

import re
import sqlite3
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from manga109story.errors import Manga109StoryError
from manga109story.schema import Record
from manga109story.storage import files, journal
from manga109story.workspace.folder import EXPORTED

# Format 1 left the journal empty, and wrote these files.
FORMAT_1 = re.compile(r"README\.md|\.gitignore|data/(train|test)-\d{5}-[0-9a-f]{32}\.parquet")
TABLES = """
CREATE TABLE written (name, stamp, key, PRIMARY KEY (name, stamp)) WITHOUT ROWID;
CREATE TABLE kept (name PRIMARY KEY) WITHOUT ROWID;
"""


class Written(Record):
    """An entry of the journal in the file `EXPORTED`."""

    name: str
    key: str
    """A digest of all that the file was made from."""
    stamp: str
    """A digest of its size and first megabyte, which shows an edit without reading gigabytes."""


class ExportJournal:
    def __init__(self, folder: Path) -> None:
        self.folder, self._file = folder, folder / EXPORTED
        files.remove_partials(folder)
        self._adopt_format_1()
        # A temporary database, since an export of panels has 200,000 files and memory should not grow with them.
        self._index = sqlite3.connect("")
        self._index.executescript(TABLES)
        for entry in journal.read(self._file, Written):
            self._remember(entry)

    def close(self) -> None:
        self._index.close()

    def make(self, name: str, key: str, write: Callable[[Path], object]) -> None:
        path = self._path(name)
        stamp = _stamp(path) if files.has_content(path) else None
        earlier = self._key(name, stamp) if stamp else None
        if path.is_symlink() or (stamp and earlier is None):
            raise Manga109StoryError(f"{path} is in the way, and is not as an export wrote it. Move or delete it.")
        self._index.execute("INSERT OR IGNORE INTO kept VALUES (?)", (name,))
        if earlier == key:
            return
        with files.scratch(self.folder) as partial:
            write(partial)
            written = Written(name=name, key=key, stamp=_stamp(partial))
            self._remember(written)
            journal.append(self._file, written, synced=False)  # First, so that a kill leaves no unknown file.
            path.parent.mkdir(parents=True, exist_ok=True)
            partial.replace(path)

    def finish(self) -> list[Path]:
        """Delete what earlier exports wrote and this one did not. Returns those that stay, as they were changed."""
        changed = []
        for (name,) in self._index.execute("SELECT name FROM written EXCEPT SELECT name FROM kept ORDER BY name"):
            if not (path := self._path(name)).is_file():
                continue
            if self._key(name, _stamp(path)) is None:
                changed.append(path)
                continue
            path.unlink()
            with suppress(OSError):  # Only empty folders go.
                for parent in Path(name).parents[:-1]:
                    (self.folder / parent).rmdir()
        return changed

    def _remember(self, entry: Written) -> None:
        self._index.execute("INSERT OR REPLACE INTO written VALUES (?, ?, ?)", (entry.name, entry.stamp, entry.key))

    def _key(self, name: str, stamp: str) -> str | None:
        """The key of a file that an export wrote with this stamp. None if no export did."""
        found = self._index.execute("SELECT key FROM written WHERE name = ? AND stamp = ?", (name, stamp)).fetchone()
        return found[0] if found else None

    def _path(self, name: str) -> Path:
        if (relative := Path(name)).anchor or ".." in relative.parts:
            raise Manga109StoryError(f"{name!r} is not a name within {self.folder}. Export to a new folder.")
        return self.folder / name

    def _adopt_format_1(self) -> None:
        if not files.has_content(self._file):
            files.remove_partials(self.folder / "data")
            names = (path.relative_to(self.folder).as_posix() for path in self.folder.rglob("*"))
            found = [Written(name=n, key="", stamp=_stamp(self.folder / n)) for n in names if FORMAT_1.fullmatch(n)]
            journal.append(self._file, *found)


def _stamp(path: Path) -> str:
    if not path.is_file():
        return "not a file"
    with path.open("rb") as file:
        return files.digest(path.stat().st_size, file.read(files.MEGABYTE))

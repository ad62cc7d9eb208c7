"""What an export format writes through. It resumes, and replaces or deletes only what an export wrote."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from manga109story.cli.progress import progress
from manga109story.errors import Manga109StoryError
from manga109story.publishing.links import EXPORTED
from manga109story.schema import Page, Record, Split
from manga109story.storage import files, journal
from manga109story.workspace import rows
from manga109story.workspace.folder import Book, Workspace

LOCK = f"{EXPORTED}.lock"
# Format 1 left the journal empty, and wrote these files.
FORMAT_1 = re.compile(r"README\.md|\.gitignore|data/(train|test)-\d{5}-[0-9a-f]{32}\.parquet")


class Written(Record):
    """An entry of the journal in the file `EXPORTED`."""

    name: str
    key: str
    """A digest of all that the file was made from."""
    stamp: str
    """A digest of its size and first megabyte, which shows an edit without reading gigabytes."""


class Export:
    """One caption set on its way into a folder."""

    def __init__(self, workspace: Workspace, captions: str, total: int, folder: Path, code: str) -> None:
        self.workspace, self.captions, self.folder = workspace, captions, folder
        self.header: dict[str, Any] = {}
        """What the format adds to the card's YAML."""
        self.pages: Counter[Book] = Counter()
        self.captioners: set[str] = set()
        self._total, self._code = total, code
        self._kept: set[str] = set()
        self._earlier: dict[str, dict[str, str]] = {}  # By name, the key of each stamp that the file has had.
        files.remove_partials(folder)
        self._adopt_format_1()
        for each in journal.read(folder / EXPORTED, Written):
            self._earlier.setdefault(each.name, {})[each.stamp] = each.key

    def books(self) -> Iterator[tuple[Book, list[Page]]]:
        """Each book that has rows, with them. Excluded pages are not among them."""
        with progress("Exporting", self._total) as advance:
            for book in self.workspace.books():
                if pages := rows.rows(self.workspace, book, self.captions):
                    self.pages[book] = len(pages)
                    self.captioners |= {page.captioner for page in pages if page.captioner}
                    yield book, pages
                    advance(len(pages))

    def counts(self, split: Split) -> list[int]:
        """How many pages each of a split's books gave."""
        return [count for book, count in self.pages.items() if book.split == split]

    def key(self, *parts: object) -> str:
        """A digest of the format's code and of these records, bytes or JSON values."""
        return files.digest(self._code, *(p.model_dump_json() if isinstance(p, Record) else p for p in parts))

    def make(self, name: str, key: str, write: Callable[[Path], object]) -> None:
        """Have `write` fill the file of this name, unless an earlier export made it from the same `key`."""
        path = self._path(name)
        stamp = _stamp(path) if files.has_content(path) else None
        if path.is_symlink() or (stamp and stamp not in self._earlier.get(name, {})):
            raise Manga109StoryError(f"{path} is in the way, and is not as an export wrote it. Move or delete it.")
        self._kept.add(name)
        if stamp and self._earlier[name][stamp] == key:
            return
        with files.scratch(self.folder) as partial:
            write(partial)
            written = Written(name=name, key=key, stamp=_stamp(partial))
            self._earlier.setdefault(name, {})[written.stamp] = key
            journal.append(self.folder / EXPORTED, written, synced=False)  # First, so that a kill leaves no stranger.
            path.parent.mkdir(parents=True, exist_ok=True)
            partial.replace(path)

    def write(self, name: str, content: bytes | str) -> None:
        """`make`, for content that is at hand."""
        data = content.encode() if isinstance(content, str) else content
        self.make(name, files.digest(data), lambda path: path.write_bytes(data))

    def finish(self) -> list[Path]:
        """Delete what earlier exports wrote and this one did not. Returns those that stay, as they were changed."""
        changed = []
        for name in sorted(self._earlier.keys() - self._kept):
            if not (path := self._path(name)).is_file():
                continue
            if _stamp(path) not in self._earlier[name]:
                changed.append(path)
                continue
            path.unlink()
            with suppress(OSError):  # Only an empty folder goes.
                path.parent.rmdir()
        return changed

    def _path(self, name: str) -> Path:
        if Path(name).anchor or ".." in Path(name).parts:
            raise Manga109StoryError(f"{name!r} is not a name within {self.folder}. Export to a new folder.")
        return self.folder / name

    def _adopt_format_1(self) -> None:
        if not files.has_content(self.folder / EXPORTED):
            files.remove_partials(self.folder / "data")
            names = (path.relative_to(self.folder).as_posix() for path in self.folder.rglob("*"))
            found = [Written(name=n, key="", stamp=_stamp(self.folder / n)) for n in names if FORMAT_1.fullmatch(n)]
            journal.append(self.folder / EXPORTED, *found)


def _stamp(path: Path) -> str:
    with path.open("rb") as file:
        return files.digest(path.stat().st_size, file.read(files.MEGABYTE))

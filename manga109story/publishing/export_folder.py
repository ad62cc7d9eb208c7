"""What an export format writes through: the pages that belong in it, and a folder that resumes."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

from manga109story.cli.progress import progress
from manga109story.publishing import tables
from manga109story.publishing.export_journal import ExportJournal
from manga109story.publishing.tally import Tally
from manga109story.schema import SPLITS, Page, Record, Split
from manga109story.storage import files
from manga109story.workspace import rows
from manga109story.workspace.caption_sets import ANNOTATIONS
from manga109story.workspace.folder import Book, Workspace

if TYPE_CHECKING:
    import pyarrow as pa

EXCLUDED, UNCOVERED = "excluded in review", "not in the caption set"
CARD = "README.md"
# Without a card, `datasets` would load whatever files are there. It names the missing one in its error.
UNFINISHED = """---
configs:
- config_name: unfinished
  data_files: unfinished-run-manga109story-export-again.parquet
---
This export is unfinished. Run `manga109story export` again.
"""


@dataclass(frozen=True)
class Options:
    keep_flagged: bool
    keep_doubtful: bool
    blank_bubbles: bool


class Export:
    """One caption set on its way into a folder."""

    def __init__(
        self, workspace: Workspace, captions: str, total: int, journal: ExportJournal, code: str, options: Options
    ) -> None:
        self.workspace, self.captions, self.folder, self.options = workspace, captions, journal.folder, options
        self.header: dict[str, Any] = {}
        """What the format adds to the card's YAML."""
        self.contents = "Manga pages with their panels in reading order, their captions, a story and a bubble mask."
        """What the card says that the folder holds."""
        self.tally = Tally()
        self.left_out: Counter[str] = Counter()
        self._total, self._journal, self._code = total, journal, code
        self._is_marked = False

    def books(self, *, needs_captions: bool = True) -> Iterator[tuple[Book, list[Page]]]:
        """Each book that has rows to export, with them, split by split."""
        with progress("Exporting", self._total) as advance:
            for book in sorted(self.workspace.books(), key=lambda book: SPLITS.index(book.split)):
                paired = rows.paired(self.workspace, book, self.captions)
                reasons = [self._reason(book, row, needs_captions) for _, row in paired]
                self.left_out += Counter({EXCLUDED: book.pages - len(paired), **Counter(filter(None, reasons))})
                if pages := [row for (_, row), reason in zip(paired, reasons, strict=True) if row and not reason]:
                    self.tally.add(book, [page.model_dump() for page in pages])
                    yield book, pages
                advance(sum(row is not None for _, row in paired))

    def splits(self, *, needs_captions: bool = True) -> Iterator[tuple[Split, Iterator[Page]]]:
        """`books`, as each split that has rows. One book is in memory at a time."""
        for split, books in groupby(self.books(needs_captions=needs_captions), key=lambda each: each[0].split):
            yield split, (page for _, pages in books for page in pages)

    def stored_tables(self) -> Iterator[tuple[Book, str, "pa.Table"]]:
        """Each book that has rows, with its table's key and content. Flagged and doubted rows are among them."""
        with progress("Exporting", self._total) as advance:
            for book in self.workspace.books():
                stored = tables.table(self.workspace, book, self.captions)
                included = tables.table(self.workspace, book, ANNOTATIONS, write=False).rows
                self.left_out += Counter({EXCLUDED: book.pages - included, UNCOVERED: included - stored.rows})
                if stored.rows:
                    content = tables.read(stored)
                    self.tally.add(book, content.to_pylist())
                    yield book, stored.key, content
                    advance(stored.rows)

    def _reason(self, book: Book, row: Page | None, needs_captions: bool) -> str | None:
        """Why a page is left out, if it is."""
        if row is None:
            return UNCOVERED
        if needs_captions and not all(panel.caption for panel in row.panels):
            return "with an uncaptioned panel"
        if book.split == "train" and row.flags and not self.options.keep_flagged:
            return "flagged"
        if book.split == "train" and "captions" in row.doubts and not self.options.keep_doubtful:
            return "with doubtful captions"
        return None

    def key(self, *parts: object) -> str:
        """A digest of the format's code and of these records, bytes or JSON values."""
        return files.digest(self._code, *(p.model_dump_json().encode() if isinstance(p, Record) else p for p in parts))

    def make(self, name: str, key: str, write: Callable[[Path], object], *, aside: bool = False) -> None:
        """Have `write` fill the file of this name, unless an earlier export made it from the same `key`.

        The card first comes to say that the export is unfinished. `aside` is for a file that the earlier export's
        readers cannot meet, which can then go on reading it.
        """

        def marked(path: Path) -> None:
            if not self._is_marked and not (aside and (self.folder / CARD).exists()):
                self._is_marked = True
                self.write(CARD, UNFINISHED)
            write(path)

        self._journal.make(name, key, marked)

    def write(self, name: str, content: bytes | str, *, aside: bool = False) -> None:
        """`make`, for content that is at hand."""
        data = content.encode() if isinstance(content, str) else content
        self.make(name, files.digest(data), lambda path: path.write_bytes(data), aside=aside)

    def write_parts(self, name: str, parts: Iterable[str]) -> str:
        """`write`, for a text too long to hold in memory. Returns its digest."""
        total = hashlib.sha256()
        with files.scratch(self.folder) as spool:
            with spool.open("wb") as file:
                for part in map(str.encode, parts):
                    file.write(part)
                    total.update(part)
            self.make(name, total.hexdigest(), spool.replace)
        return total.hexdigest()

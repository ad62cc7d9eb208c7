"""Building one book, or reusing it when nothing that it was built from has changed."""

import os
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from manga109story.building.account import Account
from manga109story.building.pages import Outcome
from manga109story.building.worked_pages import WorkedPages
from manga109story.errors import Manga109StoryError
from manga109story.schema import Direction, Page, Record
from manga109story.sources.scan import Count, Scan, SourceBook
from manga109story.storage import files
from manga109story.storage.code import code_digest
from manga109story.workspace import pictures
from manga109story.workspace.folder import Workspace, load

CODE = (__name__, "manga109story.building.task", "manga109story.sources.discover")
SAYS_LEFT_TO_RIGHT = (
    "Books whose ComicInfo.xml or EPUB says so are read left to right. --no-left-to-right overrides it."
)
STAYS = "is captioned or corrected, so it keeps its row unless it is excluded in `review`."


class BuiltBook(Record):
    """The marker that a finished book leaves."""

    records: str
    rows: int
    stamps: dict[str, tuple[int, int]]
    """The size and the time of each file that it needs, by which a damaged one is noticed without reading it."""
    results: list[str]
    detected: bool
    """Whether any of its panels were."""
    account: Account
    notes: list[str]
    failures: list[str]


def marker_of(workspace: Workspace, book: SourceBook, *options: object) -> Path:
    key = files.digest(code_digest(*CODE), book.title, book.stamp, options)
    return workspace.root / "markers" / files.slug(book.title) / f"{key}.json"


def finished(workspace: Workspace, marker: Path) -> BuiltBook | None:
    with suppress(FileNotFoundError, Manga109StoryError):
        built = load(marker, BuiltBook)
        if all(_stamp(workspace, name) == stamp for name, stamp in built.stamps.items()):
            return built
    return None


class OpenBook:
    """A book whose scans are being worked on, in any order."""

    def __init__(self, source: SourceBook, direction: Direction | None) -> None:
        """`direction` is the user's, which goes before the book's own."""
        self.title, self._contents = source.title, source.read()
        self.scans = [
            replace(scan, direction=direction) if direction and scan.marks.frames is None else scan
            for scan in self._contents.scans
        ]
        self.names = _names(self.scans)
        self.outcomes: dict[int, Outcome] = {}
        if not direction and any(scan.direction == "ltr" for scan in self.scans):
            self._contents.notes.append(SAYS_LEFT_TO_RIGHT)

    @property
    def is_done(self) -> bool:
        return len(self.outcomes) == len(self.scans)

    def save(self, workspace: Workspace, worked: WorkedPages) -> BuiltBook:
        account, failures, notes = Account(), list(self._contents.failures), list(self._contents.notes)
        for reason, held in self._contents.skipped:
            account = account.plus(Account(read=held, left_out={reason: held}))
        lines, needed, results = [], [], []
        signs: dict[str, pictures.Signs] = {}
        before = 0  # Printed pages, also those that gave no row.
        for index, scan in enumerate(self.scans):
            outcome = self.outcomes[index]
            failures += [outcome.failure] if outcome.failure else []
            results += [outcome.results] if outcome.results else []
            before = max(before, _pages_before(scan))
            pages, counted = _numbered(outcome.pages, before), _account(scan, outcome)
            before += max(outcome.size, len(outcome.pages))
            if scan.left_out and any(worked.matching([*outcome.signs[page.id], page.image]) for page in pages):
                notes.append(f"{self.title}/{scan.file} ({scan.left_out}) {STAYS}")
            elif scan.left_out:
                pages, counted = [], Account(read=counted.read, left_out={scan.left_out: counted.read})
            account = account.plus(counted)
            lines += [page.model_dump_json() + "\n" for page in pages]
            needed += [name for page in pages for name in (page.image, page.bubble_mask)]
            signs |= {page.id: outcome.signs[page.id] for page in pages}
        records = workspace.store("records", "".join(lines).encode(), ".jsonl")
        pictures.save(workspace, records, signs)
        needed += [records, pictures.path(workspace, records).relative_to(workspace.root).as_posix()]
        return BuiltBook(
            records=records,
            rows=len(lines),
            stamps={name: _stamp(workspace, name) for name in needed},
            results=results,
            detected=any(scan.marks.frames is None for scan in self.scans),
            account=account,
            notes=notes,
            failures=failures,
        )


def _pages_before(scan: Scan) -> int:
    """Manga109 names each spread by its index, which shows where images are missing."""
    stem = scan.file.partition(".")[0]
    return 2 * int(stem) if scan.marks.frames is not None and stem.isdecimal() else 0


def _numbered(pages: list[Page], before: int) -> list[Page]:
    """One scan's pages. The second half of a spread keeps its place where the first gave no row."""
    lacks_first = bool(pages) and pages[0].side == ("left" if pages[0].direction == "rtl" else "right")
    return [page.model_copy(update={"number": number}) for number, page in enumerate(pages, before + 1 + lacks_first)]


def _stamp(workspace: Workspace, name: str) -> tuple[int, int]:
    stat = os.stat(f"{workspace.root}/{name}")  # noqa: PTH116 (a Path for each file is slow)
    return stat.st_size, stat.st_mtime_ns


def _names(scans: list[Scan]) -> list[str]:
    """Each scan's part of its pages' ids. Of two files with one slug, that with an apostrophe gets a digest."""
    slugs = [files.slug(scan.file.removesuffix(".jpg")) for scan in scans]
    counts = Counter(slugs)
    return [
        f"{name}_{files.digest(scan.file)[:10]}" if counts[name] > 1 and "'" in scan.file else name
        for scan, name in zip(scans, slugs, strict=True)
    ]


def _account(scan: Scan, outcome: Outcome) -> Account:
    frames = sum(len(page.panels) for page in outcome.pages)
    marked = frames if scan.marks.frames is None else len(scan.marks.frames)
    printed = sum(outcome.size if page.side == "whole" else 1 for page in outcome.pages)
    texts = sum(len(page.texts) for page in outcome.pages)
    # The built-in OCR also stands in for an OCR file that does not fit.
    by_ocr = texts if scan.marks.texts is None or outcome.failure else 0
    account = Account(
        read=Count(outcome.size, marked, len(scan.marks.texts or []) + by_ocr), in_rows=Count(printed, frames, texts)
    )
    for reason, held in outcome.skipped:
        account = account.plus(Account(left_out={reason: held}))
    return account

"""Building one book, or reusing it when nothing that it was built from has changed."""

from collections.abc import Callable
from concurrent.futures import Executor
from contextlib import suppress

from manga109story.building.account import Account
from manga109story.building.pages import Outcome, PageMaker
from manga109story.errors import Manga109StoryError
from manga109story.schema import Record
from manga109story.sources.scan import Count, Scan, SourceBook
from manga109story.storage import files
from manga109story.storage.code import code_digest
from manga109story.workspace.folder import load

CODE = (__name__, "manga109story.building.annotators", "manga109story.sources.discover")


class BuiltBook(Record):
    """The marker that a finished book leaves."""

    records: str
    rows: int
    pictures: list[str]
    results: list[str]
    account: Account
    notes: list[str]
    failures: list[str]


def build_book(book: SourceBook, make: PageMaker, pool: Executor, advance: Callable[[int], None]) -> BuiltBook:
    root = make.workspace.root
    key = files.digest(code_digest(*CODE), book.title, book.stamp, [each.identity for each in make.annotators])
    marker = root / "markers" / files.slug(book.title) / f"{key}.json"
    with suppress(FileNotFoundError, Manga109StoryError):
        built = load(marker, BuiltBook)
        if all((root / name).exists() for name in (built.records, *built.pictures)):
            advance(book.images)
            return built
    built = _build(book, make, pool, advance)
    if not built.failures:  # A failure may be a passing one, such as a share that was not mounted.
        files.write(marker, built.model_dump_json())
    return built


def _build(book: SourceBook, make: PageMaker, pool: Executor, advance: Callable[[int], None]) -> BuiltBook:
    contents = book.read()
    account, failures = Account(), list(contents.failures)
    for reason, held in contents.skipped:
        account = account.plus(Account(read=held, left_out={reason: held}))
    advance(book.images - len(contents.scans))
    lines, pictures, results = [], [], []
    for scan, outcome in zip(contents.scans, pool.map(make, contents.scans), strict=True):
        account = account.plus(_account(scan, outcome))
        failures += [outcome.failure] if outcome.failure else []
        lines += [page.model_dump_json() + "\n" for page in outcome.pages]
        pictures += [name for page in outcome.pages for name in (page.image, page.bubble_mask)]
        results += [outcome.results] if outcome.results else []
        advance(1)
    records = make.workspace.store("records", "".join(lines).encode(), ".jsonl")
    return BuiltBook(
        records=records,
        rows=len(lines),
        pictures=pictures,
        results=results,
        account=account,
        notes=contents.notes,
        failures=failures,
    )


def _account(scan: Scan, outcome: Outcome) -> Account:
    frames = sum(len(page.panels) for page in outcome.pages)
    marked = frames if scan.marks.frames is None else len(scan.marks.frames)
    printed = sum(outcome.size if page.side == "whole" else 1 for page in outcome.pages)
    account = Account(
        read=Count(outcome.size, marked, len(scan.marks.texts or [])),
        in_rows=Count(printed, frames, sum(len(page.texts) for page in outcome.pages)),
    )
    for reason, held in outcome.skipped:
        account = account.plus(Account(left_out={reason: held}))
    return account

"""The `build` command."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import cv2
import tyro

from manga109story.annotate.detector import Detector
from manga109story.building.account import Account, BuildReport
from manga109story.building.annotators import annotators
from manga109story.building.book import build_book
from manga109story.building.pages import PageMaker
from manga109story.cli.progress import progress
from manga109story.errors import Manga109StoryError, UsageError
from manga109story.publishing import loader
from manga109story.sources.discover import WHAT_TO_NAME, discover
from manga109story.sources.scan import Found
from manga109story.sources.tree import open_archives
from manga109story.storage import files
from manga109story.workspace.folder import Book, Workspace, WorkspaceOption

# The paper does not name its test title. This is the first of the two that have its 163 pages.
PAPER_TEST_BOOK = "MagicStarGakuin"
MOST_WORKERS = 8  # By default. OpenCV and Pillow release the GIL, but the rest keeps more threads waiting.


def build(
    *sources: tyro.conf.Positional[Path | str],
    dialog: Path | str | None = None,
    test_books: Sequence[str] | None = None,
    left_to_right: bool = False,
    detector: str | None = None,
    workers: int | None = None,
    workspace: WorkspaceOption = None,
) -> BuildReport:
    """Build the dataset from exactly these sources, and make it load in the current folder.

    Args:
        sources: Manga109's zip, folder or hf:// path; a folder of images or of books; CBZ or zip files.
        dialog: Manga109Dialog's folder, if the release does not hold it.
        test_books: The test split. Otherwise MagicStarGakuin, or else the last of several books by title.
        left_to_right: Read your own pages as Western comics. Manga109 is always read right to left.
        detector: A transformers object-detection checkpoint, for the classes that it knows.
        workers: How many images to work on at once. Otherwise one for each core, up to 8.
    """
    if not sources:
        raise UsageError(f"{WHAT_TO_NAME} Sources go before --test-books, which takes every word after it.")
    if workers is not None and workers < 1:
        raise UsageError("--workers must be at least 1.")
    loader.check_linkable(Path.cwd())
    with ExitStack() as until_published:
        with open_archives():
            found = discover(sources, dialog, "ltr" if left_to_right else "rtl")
            titles = [book.title for book in found.books]
            asked = None if test_books is None else _known(test_books, titles)
            model = Detector(detector) if detector else None
            space = Workspace.open(workspace, create=True)
            until_published.enter_context(space.locked())
            books, account = _build_books(found, space, model, workers)
        found.books.clear()  # Their listings take a kilobyte a file, which the tables can use next.
        tests = _default_tests(titles, books) if asked is None else asked
        books = [book.model_copy(update={"split": "test"}) if book.title in tests else book for book in books]
        before = space.books() if space.manifest.exists() else []
        published = loader.publish(space, books)
        loader.add_link(space, Path.cwd(), published)
    splits = {book.title: book.split for book in books}
    departed = [book.title for book in before if book.title not in splits]
    if moved := [book.title for book in before if book.split == "test" and splits.get(book.title) == "train"]:
        found.notes.append(f"Moved from the test split to training: {', '.join(moved)}. --test-books holds them out.")
    return BuildReport(books, account, departed, list(dict.fromkeys(found.notes)), found.failures, str(published))


def _build_books(
    found: Found, space: Workspace, detector: Detector | None, workers: int | None
) -> tuple[list[Book], Account]:
    """The books that gave a row. What there is to say of each is added to `found`."""
    books, account = [], Account()
    with _pool(workers) as pool, progress("Building", sum(book.images for book in found.books)) as advance:
        for source in found.books:
            built = build_book(source, PageMaker(space, source.title, annotators(detector)), pool, advance)
            account = account.plus(built.account)
            found.notes += built.notes
            found.failures += built.failures
            if built.rows:
                title, licence = source.title, source.licence
                books.append(Book(title=title, split="train", records=built.records, pages=built.rows, licence=licence))
            elif not built.failures:
                found.notes.append(f"{source.title} has no page with a panel, so it gave no row.")
    if not books:
        lines = ["No page could be built, so nothing was changed.", str(account), *found.failures]
        raise Manga109StoryError("\n".join(lines))
    return books, account


def _known(asked: Sequence[str], titles: list[str]) -> list[str]:
    asked = [asked] if isinstance(asked, str) else asked
    by_slug = {files.slug(title): title for title in titles}
    for title in asked:
        if files.slug(title) not in by_slug:
            raise UsageError(f"--test-books names {title!r}, which the sources lack. They hold: {', '.join(titles)}.")
    return [by_slug[files.slug(title)] for title in asked]


def _default_tests(titles: list[str], built: list[Book]) -> list[str]:
    if PAPER_TEST_BOOK in titles:
        return [PAPER_TEST_BOOK]
    return [built[-1].title] if len(built) > 1 else []


@contextmanager
def _pool(workers: int | None) -> Iterator[Executor]:
    """Threads, so that a script needs no `__main__` guard and a killed build leaves no process behind."""
    threads = cv2.getNumThreads()
    cv2.setNumThreads(1)
    pool = ThreadPoolExecutor(workers or min(os.cpu_count() or 1, MOST_WORKERS))
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)
        cv2.setNumThreads(threads)

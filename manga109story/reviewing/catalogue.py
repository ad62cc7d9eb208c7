"""A summary of every book, made in the background and kept on the disk until the book changes."""

import gc
import signal
import threading
from collections.abc import Callable
from concurrent.futures import Executor, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from pydantic_core import from_json, to_json

from manga109story.cli.runner import YOUNG_OBJECTS
from manga109story.reviewing.book_view import BookView
from manga109story.reviewing.versions import Version
from manga109story.storage import files
from manga109story.storage.code import code_digest
from manga109story.workspace.folder import Workspace

FOLDER = "results/review"
MANY_PAGES = 2_000  # Fewer are read in the time that processes take to start.
MOST_PROCESSES = 8
WAIT = 0.25  # Seconds. One book is ready by then, so the list is up to date right after an edit.

Summarise = Callable[[BookView], list[Any]]


class Summaries(NamedTuple):
    books: dict[str, list[Any]]
    """By title, one item for each page. A book that is being read again has its earlier summary."""
    waiting: int
    """How many books have none yet."""
    is_outdated: bool
    errors: list[str]


class Catalogue:
    def __init__(self, workspace: Workspace, summarise: Summarise) -> None:
        self._workspace, self._summarise = workspace, summarise
        self._asked: dict[str, tuple[Version, Future[list[Any]]]] = {}
        self._ready: dict[str, list[Any]] = {}
        self._thread = ThreadPoolExecutor(1)
        self._processes: Any = None
        self._lock = threading.Lock()

    def read(self, versions: list[Version]) -> Summaries:
        """What is ready of these books. The others are begun."""
        with self._lock:
            self._begin([each for each in versions if self._asked.get(each.book.title, [None])[0] != each])
            jobs = {each.book.title: self._asked[each.book.title][1] for each in versions}
        wait(jobs.values(), WAIT)
        with self._lock:
            done = {title: job for title, job in jobs.items() if job.done() and not job.cancelled()}
            failed = {title: job.exception() for title, job in done.items() if job.exception()}
            self._ready |= {title: job.result() for title, job in done.items() if title not in failed}
            for title in failed:
                self._asked.pop(title, None)  # So that it is tried again.
            books = {title: self._ready[title] for title in jobs if title in self._ready}
        return Summaries(
            books,
            len(jobs.keys() - books - failed.keys()),
            len(done) < len(jobs),
            [str(error) for error in failed.values()],
        )

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)
        if self._processes:
            self._processes.shutdown(kill_workers=True)

    def _begin(self, versions: list[Version]) -> None:
        kept = {each: _kept(self._workspace, self._summarise, each) for each in versions}
        executor = self._executor(sum(each.book.pages for each in versions if kept[each] is None))
        for each, found in kept.items():
            if earlier := self._asked.get(each.book.title):
                earlier[1].cancel()
            if found is None:
                job = executor.submit(_made, self._workspace, self._summarise, each)
            else:
                (job := Future[list[Any]]()).set_result(found)
            self._asked[each.book.title] = each, job

    def _executor(self, pages: int) -> Executor:
        if pages < MANY_PAGES:
            return self._thread
        import loky

        # With the timeout, they end when they have no work, also if the server was killed.
        count = min(loky.cpu_count(), MOST_PROCESSES)
        self._processes = self._processes or loky.ProcessPoolExecutor(count, timeout=5, initializer=_start_process)
        return self._processes


def _start_process() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The server ends them.
    gc.set_threshold(YOUNG_OBJECTS)


def _path(workspace: Workspace, summarise: Summarise, version: Version) -> Path:
    return workspace.root / FOLDER / f"{files.digest(summarise.__name__, version.book.title)}.json"


def _key(summarise: Summarise, version: Version) -> str:
    return files.digest(code_digest(summarise.__module__), version.stamp)


def _kept(workspace: Workspace, summarise: Summarise, version: Version) -> list[Any] | None:
    with suppress(OSError, ValueError):
        key, summary = from_json(_path(workspace, summarise, version).read_bytes())
        return summary if key == _key(summarise, version) else None
    return None


def _made(workspace: Workspace, summarise: Summarise, version: Version) -> list[Any]:
    summary = summarise(BookView(workspace, version.book, version.names))
    with suppress(OSError):  # A read-only workspace or a full disk costs only time.
        files.write(_path(workspace, summarise, version), to_json([_key(summarise, version), summary]))
    return summary

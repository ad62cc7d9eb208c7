"""How soon `manga109story review` shows a page of a dataset as large as Manga109, in headless Chromium.

python -m scripts.benchmarks.review [--built-in FOLDER]

The baseline is the least that a viewer costs which reads the whole dataset first: loading every row, with no browser.
"""

import os
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, chdir, suppress
from pathlib import Path

import psutil
import tyro
from playwright.sync_api import Browser, sync_playwright

import manga109story
from manga109story.reviewing import catalogue
from manga109story.schema import Page
from manga109story.storage import files
from manga109story.workspace import caption_sets, rows
from manga109story.workspace.describe import describe
from manga109story.workspace.folder import Book, Manifest, Workspace
from scripts.benchmarks.stopwatch import Stopwatch

SET = "synthetic"
TIMEOUT_MS = 600_000
COUNT = "document.querySelector('#count').textContent"


def synthesise(books: int, pages: int) -> Workspace:
    """Copy the records of one example book under new titles and ids, and give every page a caption."""
    manga109story.example("example", books=1, spreads=10)
    manga109story.build("example")
    workspace = Workspace.open()
    models = workspace.records(workspace.books()[0])
    caption_sets.create(workspace, SET, SET, {})
    made = []
    for number in range(books):
        title = f"Book{number:03}"
        records = [
            models[index % len(models)].model_copy(update={"book": title, "id": f"{title}--{index}"})
            for index in range(number, pages, books)
        ]
        files.write(caption_sets.journal_path(workspace, SET, title), "\n".join(map(caption_line, records)))
        stored = workspace.store("records", "\n".join(page.model_dump_json() for page in records).encode(), ".jsonl")
        made.append(Book(title=title, split="train", records=stored, pages=len(records), licence="MIT"))
    files.write(workspace.manifest, Manifest(books=made).model_dump_json())
    return workspace


def caption_line(page: Page) -> str:
    """Every text differs, as a model's do, so that no cache flatters the result."""
    caption = describe(page)
    panels = {panel: f"On page {page.id}, in panel {panel}: {text}" for panel, text in caption.panels.items()}
    return caption.model_copy(update={"panels": panels, "story": f"{page.id}: {caption.story}"}).model_dump_json()


def cpu_of(server: psutil.Process) -> float:
    """Seconds so far, of the server and of the processes that read books for it."""
    total = 0.0
    for process in (server, *server.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total


def visit(browser: Browser, pages: int, search: bool) -> dict[str, tuple[float, float]]:
    """One run of the command: for each step, seconds by the clock and of the server's CPU time."""
    command = [sys.executable, "-m", "manga109story", "review", "--port", "0", "--no-browser"]
    with browser.new_page() as tab, ExitStack() as running:
        tab.set_default_timeout(TIMEOUT_MS)
        start, steps = (time.perf_counter(), 0.0), {}
        server = running.enter_context(psutil.Popen(command, stdout=subprocess.PIPE, text=True))
        running.callback(server.send_signal, signal.SIGINT)

        def reached(step: str, condition: str) -> tuple[float, float]:
            tab.wait_for_function(f"() => {condition}", polling=20)
            now = time.perf_counter(), cpu_of(server)
            steps[step] = now[0] - start[0], now[1] - start[1]
            return now

        tab.goto(server.stdout.readline().split()[-1], wait_until="commit")
        reached("first page", "document.querySelector('#viewer > image[href]')")
        start = reached("every filter's count", f"{COUNT} === '1 of {pages:,} pages'")
        if search:
            tab.fill("#search", f"--{pages - 1}:")
            reached("then a search", f"{COUNT} === '1 of 1 page'")
    return steps


def main(pages: int = 21_000, books: int = 109, runs: int = 5, built_in: Path | None = None) -> None:
    """Print a first start, and the median of `runs` later ones. With `built_in`, use that folder's dataset."""
    signal.signal(signal.SIGINT, signal.default_int_handler)  # The server inherits it, and is stopped by it.
    with tempfile.TemporaryDirectory() as folder, chdir(built_in or folder), sync_playwright() as playwright:
        os.environ["XDG_CACHE_HOME"] = folder
        workspace = Workspace.open() if built_in else synthesise(books, pages)
        pages, search = sum(book.pages for book in workspace.books()), SET in caption_sets.names(workspace)
        shutil.rmtree(workspace.root / catalogue.FOLDER, ignore_errors=True)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        first, *later = (visit(browser, pages, search) for _ in range(1 + runs))
        watch = Stopwatch()
        with watch("load"):
            for book in workspace.books():
                for name in caption_sets.names(workspace):
                    rows.rows(workspace, book, name)
    for start, visits in (("first start", [first]), ("later starts", later)):
        for step in first:
            clock, cpu = (statistics.median(each[step][kind] for each in visits) for kind in (0, 1))
            print(f"{f'{start}: {step}':<38}{clock:7.2f} s {cpu:7.2f} s of CPU")
    print(f"{'baseline: load every row':<38}{watch.clock['load']:7.2f} s {watch.cpu['load']:7.2f} s of CPU")


if __name__ == "__main__":
    tyro.cli(main)

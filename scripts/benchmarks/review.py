"""How soon `manga109story review` shows a page of a dataset as large as Manga109, in headless Chromium.

python -m scripts.benchmarks.review [--built-in FOLDER]

The baseline is the least that a viewer costs which reads the whole dataset first: loading every row, with no browser.
"""

import shutil
import statistics
import subprocess
import sys
import tempfile
from contextlib import ExitStack, chdir
from pathlib import Path

import tyro
from playwright.sync_api import Browser, expect, sync_playwright

import manga109story
from manga109story.schema import Page
from manga109story.storage import files
from manga109story.workspace import caption_sets, rows
from manga109story.workspace.describe import describe
from manga109story.workspace.folder import Book, Manifest, Workspace
from scripts.benchmarks.stopwatch import Stopwatch

SET = "synthetic"
TIMEOUT_MS = 600_000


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


def visit(browser: Browser, pages: int, *, stay: bool) -> dict[str, float]:
    """Seconds for each step of one run of the command. With `stay`, also for listing and searching every book."""
    command = [sys.executable, "-m", "manga109story", "review", "--port", "0", "--no-browser"]
    watch = Stopwatch()
    with browser.new_page() as tab, ExitStack() as running:
        tab.set_default_timeout(TIMEOUT_MS)
        with watch("command to first page"):
            server = running.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
            running.callback(server.kill)
            assert server.stdout
            url = server.stdout.readline().split()[-1]
            with watch("address to first page"):
                tab.goto(url, wait_until="commit")
                tab.wait_for_function("() => document.querySelector('#sheet textarea')")
        if stay:
            watch.clock["every book listed"] = watch.clock["command to first page"]
            with watch("every book listed"):
                expect(tab.locator("#count")).to_have_text(f"{pages:,} pages", timeout=TIMEOUT_MS)
            with watch("a search of every book"):
                tab.fill("#search", f"--{pages - 1}:")
                expect(tab.locator("#count")).to_have_text("1 page", timeout=TIMEOUT_MS)
    return dict(watch.clock)


def main(pages: int = 21_000, books: int = 109, runs: int = 5, built_in: Path | None = None) -> None:
    """Print the median of `runs` fresh starts. With `built_in`, only open the dataset that was built in that folder."""
    with tempfile.TemporaryDirectory() as folder, chdir(built_in or folder), sync_playwright() as playwright:
        workspace = Workspace.open() if built_in else synthesise(books, pages)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        visits = [visit(browser, pages, stay=run == runs - 1 and not built_in) for run in range(runs)]
        watch = Stopwatch()
        with watch("load"):
            for book in workspace.books():
                for name in caption_sets.names(workspace):
                    rows.rows(workspace, book, name)
    baseline = watch.clock["load"]
    medians = {step: statistics.median(each[step] for each in visits if step in each) for step in visits[-1]}
    for step, seconds in (medians | {"baseline: load every row": baseline}).items():
        print(f"{step:<28}{seconds:7.2f} s")
    print(f"The first page comes {baseline / medians['command to first page']:.1f}× sooner than the baseline.")


if __name__ == "__main__":
    tyro.cli(main)

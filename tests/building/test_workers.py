"""Threads, processes and a Dask cluster give the same rows."""

import os
import re
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from manga109story import build
from manga109story.annotate import draft
from manga109story.annotate.annotator import Annotator
from manga109story.building import cluster, pools, task
from manga109story.errors import Manga109StoryError
from manga109story.workspace.folder import Workspace
from testbed.containers import jpeg, write_7z, write_files, write_pdf, write_zip
from tests.handmade import built, write_set

DEADLINE = 240
ROOT = str(Path(__file__).parents[2])
# No `__main__` guard. The build stalls at its tenth scan, so that it can be killed there.
SCRIPT = """
import contextlib, time, manga109story
from manga109story.building import pools, run

pools.FEWEST_SCANS = pools.FEWEST_PROCESSES = 2
done = []

def advance(steps):
    done.append(steps)
    if sum(done) == 10:
        print("stalled", flush=True)
        time.sleep(600)

run.progress = lambda *_: contextlib.nullcontext(advance)
manga109story.build("shelf", ocr=False, workers=2)
"""


@pytest.fixture
def shelf(here):
    pages = [{f"{number}.jpg": jpeg(10 * book + number) for number in range(6)} for book in range(4)]
    write_files("shelf/folder", pages[0] | {"broken.jpg": "no image"})
    write_zip("shelf/zip.cbz", pages[1])
    write_7z("shelf/seven.cb7", pages[2])
    write_pdf("shelf/document.pdf", list(pages[3].values()))
    return here / "shelf"


def result(report):
    """A book's records are named by their content."""
    return report.books, report.account, report.failures


def wait_for(condition):
    end = time.monotonic() + DEADLINE
    while not (found := condition()):
        assert time.monotonic() < end
        time.sleep(0.01)
    return found


def captioned_with_other_panels(shelf):
    """Captions on panels that today's detector does not find, and then a book under a new name."""

    def earlier_detector(page, pixels):
        return draft.with_detected_panels(page, [(30, 30, 380, 550)])

    with pytest.MonkeyPatch.context() as patch:
        steps = task.annotators
        patch.setattr(task, "annotators", lambda *given: [Annotator(earlier_detector), *steps(*given)])
        build(shelf, ocr=False)
    write_set("mine", count=9)
    (shelf / "folder").rename(shelf / "folder2")
    for marker in Workspace.open().root.glob("markers/*/*.json"):
        marker.unlink()


def assert_panels_kept(report):
    assert [len(page.panels) for page in built()] == [1] * 9 + [3] * 15
    assert sum(page.story == "mine" for page in built("mine")) == 9
    assert "9 captioned or corrected page(s) kept their panels" in str(report)


@pytest.mark.parametrize(
    ("workers", "scans", "detector", "chosen"),
    [
        (None, 50, False, ("threads", 8)),
        (None, 10_000, False, ("processes", 64)),
        (None, 200, False, ("processes", 25)),
        (2, 10_000, False, ("threads", 2)),
        (None, 10_000, True, ("threads", 8)),
    ],
)
def test_only_a_large_build_on_many_cores_starts_processes(monkeypatch, workers, scans, detector, chosen):
    for name in ("os.cpu_count", "loky.cpu_count"):
        monkeypatch.setattr(name, lambda: 64)
    for kind in ("threads", "processes"):
        monkeypatch.setattr(pools, kind, lambda count, kind=kind: (kind, count))
    assert pools.local(workers, scans, detector) == chosen


def test_processes_give_the_rows_of_one_thread_and_keep_captioned_panels(shelf, monkeypatch):
    alone = result(build(shelf, ocr=False, workers=1, workspace="alone"))
    captioned_with_other_panels(shelf)
    monkeypatch.setattr(pools, "local", lambda *_: pools.processes(2))
    assert_panels_kept(build(shelf))
    (shelf / "folder2").rename(shelf / "folder")
    assert result(build(shelf, ocr=False, workspace="several")) == alone


def test_a_killed_build_leaves_no_process_and_its_finished_scans_are_not_done_again(shelf, monkeypatch):
    Path("script.py").write_text(SCRIPT)
    with subprocess.Popen(
        [sys.executable, "script.py"], stdout=subprocess.PIPE, env=os.environ | {"PYTHONPATH": ROOT}
    ) as run:
        assert run.stdout.readline().strip() == b"stalled"
        children = psutil.Process(run.pid).children(recursive=True)
        run.kill()

    def is_running(child):
        with suppress(psutil.NoSuchProcess):
            return child.status() != psutil.STATUS_ZOMBIE

    assert len(children) >= 2
    wait_for(lambda: not any(map(is_running, children)))
    saved = {path: path.stat().st_mtime_ns for path in Path().glob("*/results/*/*.json")}
    build(shelf, ocr=False)
    assert (len(built()), len(saved) >= 9) == (24, True)
    assert saved == {path: path.stat().st_mtime_ns for path in saved}


@pytest.fixture
def dask(tmp_path):
    """A real scheduler and two workers, each a process that listens on loopback alone."""
    distributed = pytest.importorskip("distributed")
    started, log = [], tmp_path / "dask.log"

    def start(*arguments):
        local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        command = [sys.executable, "-m", *arguments, *local]
        with log.open("a") as file:
            started.append(subprocess.Popen(command, stderr=file, env=os.environ | {"PYTHONPATH": ROOT}))

    try:
        start("distributed.cli.dask_scheduler", "--port", "0")
        address = wait_for(lambda: re.search(r"Scheduler at:\s+(tcp://127.0.0.1:\d+)\n", log.read_text()))[1]
        for _ in range(2):
            start(
                "distributed.cli.dask_worker", address, "--nthreads", "1", "--no-nanny", "--local-directory", tmp_path
            )
        with distributed.Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, DEADLINE)
        yield address, started
    finally:
        for process in started:
            process.kill()
            process.wait()


def test_a_cluster_that_loses_a_worker_gives_the_rows_of_one_machine(shelf, dask, monkeypatch):
    address, (_, doomed, _) = dask
    alone = result(build(shelf, ocr=False, workspace="alone"))
    doomed.send_signal(signal.SIGSTOP)  # It takes its share of the scans, and so the build cannot end before the kill.

    def kill_midway():
        wait_for(lambda: len(list(Path().glob("many/results/*/*.json"))) >= 4)
        doomed.kill()

    threading.Thread(target=kill_midway, daemon=True).start()
    assert result(build(shelf, ocr=False, cluster=address, workspace="many")) == alone
    assert doomed.wait(DEADLINE) == -signal.SIGKILL

    captioned_with_other_panels(shelf)
    assert_panels_kept(build(shelf, cluster=address))

    monkeypatch.setattr(cluster, "code_digest", lambda *_: "newer")
    with pytest.raises(Manga109StoryError, match="another version of manga109story"):
        build(shelf, cluster=address, workspace="newer")


def test_a_worker_without_the_shared_disk_says_so(here):
    with pytest.raises(Manga109StoryError, match="does not see this machine's"):
        cluster._run(cluster._code(), [str(here / "unmounted" / "token")], b"")


def test_a_scheduler_that_does_not_answer_is_named_and_no_workspace_is_made(shelf, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(cluster, "ANSWER_SECONDS", 0.3)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(Manga109StoryError, match="No Dask scheduler answers"):
            build(shelf, cluster=f"tcp://127.0.0.1:{deaf.getsockname()[1]}")
    assert list(shelf.parent.iterdir()) == [shelf]

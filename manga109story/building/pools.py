"""Where scans are worked on: in threads, in processes or on a cluster. See docs/scaling.md."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any, NamedTuple

import cv2

from manga109story.building.task import Done, Task
from manga109story.errors import Manga109StoryError
from manga109story.sources.confined import ONE_THREAD

MOST_THREADS = 8  # By default. OpenCV and Pillow release the GIL, but the rest keeps more threads waiting.
FEWEST_PROCESSES = 4  # Fewer threads than this seldom wait for each other.
FEWEST_SCANS = 200  # Threads finish a smaller build in the second or two that processes take to start.
SCANS_A_PROCESS = 8
QUEUED = 4  # Tasks for each worker, so that none is idle while a book is read or saved.


class Pool(NamedTuple):
    submit: Callable[[Task], Future[Done]]
    room: Callable[[], int]
    """How many tasks to have under way."""


def local(workers: int | None, scans: int, has_detector: bool) -> AbstractContextManager[Pool]:
    """A detector is loaded once and shared by threads, since each process would put its own on the GPU."""
    if scans >= FEWEST_SCANS and not has_detector and not multiprocessing.current_process().daemon:
        import loky

        count = min(workers or loky.cpu_count(), scans // SCANS_A_PROCESS)  # Within Slurm's and a container's limits.
        if count >= FEWEST_PROCESSES:
            return processes(count)
        workers = count
    return threads(workers or min(os.cpu_count() or 1, MOST_THREADS))


@contextmanager
def threads(count: int) -> Iterator[Pool]:
    before = cv2.getNumThreads()
    cv2.setNumThreads(1)
    executor = ThreadPoolExecutor(count)
    try:
        yield Pool(executor.submit, lambda: QUEUED * count)
    finally:
        executor.shutdown(cancel_futures=True)
        cv2.setNumThreads(before)


@contextmanager
def processes(count: int) -> Iterator[Pool]:
    """loky starts them without running the user's script again, which therefore needs no `__main__` guard."""
    import loky

    watched, held = multiprocessing.Pipe(duplex=False)
    context = loky.backend.get_context("loky")
    executor = loky.ProcessPoolExecutor(count, context=context, initializer=_start, initargs=(watched,), env=ONE_THREAD)
    try:
        yield Pool(lambda task: executor.submit(task.portable()), lambda: QUEUED * count)
    except BrokenExecutor:
        raise Manga109StoryError(
            "A worker process died, perhaps for lack of memory. Run the same command with fewer --workers to go on."
        ) from None
    finally:
        executor.shutdown(kill_workers=True)
        held.close()
        watched.close()


def _start(watched: Any) -> None:
    def end_with_the_build() -> None:
        with suppress(EOFError, OSError):
            watched.recv()  # Nothing is sent. The pipe closes when the build ends, however it does.
        os._exit(1)

    threading.Thread(target=end_with_the_build, daemon=True).start()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The build answers Ctrl-C for all.
    cv2.setNumThreads(1)

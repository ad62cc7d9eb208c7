"""Sharing a command among the processes that a launcher started. With no launcher there is one."""

import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import TypeVar

from accelerate import PartialState
from accelerate.utils import gather_object

from manga109story.cli.progress import progress
from manga109story.storage import locks
from reference_model.pipeline import default_device

Item = TypeVar("Item")
Result = TypeVar("Result")


def process() -> PartialState:
    """This process's rank. The first call also makes its own GPU the `default_device`."""
    return PartialState(cpu=default_device().type == "cpu")


def spread(job: str, work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Each process works on its share of the items, and gets the results of all of them, in order."""
    own, done = range(process().process_index, len(items), process().num_processes), []
    with progress(job, len(own)) as advance:
        for number in own:
            done.append((number, work(items[number])))
            advance(1)
    return [result for _, result in sorted(gather_object(done))]


def claimed(folder: Path, job: str, flag: str) -> AbstractContextManager[None]:
    """Keep other jobs out of a folder. The first process holds the lock for all."""
    if not process().is_main_process:
        return nullcontext()
    folder.mkdir(parents=True, exist_ok=True)
    return locks.held(folder / ".lock", f"Another {job} is using {folder}. Wait for it, or name a new {flag}.")


@contextmanager
def deferred_stop() -> Iterator[Callable[[], bool]]:
    """Hold back Ctrl-C and a scheduler's SIGTERM. Yields a function that says whether any process has had one.

    Every process must call it equally often. A second Ctrl-C is not held back.
    """
    asked = threading.Event()

    def hold_back(*_: object) -> None:
        asked.set()
        signal.signal(signal.SIGINT, signal.default_int_handler)

    stops = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    before = {stop: signal.signal(stop, hold_back) for stop in stops}
    try:
        yield lambda: any(gather_object([asked.is_set()]))
    finally:
        for stop, handler in before.items():
            signal.signal(stop, handler)

"""Sharing a command among the processes that a launcher started. With no launcher there is one."""

import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import TypeVar

import torch
from accelerate import PartialState
from accelerate.utils import gather_object

from manga109story import devices
from manga109story.cli.progress import progress
from manga109story.storage import locks

Item = TypeVar("Item")
Result = TypeVar("Result")


def default_device() -> torch.device:
    return devices.default_device(cuda_only=True)


def process() -> PartialState:
    """This process's rank. The first call also makes its own GPU the `default_device`."""
    return PartialState(cpu=default_device().type == "cpu")


def say(*notes: str) -> None:
    """Tell the user once, however many processes there are."""
    if notes and process().is_main_process:
        print(*notes, sep="\n", file=sys.stderr)


def own_share(items: Sequence[Item]) -> Sequence[Item]:
    return items[process().process_index :: process().num_processes]


def spread(job: str, work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Each process works on its share of the items, and gets the results of all of them, in order."""
    own, done = own_share(range(len(items))), []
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


class Stop:
    """Lets every process end its loop at the same step, when one of them has a reason to."""

    own_reason: BaseException | None = None
    reason: BaseException | None = None
    """The one that all processes have heard of."""

    @property
    def is_wanted(self) -> bool:
        return self.own_reason is not None

    def share_reason(self) -> None:
        """Every process must call this, once they have heard that one of them wants to stop."""
        self.reason = next(filter(None, gather_object([self.own_reason])))

    def next(self, items: Iterator[Item]) -> Item | None:
        """The next item, if there is one. One that cannot be read is a reason to stop."""
        try:
            return next(items, None)
        except Exception as error:
            self.own_reason = error
            return None


@contextmanager
def deferred_stop() -> Iterator[Stop]:
    """Put off Ctrl-C, a scheduler's SIGTERM or a read error until the block has ended. A second Ctrl-C acts at once."""
    stop = Stop()

    def put_off(*_: object) -> None:
        stop.own_reason = KeyboardInterrupt()
        signal.signal(signal.SIGINT, signal.default_int_handler)

    signals = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    before = {number: signal.signal(number, put_off) for number in signals}
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    if stop.reason:
        raise stop.reason

"""Calling a function in a process with limits, for a library that a small file can make abort or fill the memory."""

import os
import pickle
import signal
import subprocess
import sys
import threading
import time
import weakref
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from manga109story.errors import Damaged
from manga109story.sources.tree import kept_open
from manga109story.storage.files import MEGABYTE

MAX_MEMORY = 2048 * MEGABYTE  # An image of the most pixels is held a few times over, at 240 MB each.
MAX_SECONDS = 60  # Of CPU, for one call.
ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"), "1"
)

Result = TypeVar("Result")
_calling = threading.Lock()


def call(function: Callable[..., Result], *arguments: object) -> Result:
    """One call at a time. The process serves them until `open_archives` ends, or this one does."""
    with _calling:
        result = _helper().ask(function, arguments)
    if isinstance(result, Exception):
        raise result
    return result


class _Helper:
    def __init__(self) -> None:
        self._start()

    def ask(self, function: Callable[..., Any], arguments: tuple[object, ...]) -> Any:
        try:
            pickle.dump((function, arguments), self._process.stdin)
            self._process.stdin.flush()
            return pickle.load(self._process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            self._stop()
            self._start()
            return _past_the_limit()

    def _start(self) -> None:
        environment = os.environ | ONE_THREAD | {"PYTHONPATH": os.pathsep.join(sys.path)}
        command = [sys.executable, "-P", "-m", __name__]
        self._process: Any = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment)
        self._stop = weakref.finalize(self, _end, self._process)


_helper = kept_open(_Helper)


def _end(process: subprocess.Popen[bytes]) -> None:
    with suppress(OSError), process:
        process.kill()


def _past_the_limit() -> Damaged:
    return Damaged(
        f"it is damaged, or takes past the limit of {MAX_MEMORY // MEGABYTE:,} MB or {MAX_SECONDS} s to read"
    )


def _limit() -> None:
    if sys.platform == "win32":
        return
    import resource

    seconds = int(time.process_time()) + MAX_SECONDS
    for kind, value in ((resource.RLIMIT_DATA, MAX_MEMORY), (resource.RLIMIT_CPU, seconds), (resource.RLIMIT_CORE, 0)):
        with suppress(ValueError):  # A lower limit is in force.
            resource.setrlimit(kind, (value, resource.getrlimit(kind)[1]))


def _serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The build answers Ctrl-C.
    with suppress(EOFError, BrokenPipeError):
        while True:
            function, arguments = pickle.load(sys.stdin.buffer)
            _limit()
            try:
                result = function(*arguments)
            except MemoryError:
                result = _past_the_limit()
            except Exception as error:  # It is raised in the caller.
                result = error
            pickle.dump(result, sys.stdout.buffer)
            sys.stdout.flush()
    os._exit(0)  # Without flushing to a caller that is gone.


if __name__ == "__main__":
    _serve()

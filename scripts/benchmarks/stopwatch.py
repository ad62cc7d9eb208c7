"""Timing for every benchmark: of code in this process, and of a command in a process of its own (Unix only)."""

import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

SHOWN_ON_FAILURE = 3000  # Characters of output: enough for the end of a traceback.


class Stopwatch:
    """Adds up seconds under each name, by the clock and of CPU time: `with watch("step"): ...`."""

    def __init__(self) -> None:
        self.clock: Counter = Counter()
        self.cpu: Counter = Counter()

    @contextmanager
    def __call__(self, name: str) -> Iterator[None]:
        clock, cpu = time.perf_counter(), time.process_time()
        yield
        self.clock[name] += time.perf_counter() - clock
        self.cpu[name] += time.process_time() - cpu


def best_cpu(jobs: Mapping[str, Callable[[], object]], repeats: int) -> dict[str, float]:
    """Each job's least CPU time. The jobs take turns, so that other load falls on all alike."""
    watches = [Stopwatch() for _ in range(repeats)]
    for watch in watches:
        for name, job in jobs.items():
            with watch(name):
                job()
    return {name: min(watch.cpu[name] for watch in watches) for name in jobs}


class Usage(NamedTuple):
    """What a process used, and what it wrote to stdout and stderr."""

    clock: float
    cpu: float
    megabytes: float
    """The peak. It starts from the parent's, so keep the parent small."""
    output: str

    def line(self, job: str) -> str:
        return f"{job:<36}{self.clock:8.2f} s {self.cpu:8.2f} s of CPU {self.megabytes:6.0f} MB"


def run(command: Sequence[str | Path]) -> Usage:
    """Run a command to its end. If it fails, the benchmark exits with the end of its output."""
    with tempfile.TemporaryFile() as log:
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        clock = time.perf_counter() - start
        log.seek(0)
        output = log.read().decode(errors="replace")
    if status:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{output[-SHOWN_ON_FAILURE:]}")
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return Usage(clock, usage.ru_utime + usage.ru_stime, megabytes, output)


def time_python(job: str, *arguments: str, say: bool = False) -> None:
    """Run Python with these arguments, and print its time and memory. `say` adds the last line of its output."""
    used = run([sys.executable, *arguments])
    last = used.output.strip().rpartition("\n")[2] if say else ""
    print(f"{used.line(job)}  {last}", flush=True)


def time_command(package: str, python: bool, job: str, /, *arguments: str, **options: object) -> None:
    """Time the command that is the first word of `job`."""
    time_python(job, *invocation(package, python, job.split()[0].rstrip(","), *arguments, **options))


def invocation(package: str, python: bool, command: str, /, *arguments: str, **options: object) -> list[str]:
    """Python's arguments for a command, as it is typed or as a script calls its function."""
    if python:
        return ["-c", f"import {package}; {package}.{command.replace('-', '_')}(*{arguments!r}, **{options!r})"]
    named = ((option.replace("_", "-"), value) for option, value in options.items())
    flags = [f"--no-{option}" if value is False else f"--{option}={value}" for option, value in named]
    return ["-m", package, command, *arguments, *flags]


def markdown(table: Sequence[Sequence[str]]) -> str:
    """The first row is the heading."""
    heading, *rows = (f"| {' | '.join(row)} |" for row in table)
    return "\n".join([heading, "|" + "---|" * len(table[0]), *rows])

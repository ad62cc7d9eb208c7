"""Timing a command in a process of its own, from the command line or as the Python function. Unix only."""

import os
import subprocess
import sys
import time
from pathlib import Path


def timed(job: str, *arguments: str, say: bool = False) -> None:
    """Run Python with these arguments, and print its time and memory. `say` adds the last line of its output."""
    with Path("benchmark.log").open("a+", encoding="utf-8") as log:
        start = time.perf_counter()
        process = subprocess.Popen([sys.executable, *arguments], stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        clock = time.perf_counter() - start
        log.seek(0)
        last = "".join(log.readlines()[-1:]).strip()
    if status:
        sys.exit(f"{job} failed: {last}")
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    cpu = usage.ru_utime + usage.ru_stime
    print(f"{job:<28}{clock:8.2f} s {cpu:8.2f} s of CPU {megabytes:6.0f} MB  {last if say else ''}", flush=True)


def command(package: str, python: bool, job: str, /, *arguments: str, **options: object) -> None:
    """Time the command that is the first word of `job`."""
    name = job.split()[0].rstrip(",")
    if python:
        timed(job, "-c", f"import {package}; {package}.{name}(*{arguments!r}, **{options!r})")
    else:
        flags = (f"--{option.replace('_', '-')}={value}" for option, value in options.items())
        timed(job, "-m", package, name, *arguments, *flags)

"""Killing a command at a random write, or filling the disk at one, and checking what a user is left with.

Commands run in forks of this process, so that imports are paid for once. The disk is a real one, a tmpfs, so this
runs as a process of its own in a mount namespace: see `tried`. The commands are in `fault_cases`.
"""

import itertools
import json
import multiprocessing
import os
import random
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import chdir
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from manga109story.storage import files
from testbed import fault_cases
from testbed.fault_cases import CASES, Case
from testbed.loopback import Loopback

PRIVATE = ["unshare", "--map-root-user", "--mount"]
WRITES = ("os.rename", "os.remove", "os.mkdir", "os.rmdir", "os.symlink")  # Audit events, besides `open`.
ROOMY = 1 << 30
BLOCK = 4096
LATEST_KILL = 0.002  # Seconds after the chosen write began.
DEADLINE = 120  # Seconds, for one command.


class Run(NamedTuple):
    status: int
    writes: int
    errors: str


class Outcome(NamedTuple):
    stopped: dict[str, int]
    """For each kind of fault, how many runs it stopped. A run may end before it needs more room."""
    problems: list[str]


def can_mount() -> bool:
    trial = [*PRIVATE, "mount", "-t", "tmpfs", "trial", tempfile.gettempdir()]
    return bool(shutil.which("unshare")) and not subprocess.run(trial, capture_output=True).returncode


def tried(names: list[str], trials: int, seed: int = 0) -> Iterator[tuple[str, Outcome]]:
    """Kill each case's command so many times, and fill its disk as often."""
    with tempfile.TemporaryDirectory() as folder:
        command = [*PRIVATE, sys.executable, "-m", __name__, folder, str(trials), str(seed), *names]
        environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1]), "OMP_NUM_THREADS": "1"}
        with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as process:
            for name, line in zip(names, process.stdout, strict=True):
                yield name, Outcome(*json.loads(line))


def kill(disk: Path, chance: random.Random) -> None:
    """SIGALRM, unhandled, ends a process as SIGKILL does, and also in the middle of a library's own write."""
    if chance.random() < 0.5:
        os.kill(os.getpid(), signal.SIGKILL)
    signal.setitimer(signal.ITIMER_REAL, chance.uniform(1e-6, LATEST_KILL))


def fill(disk: Path, chance: random.Random) -> None:
    """Leave no room, or a little."""
    while not _resize(disk, shutil.disk_usage(disk).used + BLOCK * chance.choice([0, 0, 1, 4])):
        pass  # Another thread wrote meanwhile.


def _resize(disk: Path, size: int) -> bool:
    return not subprocess.run(["mount", "-o", f"remount,size={size}", disk], capture_output=True).returncode


def forked(function: Callable[[], Any]) -> tuple[int, Any, str]:
    """A process's exit status, the function's result, and what it wrote to stderr."""
    receiver, sender = multiprocessing.Pipe(duplex=False)
    with os.fdopen(os.memfd_create("stderr"), "w+", errors="replace") as errors:

        def child() -> None:
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
            os.dup2(errors.fileno(), 2)
            sender.send(function())

        process = multiprocessing.get_context("fork").Process(target=child)
        process.start()
        sender.close()
        try:
            result = receiver.recv() if receiver.poll(DEADLINE) else process.kill()
        except EOFError:
            result = None
        process.join()
        errors.seek(0)
        return process.exitcode, result, errors.read()


def run(command: str, at: int = -1, fault: Callable[[], None] | None = None) -> Run:
    """Run a command line, with a fault just before the write of that number."""

    def counted() -> tuple[int, int]:
        count = itertools.count()

        def hook(event: str, details: tuple[Any, ...]) -> None:
            is_write = event in WRITES or (event == "open" and details[2] & (os.O_WRONLY | os.O_RDWR))
            if is_write and next(count) == at:
                fault()

        program, *arguments = shlex.split(command)
        sys.addaudithook(hook)
        return fault_cases.PROGRAMS[program](arguments), next(count)

    status, result, errors = forked(counted)
    return Run(*(result or (status, 0)), errors)


class Trials:
    """One case. The current folder is on `disk`, and holds the project as it is before the command."""

    def __init__(self, case: Case, disk: Path, server: Loopback) -> None:
        self.case, self.disk, self.server = case, disk, server
        for command in case.before:
            _checked(run(command))
        self.start = _copy(Path.cwd(), disk.with_name("start"))
        self.command, self.precious = case.command.format(server=server.url), fault_cases.precious()
        self._reset()
        self.old = self._read()
        self.writes = _checked(run(self.command)).writes
        self.files, self.asked = _outputs(), len(server.cast_requests)
        _, self.new, errors = forked(case.read)
        assert self.new and self.new != self.old, f"`{self.command}` changed nothing that can be read. {errors}"

    def outcome(self, trials: int, chance: random.Random) -> Outcome:
        outcome = Outcome({"kill": 0, "fill": 0}, [])
        for fault in kill, fill:
            for at in chance.sample(range(self.writes), min(trials, self.writes)):
                self._reset()
                broken = run(self.command, at, partial(fault, self.disk, random.Random(chance.random())))
                _resize(self.disk, ROOMY)
                outcome.stopped[fault.__name__] += broken.status != 0
                problems = [*(_unexplained(broken) if fault is fill else []), *self._left(broken), *self._rerun()]
                outcome.problems.extend(f"{fault.__name__} at write {at}: {problem}" for problem in problems)
        return outcome

    def _reset(self) -> None:
        for entry in Path.cwd().iterdir():
            entry.unlink() if entry.is_symlink() or entry.is_file() else shutil.rmtree(entry)
        shutil.copytree(self.start, Path.cwd(), symlinks=True, dirs_exist_ok=True)
        self.server.cast_requests.clear()

    def _read(self) -> dict[str, str] | None:
        """None if the result does not open."""
        return forked(self.case.read)[1]

    def _left(self, broken: Run) -> Iterator[str]:
        found = self._read()
        if broken.status == 0 and found != self.new:
            yield "it reported success without the whole result"
        elif found is None:
            if self.old and not self.case.may_close:
                yield "the earlier result no longer opens"
        elif not self.case.is_whole(found, self.old or {}, self.new):
            yield "a half result opens"
        if lost := self.precious - fault_cases.precious():
            yield f"this was lost: {min(lost)[:200]}"

    def _rerun(self) -> Iterator[str]:
        if (again := run(self.command)).status:
            yield f"the same command then fails: {again.errors[-600:]}"
        elif self._read() != self.new:
            yield "the same command then gives another result"
        elif other := _outputs().items() ^ self.files.items():
            yield f"the same command then leaves another {min(other)[0]}"
        if len(self.server.cast_requests) > self.asked + 1:  # One may have been in flight.
            yield "a reply was paid for twice"


def _unexplained(broken: Run) -> Iterator[str]:
    last = broken.errors.strip().rpartition("\n")[2]
    if broken.status and (broken.status != 1 or "Traceback" in broken.errors or "is full" not in last):
        yield f"status {broken.status} without a plain message: {broken.errors[-600:]}"


def _checked(done: Run) -> Run:
    assert done.status == 0, done.errors
    return done


def _outputs() -> dict[str, str]:
    found = (path for path in Path(fault_cases.OUT).rglob("*") if path.is_file())
    return {str(path): files.sha256(path) for path in found if not fault_cases.may_differ(path)}


def _copy(folder: Path, to: Path) -> Path:
    shutil.rmtree(to, ignore_errors=True)
    return shutil.copytree(folder, to, symlinks=True)


def _main(folder: Path, trials: int, seed: int, names: list[str]) -> None:
    disk, project = folder / "disk", folder / "disk" / "project"
    disk.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={ROOMY}", "small", disk], check=True)
    tempfile.tempdir = os.environ["TMPDIR"] = str(disk)
    os.environ["HF_DATASETS_CACHE"] = str(folder / "cache")
    fault_cases.import_ahead(names)
    project.mkdir()
    with chdir(project):
        status, _, errors = forked(partial(fault_cases.prepare, folder / "inputs", names))
        assert status == 0, errors
    prepared = _copy(project, folder / "prepared")
    with Loopback() as server:
        for name in names:
            with chdir(_copy(prepared, project)):
                outcome = Trials(CASES[name], disk, server).outcome(trials, random.Random(f"{seed} {name}"))
            print(json.dumps(outcome), flush=True)


if __name__ == "__main__":
    _main(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]), sys.argv[4:])

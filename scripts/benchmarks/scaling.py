"""Measure what bounds `build` on many cores, and what a kill costs, on any source (Unix only).

python -m scripts.benchmarks.scaling SOURCE [--no-ocr]
"""

import contextlib
import io
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

import tyro

from manga109story import build, example
from manga109story.building import pools

POLL_SECONDS = 0.05


@contextlib.contextmanager
def new_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder), contextlib.redirect_stderr(io.StringIO()):
        yield Path(folder)


def workers_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def scans_done(folder: Path) -> dict[Path, int]:
    return {path: path.stat().st_mtime_ns for path in folder.glob("*/results/*/*.json")}


def main(source: Path, /, ocr: bool = True, workers: int = 2, kill: bool = True) -> None:
    """Print the CPU time of the build's own process and of its workers, then kill a build halfway and go on."""
    source = source.resolve()
    with new_folder() as folder:  # So that imports are not counted.
        example(folder / "warm", books=1, spreads=1)
        build(folder / "warm")
    with new_folder() as folder, patch.object(pools, "local", lambda *_: pools.processes(workers)):
        own, theirs = time.process_time(), workers_cpu()
        build(source, ocr=ocr)
        own, theirs, scans = time.process_time() - own, workers_cpu() - theirs, len(scans_done(folder))
    print(
        f"{scans} scans: {own / scans * 1000:.1f} ms each in the build, {theirs / scans * 1000:.0f} ms in its workers"
    )
    print(f"The build's own process can keep {theirs / own:.0f} workers busy.")
    if not kill:
        return
    with new_folder() as folder:
        command = [sys.executable, "-m", "manga109story", "build", source, f"--workers={workers}"]
        with subprocess.Popen([*command, "--ocr" if ocr else "--no-ocr"], stderr=subprocess.DEVNULL) as process:
            while process.poll() is None and len(scans_done(folder)) < scans // 2:
                time.sleep(POLL_SECONDS)
            process.kill()
        saved, start = scans_done(folder), time.process_time()
        build(source, ocr=ocr, workers=workers)
        rest, now = time.process_time() - start, scans_done(folder)
    again = sum(now[path] != stamp for path, stamp in saved.items())
    print(f"Killed after {len(saved)} scans, of which {again} were done again. The rest took {rest:.1f} s of CPU,")
    print(f"where the whole build had taken {own + theirs:.1f} s.")


if __name__ == "__main__":
    tyro.cli(main)

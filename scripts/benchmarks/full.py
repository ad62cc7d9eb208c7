"""Run every toolkit command on a release, such as a stand-in (see stand_in.py), and print each one's time and memory.

python -m scripts.benchmarks.full RELEASE FOLDER [--python] [--build-only]
"""

import os
from functools import partial
from pathlib import Path

import tyro

from scripts.benchmarks.stopwatch import time_command, time_python
from testbed.loopback import Loopback, Request, Response, captions, completion

FIRST_ROW = """
import time
from datasets import load_dataset
start = time.perf_counter()
next(iter(load_dataset("manga109story", streaming=True)["train"]))["image"].load()
print(f"{time.perf_counter() - start:.2f} s from the call to the first row")
"""
LOAD = """
import time
from datasets import load_dataset
start = time.perf_counter()
rows = load_dataset("manga109story", cache_dir="cache").num_rows
print(f"{time.perf_counter() - start:.2f} s from the call to {rows}")
"""


def reply(request: Request) -> Response:
    """With a count of tokens that grows with the request, or a crowded page would seem to have been cut short."""
    return completion(captions(request), usage=(1000 + len(request.text) // 3, 200))


def on_disk(folder: str = "") -> dict[Path, tuple[int, int]]:
    found = ((path, path.stat()) for path in Path("manga109story-data", folder).rglob("*"))
    return {path: (stat.st_blocks * 512, stat.st_mtime_ns) for path, stat in found}


def main(release: Path, folder: Path, /, python: bool = False, build_only: bool = False) -> None:
    """Run the benchmark.

    Args:
        release: The zip or folder to build from.
        folder: Where to work. It should be new, and have room for three times the release.
        python: Call each function from a script, in place of the command line.
        build_only: Stop after the build and the rebuild.
    """
    source, toolkit = str(release.resolve()), partial(time_command, "manga109story", python)
    folder.mkdir(parents=True, exist_ok=True)
    os.chdir(folder)
    os.environ.pop("MANGA109STORY_WORKSPACE", None)
    toolkit("build", source)
    toolkit("build, nothing changed", source)
    if build_only:
        return
    before, images = on_disk(), on_disk("images")
    with Loopback(reply, keep=False) as server:
        toolkit("caption, instant replies", "full", model="loopback", base_url=server.url)
    added = sum(size for path, (size, _) in on_disk().items() if path not in before)
    print(f"the set added {added / 1e6:.0f} MB; images untouched: {on_disk('images') == images}")
    for name in ("--help", "build --help", "caption --help"):
        time_python(name, "-m", "manga109story", *name.split())
    toolkit("status")
    toolkit("use", "full")
    toolkit("link")
    toolkit("show")
    time_python("load_dataset, streaming", "-c", FIRST_ROW, say=True)
    time_python("load_dataset, cold cache", "-c", LOAD, say=True)
    toolkit("shards", "shards")
    toolkit("export", "export")
    time_python("compare", "-m", "manga109story", "compare", "full", "annotations", "--no-pictures")
    toolkit("stats")
    toolkit("pack", "full", "full.pack")
    toolkit("unpack", "full.pack", name="restored")
    toolkit("clean")
    toolkit("example, 24 spreads", "books")


if __name__ == "__main__":
    tyro.cli(main)

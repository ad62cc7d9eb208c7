"""Time every toolkit command on the example books and on a large source, and print the table of docs/benchmarks.md.

python -m scripts.benchmarks.full SOURCE STORY.json
"""

import compileall
import contextlib
import json
import multiprocessing
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import tyro

import manga109story
from scripts.benchmarks.replies import Replies
from scripts.benchmarks.stopwatch import Usage, invocation, markdown, run
from testbed.loopback import Loopback

Job = tuple[str, list[str]]
"""A row of the table, and Python's arguments."""

FIRST_IMAGE = "next(iter({}['train']))['image'].load()"
LOAD_DATASET = "from datasets import load_dataset; " + FIRST_IMAGE.format("load_dataset('manga109story', streaming={})")
LOAD = "from manga109story import load; next(iter(load(unit={!r})['train']))"
# What is left is reading the rows, caching the vectors, scoring, and storing and publishing the scores.
CHECK_WITH_RANDOM_VECTORS = """
import types, numpy, manga109story
from manga109story.checking.embeddings import Embeddings
chance = numpy.random.default_rng(0)
embed = lambda inputs: (chance.random((len(inputs), 768), "float32") - 0.5) / 8
words = lambda text: len(text.split())
Embeddings.network = types.SimpleNamespace(length=64, tokens=words, texts=embed, pictures=embed)
Embeddings._crops = lambda _, page: page.panels
manga109story.check("imported")
"""


def write_importable(name: str, out: Path) -> None:
    """A stored set as another pipeline would give it."""
    with out.open("w") as file:
        for journal in sorted(Path("manga109story-data", "captions", name, "books").glob("*.jsonl")):
            for stored in map(json.loads, filter(None, journal.read_bytes().splitlines())):
                panels = [{"number": n, "caption": text} for n, text in enumerate(stored["panels"].values(), 1)]
                print(json.dumps({"id": stored["page"], "panels": panels, "story": stored["story"]}), file=file)


def jobs(source: str, url: str, python: bool) -> Iterator[Job]:
    """Each is run before the next is asked for."""
    toolkit = partial(invocation, "manga109story", python)
    yield "`example`", toolkit("example", "books")
    yield "`build`", toolkit("build", source)
    yield "`build` again", toolkit("build", source)
    yield "`cast --model`", toolkit("cast", model="loopback", base_url=url)
    yield "`caption`", toolkit("caption", "full", model="loopback", base_url=url)
    yield "`status`", toolkit("status")
    yield "`use`", toolkit("use", "full")
    yield "`link`", toolkit("link")
    yield "`show`", toolkit("show")
    yield "`stats`", toolkit("stats")
    yield "`compare --no-pictures`, two sets", toolkit("compare", "full", "annotations", pictures=False)
    yield "`shards`", toolkit("shards", "out")
    shutil.rmtree("out")
    yield "`export`, as Parquet", toolkit("export", "out")
    shutil.rmtree("out")
    yield "`pack`", toolkit("pack", "full", "full.pack")
    yield "`unpack`", toolkit("unpack", "full.pack", name="unpacked")
    yield "`remove`", toolkit("remove", "unpacked")
    yield "`restore`", toolkit("restore", "unpacked")
    write_importable("full", Path("full.jsonl"))
    yield "`import-captions`", toolkit("import-captions", "imported", "full.jsonl")
    yield "`clean`", toolkit("clean")
    if python:
        yield "`check`, without its network", ["-c", CHECK_WITH_RANDOM_VECTORS]
        yield "`load_dataset`", ["-c", LOAD_DATASET.format(False)]
        yield "`load_dataset`, streaming", ["-c", LOAD_DATASET.format(True)]
        for unit in ("page", "panel", "character"):
            yield f'`load(unit="{unit}")`', ["-c", LOAD.format(unit)]
    else:
        yield "`--help`", toolkit("--help")
        yield "`build --help`", toolkit("build", "--help")


def timed(source: str, url: str, python: bool, scratch: Path | None) -> dict[str, Usage]:
    found = {}
    with tempfile.TemporaryDirectory(dir=scratch) as folder, contextlib.chdir(folder):
        os.environ["HF_DATASETS_CACHE"] = str(Path.cwd() / "cache")
        for job, arguments in jobs(source, url, python):
            used = found[job] = run([sys.executable, *arguments])
            print(used.line(job), file=sys.stderr)
    return found


def main(source: Path, story: Path, /, scratch: Path | None = None) -> None:
    """Print each job's seconds as it ends, and then the table of CPU times.

    Args:
        source: A zip or folder in Manga109's layout, with characters. See stand_in.py.
        story: The open pages' story.json, whose captions the server replies with.
        scratch: Where to work, if not in the temporary folder. It needs room for twice the source.
    """
    os.environ.pop("MANGA109STORY_WORKSPACE", None)
    compileall.compile_dir(Path(manga109story.__file__).parent, quiet=1)  # As an install does.
    server = Loopback(Replies(story), keep=False)
    # In this process its threads would add to the memory from which each job's peak starts.
    multiprocessing.get_context("fork").Process(target=server.serve_forever, daemon=True).start()
    command, function = (timed("books", server.url, python, scratch) for python in (False, True))
    large = timed(str(source.resolve()), server.url, True, scratch)
    del large["`example`"]
    table = [["job", "small, as a command", "small, from Python", "large", "large, peak MB"]]
    for job in function | command:
        small = [f"{each[job].cpu:.2f}" if job in each else "" for each in (command, function)]
        used = large.get(job)
        figures = [f"{used.cpu:.1f}", f"{used.megabytes:.0f}"] if used else ["", ""]
        table.append([job, *small, *figures])
    print(markdown(table))


if __name__ == "__main__":
    tyro.cli(main)

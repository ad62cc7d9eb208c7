"""Time `build` and the export of panels beside the plain recipes, and print the table of docs/benchmarks.md.

python -m scripts.benchmarks.build RELEASE
"""

import contextlib
import io
import tempfile
from pathlib import Path
from typing import Any

import datasets
import tyro
from PIL import Image

from manga109story import build, export, load
from scripts.benchmarks.stopwatch import best_cpu, markdown


def halves(path: Path) -> list[Image.Image]:
    spread = Image.open(path)
    width, height = spread.size
    return [spread.crop((width // 2, 0, width, height)), spread.crop((0, 0, width // 2, height))]


def crop(pages: dict[str, list[Any]]) -> dict[str, list[Any]]:
    pairs = [(image, panel) for image, panels in zip(pages["image"], pages["panels"], strict=True) for panel in panels]
    return {"image": [image.crop(panel["box"]) for image, panel in pairs], "text": [p["caption"] for _, p in pairs]}


def building(release: Path, repeats: int) -> list[list[str]]:
    spreads = sorted(release.glob("images/*/*.jpg"))

    def floor() -> None:
        for path in spreads:
            for half in halves(path):
                half.save(io.BytesIO(), "JPEG", quality=92)

    def plain() -> None:
        for path in spreads:
            for half in halves(path):
                datasets.Image().encode_example(half)

    jobs = {
        "`build`, with outlines, order, bubble masks and tables": lambda: build(
            release, workers=1, workspace=tempfile.mkdtemp(dir=".")
        ),
        "one JPEG decode and two encodes": floor,
        "two crops handed to `datasets.Image`, which writes PNG": plain,
    }
    return rows(best_cpu(jobs, repeats), len(spreads), "spread")


def exporting(repeats: int) -> list[list[str]]:
    pages = datasets.concatenate_datasets(list(load().values())).select_columns(["image", "panels"])
    jobs = {
        "`export --format imagefolder`, which writes JPEG": lambda: export(
            tempfile.mkdtemp(dir="."), format="imagefolder"
        ),
        "crops through `datasets.map`, which writes PNG": lambda: pages.map(
            crop, batched=True, batch_size=16, remove_columns=["panels"], keep_in_memory=True
        ),
    }
    return rows(best_cpu(jobs, repeats), sum(map(len, pages["panels"])), "panel")


def rows(seconds: dict[str, float], count: int, unit: str) -> list[list[str]]:
    """The first job is the toolkit's."""
    ours = next(iter(seconds.values()))
    return [[job, f"{1000 * each / count:.1f} ms a {unit}", f"{each / ours:.2f}×"] for job, each in seconds.items()]


def main(release: Path, /, repeats: int = 2) -> None:
    """Print each job's best CPU time, with the jobs taking turns.

    Args:
        release: A folder in Manga109's layout.
    """
    release = release.resolve()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder), contextlib.redirect_stderr(io.StringIO()):
        table = [["job", "CPU time", "against the toolkit"], *building(release, repeats), *exporting(repeats)]
    print(markdown(table))


if __name__ == "__main__":
    tyro.cli(main)

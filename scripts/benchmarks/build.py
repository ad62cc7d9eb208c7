"""Time `build` on one core beside the plain recipe and the JPEG floor, on a folder in Manga109's layout.

python -m scripts.benchmarks.build RELEASE
"""

import contextlib
import io
import tempfile
from pathlib import Path

import datasets
import tyro
from PIL import Image

from manga109story import build
from scripts.benchmarks.stopwatch import best_cpu


def halves(path: Path) -> list[Image.Image]:
    spread = Image.open(path)
    width, height = spread.size
    return [spread.crop((width // 2, 0, width, height)), spread.crop((0, 0, width // 2, height))]


def main(release: Path, /, repeats: int = 5) -> None:
    """Print the best CPU time a spread of each job, with the jobs interleaved."""
    spreads = sorted(release.glob("images/*/*.jpg"))
    release = release.resolve()

    def floor() -> None:
        for path in spreads:
            for half in halves(path):
                half.save(io.BytesIO(), "JPEG", quality=92)

    def plain() -> None:
        for path in spreads:
            for half in halves(path):
                datasets.Image().encode_example(half)

    def ours() -> None:
        with (
            tempfile.TemporaryDirectory() as folder,
            contextlib.chdir(folder),
            contextlib.redirect_stderr(io.StringIO()),
        ):
            build(release, workers=1, workspace="workspace")

    best = best_cpu({"JPEG floor": floor, "plain recipe": plain, "build": ours}, repeats)
    for name, seconds in best.items():
        print(f"{name:<14}{seconds * 1000 / len(spreads):7.1f} ms a spread")
    print(f"build is {best['plain recipe'] / best['build']:.1f}× the plain recipe's speed")
    print(f"build takes {best['build'] / best['JPEG floor']:.1f}× the floor's time")


if __name__ == "__main__":
    tyro.cli(main)

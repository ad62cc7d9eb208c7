"""Time the export of panels beside cropping them through `datasets.map`, each in a process of its own.

python -m scripts.benchmarks.export WORKSPACE [--limit PAGES]
"""

import sys
import tempfile
from pathlib import Path

import tyro

from scripts.benchmarks.stopwatch import run

EXPORT = """
import sys, manga109story
manga109story.export(sys.argv[1], workspace=sys.argv[2], format="imagefolder")
"""
# Only the map is timed. It decodes each page once, and `datasets` stores the crops as it does by default, as PNG.
MAP = """
import sys, time, datasets, manga109story

def crop(pages):
    pairs = [(image, panel) for image, panels in zip(pages["image"], pages["panels"]) for panel in panels]
    return {"image": [image.crop(panel["box"]) for image, panel in pairs], "text": [p["caption"] for _, p in pairs]}

pages = datasets.concatenate_datasets(list(manga109story.load(workspace=sys.argv[2]).values()))
pages = pages.select_columns(["image", "panels"]).shuffle(seed=0).select(range(min(len(pages), int(sys.argv[3]))))
start = time.process_time()
panels = pages.map(crop, batched=True, batch_size=16, remove_columns=["panels"], cache_file_name=sys.argv[1])
print("\\n", len(panels), time.process_time() - start)
"""


def main(workspace: Path, /, limit: int = 200, scratch: Path | None = None) -> None:
    """Print the CPU time a panel, and the peak memory. The export's time is the whole command's.

    Args:
        workspace: A built workspace, all of which is exported.
        limit: How many of its pages, chosen at random, go through `map`.
        scratch: Where to write, if not in the temporary folder. The export takes a little more room than the images.
    """
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        out = Path(folder, "export")
        first, again = (run([sys.executable, "-c", EXPORT, out, workspace]) for _ in range(2))
        panels = sum(1 for _ in out.glob("*/*.jpg"))
        mapped = run([sys.executable, "-c", MAP, Path(folder, "crops.arrow"), workspace, str(limit)])
    count, seconds = map(float, mapped.output.split()[-2:])
    for job, its_panels, cpu, megabytes in (
        ("export", panels, first.cpu, first.megabytes),
        ("export again", panels, again.cpu, again.megabytes),
        ("datasets.map", count, seconds, mapped.megabytes),
    ):
        print(f"{job:<14}{its_panels:9,.0f} panels {1000 * cpu / its_panels:7.2f} ms a panel {megabytes:6.0f} MB")
    print(f"export is {seconds / count / (first.cpu / panels):.1f}× as fast as datasets.map")


if __name__ == "__main__":
    tyro.cli(main)

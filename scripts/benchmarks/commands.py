"""Run every command of the model on some shards, and print each one's time and memory.

python -m scripts.benchmarks.commands SHARDS FOLDER [--large] [--python]
"""

import os
from functools import partial
from pathlib import Path

import tyro

from scripts.benchmarks.stopwatch import time_command, time_python

STORY = 'Ruby says "Where is my hat?" Bolt says "Not here." Moss looks up. Pip says 「見つけた！」 They laugh.'
# The real Stable Diffusion VAE, and a T5 that fits beside the transformer.
ENCODERS = {"vae": "stabilityai/sd-vae-ft-mse", "text_encoder": "google-t5/t5-small", "text_width": 512}
IN_MEMORY = """
import time
from reference_model import MangaDiffusion
start = time.perf_counter()
pipeline = MangaDiffusion.from_pretrained("run")
loaded = time.perf_counter()
pipeline({story!r})
first = time.perf_counter()
pipeline({story!r}, seed=1)
seconds = loaded - start, first - loaded, time.perf_counter() - first
print("%.2f s to load, %.2f s for a page, %.2f s for the next" % seconds)
"""


def main(shards: Path, folder: Path, /, large: bool = False, python: bool = False) -> None:
    """Run the benchmark. No metric's network is downloaded, so `evaluate` uses those that are here.

    Args:
        shards: With --large, of a few pages only.
        folder: Where to work. It should be new, and with --large have room for 15 GB.
        large: The `layout` preset from a random start, with one sampling step, in place of `tiny-layout`.
        python: Call each function from a script, in place of the command line.
    """
    source, model = str(shards.resolve()), partial(time_command, "reference_model", python)
    folder.mkdir(parents=True, exist_ok=True)
    os.chdir(folder)
    os.environ["HF_HUB_OFFLINE"] = "1"
    for name in ("--help", "train --help", "generate --help"):
        time_python(name, "-m", "reference_model", *name.split())
    model("prompts", shards=source, out="prompts.jsonl")
    if large:
        settings = {"shards": "encoded", "init": "random", "sample_steps": 1, **ENCODERS}
        model("encode", "layout", shards=source, out="encoded", **ENCODERS)
        model("train, 4 steps at depth 4", "layout", run="shallow", depth=4, steps=4, **settings)
        model("train, to step 0", "layout", run="run", steps=0, **settings)
    else:
        model("train, 100 steps", "tiny-layout", shards=source, run="run", steps=100)
        model("generate example", "example", story=STORY, out="example.png")
    model("generate, one page", "run", story=STORY, out="page.png")
    model("redraw", "run", "page.png", panel=2, out="page.png")
    if not large:
        model("generate, 40 pages", "run", story=" ".join([STORY] * 40), out="story.cbz")
    time_python("MangaDiffusion", "-c", IN_MEMORY.format(story=STORY), say=True)
    model("evaluate --run", run="run", shards=source, out="scores")
    model("evaluate --images", images="scores/pages", shards=source, out="again")
    model("evaluate --run, resumed when done", run="run", shards=source, out="scores")
    model("table", "scores", "again", out="table.md")


if __name__ == "__main__":
    tyro.cli(main)

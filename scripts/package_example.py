"""Put a run of the `example` preset into the package, with pictures of the usual cast: package_example.py RUN"""

from pathlib import Path

import numpy as np
import tyro
import yaml
from PIL import Image

from manga109story.examples.cast import BODY, CAST, CastMember, draw_character
from manga109story.examples.pen import Pen, bounds
from reference_model import checkpoint, runs

SIDE = 256
LOOKS = {"Ruby": "a red cat", "Bolt": "a blue robot", "Pip": "a yellow chick", "Moss": "a green frog"}


def portrait(member: CastMember) -> Image.Image:
    pen = Pen.in_square(np.full((SIDE + 1, SIDE + 1, 3), 255, np.uint8), 0, 0, SIDE)
    draw_character(pen, member, "calm")
    return Image.fromarray(pen.canvas).crop(bounds(pen.pixels(BODY)))


def main(run: Path, /) -> None:
    runs.EXAMPLE.mkdir(exist_ok=True)
    weights = {name: each.half() for name, each in checkpoint.averaged_weights(run / runs.MODEL).items()}
    checkpoint.write(runs.EXAMPLE / runs.MODEL, runs.read_header(run / runs.MODEL).without_paths(), weights)
    for member in CAST:
        portrait(member).save(runs.EXAMPLE / f"{member.name}.png", optimize=True)
    cast = [{"name": each.name, "look": LOOKS[each.name], "picture": f"{each.name}.png"} for each in CAST]
    (runs.EXAMPLE / runs.CAST).write_text(yaml.safe_dump(cast, sort_keys=False), encoding="utf-8")


if __name__ == "__main__":
    tyro.cli(main)

"""Run docs/tutorial.md, and put the output and pictures into it: python -m scripts.write_tutorial"""

import re
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image

from testbed.tutorial import PAGE, STEP, output

PICTURES = {"row.png": "row.jpg", "page.png": "tutorial-page.jpg", "table.png": "tutorial-table.jpg"}
LARGEST = (900, 480)


def recorded(step: re.Match[str], folder: Path) -> str:
    """A step that shows no output goes on showing none."""
    printed = output(step["command"], folder)
    return f"$ {step['command']}\n{printed if step['shown'] else ''}"


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        PAGE.write_text(STEP.sub(lambda step: recorded(step, Path(folder)), PAGE.read_text("utf-8")), "utf-8")
        for made, kept in PICTURES.items():
            picture = Image.open(Path(folder, made)).convert("RGB")
            picture.thumbnail(LARGEST, Image.Resampling.LANCZOS)
            picture.save(PAGE.parent / "images" / kept, quality=88, subsampling=0)

import random

import pytest
from PIL import Image, ImageDraw


@pytest.fixture
def draw_book(here):
    """Writes a folder of own pages with three framed panels each. The seed decides the pictures."""

    def draw(name, seed=0, pages=3):
        (here / name).mkdir(parents=True)
        for number in range(pages):
            chance, image = random.Random(f"{seed} {number}"), Image.new("RGB", (414, 585), "white")
            pen, row = ImageDraw.Draw(image), chance.randrange(220, 340)
            for box in ((20, 20, 200, row), (214, 20, 394, row), (20, row + 14, 394, 565)):
                pen.rectangle(box, outline="black", width=3)
                x, y = box[0] + chance.randrange(20, 80), box[1] + chance.randrange(20, 80)
                pen.ellipse((x, y, x + 70, y + 90), "grey", "black", 2)
            image.save(here / name / f"{number + 1}.jpg")
        return here / name

    return draw

"""Encoded pages with random tensors and made-up layouts, for the benchmarks that need no data."""

from collections.abc import Iterator
from random import Random

import torch
from PIL import Image

from reference_model.config import Config
from reference_model.data import Example

CAPTION_TOKENS = 64
PAGES_WITH = {1: 2, 2: 4, 3: 10, 4: 14, 5: 18, 6: 14, 7: 9, 8: 4}  # Panels: 4.8 a page, about as in real manga.


def layout(panels: int, random: Random) -> list:
    """Rows of one or two boxes."""
    rows = random.randint(-(-panels // 2), min(panels, 4))
    doubled = random.sample(range(rows), panels - rows)
    boxes = []
    for row in range(rows):
        cut = random.uniform(0.3, 0.7)
        for left, right in [(cut, 1), (0, cut)] if row in doubled else [(0, 1)]:
            boxes.append((left + 0.02, row / rows + 0.015, right - 0.02, (row + 1) / rows - 0.015))
    return boxes


def layouts(seed: int = 0) -> Iterator[list]:
    random = Random(seed)
    while True:
        yield layout(random.choices(list(PAGES_WITH), list(PAGES_WITH.values()))[0], random)


def page(boxes: list, config: Config, caption_tokens: int = CAPTION_TOKENS) -> Example:
    """Each panel has a bubble in its corner."""
    boxes = [(0, 0, 1, 1)] if config.draws_whole_page else boxes
    tensors = {name: torch.rand(len(boxes), *config.shape) for name in ("mean", "std")}
    lengths = {"blank": 1} | {f"caption{number}": caption_tokens for number in range(len(boxes))}
    tensors |= {name: torch.randn(length, config.text_width).bfloat16() for name, length in lengths.items()}
    bubbles = [(left, top, left + 0.1, top + 0.1) for left, top, _, _ in boxes]
    return Example(str(boxes), Image.new("RGB", (1, 1)), [""] * len(boxes), boxes, bubbles, tensors)

"""Between a page and its canvases (section 4.3). A canvas is the page with all but one panel's box made white."""

import numpy as np
import torch
from einops import rearrange, reduce
from PIL import Image
from torch import Tensor

from manga109story.geometry import area
from manga109story.stories.generator import Figures
from manga109story.stories.layouts import Layout, to_box

WHITE = 1.0  # Pixels run from -1 to 1.
FIGURE_CHANNELS, LEVELS = 6, 127  # A figure canvas is kept in signed bytes.


def masks(boxes: Layout, size: tuple[int, int]) -> Tensor:
    """boxes 1 h w: true inside each box."""
    inside = np.zeros((len(boxes), 1, size[1], size[0]), bool)
    for mask, (left, top, right, bottom) in zip(inside, (to_box(box, size) for box in boxes), strict=True):
        mask[0, top:bottom, left:right] = True
    return torch.from_numpy(inside)


def figure_canvases(figures: Figures, size: tuple[int, int]) -> Tensor:
    """panels 6 h w: each figure's picture stretched to its box, whether a pixel is in a box, and where in it.

    The fourth channel is 1 in a box and -1 outside. Whatever is unknown is 0: a missing picture, or a whole panel.
    """
    canvases = np.zeros((len(figures), FIGURE_CHANNELS, size[1], size[0]), np.int8)
    for canvas, panel in zip(canvases, figures, strict=True):
        canvas[3] = 0 if panel is None else -LEVELS
        placed = [(to_box(figure.box, size), figure.picture) for figure in panel or []]
        for (left, top, right, bottom), picture in sorted(placed, key=lambda each: -area(each[0])):  # Small in front.
            canvas[3, top:bottom, left:right] = LEVELS
            canvas[4, top:bottom, left:right] = np.linspace(-LEVELS, LEVELS, right - left)
            canvas[5, top:bottom, left:right] = np.linspace(-LEVELS, LEVELS, bottom - top)[:, None]
            if picture:
                pixels = np.asarray(picture.convert("RGB").resize((right - left, bottom - top)), np.int16)
                canvas[:3, top:bottom, left:right] = rearrange(pixels - 128, "h w c -> c h w")
    return torch.from_numpy(canvases)


def as_floats(figures: Tensor) -> Tensor:
    return figures / LEVELS


def coarser(mask: Tensor, side: int) -> Tensor:
    """True for each square of this side that the mask touches."""
    rows = reduce(mask.numpy(), "p 1 (h i) w -> p 1 h w", "any", i=side)  # Rows first, in numpy: many times faster.
    return torch.from_numpy(reduce(rows, "p 1 h (w j) -> p 1 h w", "any", j=side))


def to_canvases(page: Image.Image, inside: Tensor) -> Tensor:
    """panels 3 h w, from the page and its panels' `masks`."""
    pixels = rearrange(torch.from_numpy(np.array(page)), "h w c -> c h w") / 127.5 - 1
    return torch.where(inside, pixels, WHITE)


def to_image(pixels: Tensor) -> Image.Image:
    levels = ((pixels.float().cpu() + 1) * 127.5).round().clamp(0, 255).byte()
    return Image.fromarray(rearrange(levels, "c h w -> h w c").numpy())

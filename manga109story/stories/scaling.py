"""A page at another size, and the frames of its panels."""

import math

from PIL import Image, ImageDraw, ImageOps

from manga109story.stories.layouts import Layout, to_box

READABLE_HEIGHT = 1200  # Pixels. A smaller page is scaled up before it is lettered.
FRAME = 1 / 300  # The width of a frame's line, as a share of the page's height: 0.8 mm in a B5 magazine.


def readable_size(size: tuple[int, int]) -> tuple[int, int]:
    scale = math.ceil(READABLE_HEIGHT / size[1])
    return size[0] * scale, size[1] * scale


def rescale(page: Image.Image, layout: Layout, size: tuple[int, int], frames: bool = False) -> Image.Image:
    """The page at another size. Each panel is resized alone, so that it ends exactly at the edge of its box."""
    outside = page.copy()
    for box in layout:
        outside.paste("white", to_box(box, page.size))
    result = outside.resize(size)
    for box in layout:
        left, top, right, bottom = to_box(box, size)
        panel = page.crop(to_box(box, page.size))
        if frames and min(panel.size) > 2:
            panel = ImageOps.crop(panel, 1)  # Or the model's own line would show, blurred, inside ours.
        panel = panel.resize((right - left, bottom - top))
        result.paste(framed(panel, size[1]) if frames else panel, (left, top))
    return result


def framed(panel: Image.Image, page_height: int) -> Image.Image:
    edge = (0, 0, panel.width - 1, panel.height - 1)
    ImageDraw.Draw(panel).rectangle(edge, outline="black", width=math.ceil(page_height * FRAME))
    return panel

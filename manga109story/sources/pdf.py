"""A PDF's pages as image files: a page's own image where that is all that a reader sees, and otherwise a rendering.

PDFium runs in a process of its own, since it is not thread-safe and has no limit on what a page may cost.
"""

import math
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from manga109story.errors import Damaged
from manga109story.sources import confined
from manga109story.sources.tree import MAX_PAGES, File, Tree, on_disk
from manga109story.storage.images import as_bitmap, check_size, decode

DRAWN_SIDE = 2000  # Pixels on the longer side of a page that has no large image to take its resolution from.
LARGE_IMAGE = 0.25  # Of the page's area.
RENDERED_PIXELS = 20_000_000  # An A4 page at 450 dpi.
GLANCE_SIDE, GLANCE_CELLS = 512, 16  # An image is compared with its rendered page by the means of a coarse grid.
SAME_LOOK = 12  # Grey levels. Resampling stays below this, while a flip, a mask or inverted colours go far beyond.
SAME_SHAPE = 0.02
SLACK = 1  # Points, by which programs round a page's size.


def list_pages(path: Path | str) -> Tree:
    path = Path(path).absolute()
    count = confined.call(_count, path)
    if count > MAX_PAGES:
        raise Damaged(f"it is past the limit of {MAX_PAGES:,} pages")
    stamp = on_disk(path).stamp
    return {f"{index + 1:04}.jpg": File(0, stamp, partial(_read, path, index), path) for index in range(count)}


def _read(path: Path | str, index: int, _size: int) -> bytes:
    return confined.call(_page, path, index)


@contextmanager
def _document(path: Path | str) -> Iterator[Any]:
    """It is opened for each page, since an open document keeps every image that it has read."""
    import pypdfium2

    try:
        with Path(path).open("rb") as file, closing(pypdfium2.PdfDocument(file)) as document:
            yield document
    except pypdfium2.PdfiumError as error:
        if error.err_code == pypdfium2.raw.FPDF_ERR_PASSWORD:
            raise Damaged("it needs a password. Save a copy without one") from None
        raise Damaged(f"the PDF is damaged ({str(error).rstrip('.')})") from None


def _count(path: Path | str) -> int:
    with _document(path) as document:
        return len(document)


def _page(path: Path | str, index: int) -> bytes:
    from pypdfium2 import raw

    with _document(path) as document, closing(document[index]) as page:
        painted = list(filter(_is_painted, page.get_objects()))
        images = [each for each in painted if each.type == raw.FPDF_PAGEOBJ_IMAGE]
        for image in images:
            check_size(*image.get_px_size())
        hides_the_rest = len(images) == 1 and painted[-1] is images[0] and max(_margins(page, images[0])) < SLACK
        if (hides_the_rest or len(painted) == len(images) == 1) and (content := _own_image(page, images[0])):
            return content
        return as_bitmap(_rendered(page, _scale(page, images)))


def _is_painted(thing: Any) -> bool:
    """A form only groups other things, and the text that OCR adds to a scan is invisible."""
    from pypdfium2 import raw

    if thing.type == raw.FPDF_PAGEOBJ_TEXT:
        return bool(raw.FPDFTextObj_GetTextRenderMode(thing) != raw.FPDF_TEXTRENDERMODE_INVISIBLE)
    return bool(thing.type != raw.FPDF_PAGEOBJ_FORM)


def _own_image(page: Any, image: Any) -> bytes | None:
    """The page's only image, unless the page turns, crops, stretches, masks or recolours it."""
    if image.get_filters(skip_simple=True) == ["DCTDecode"]:
        content = bytes(image.get_data(decode_simple=True))
    else:
        content = as_bitmap(cv2.cvtColor(np.asarray(image.get_bitmap().to_pil().convert("RGB")), cv2.COLOR_RGB2BGR))
    pixels = decode(content).pixels  # PDFium would fill in a damaged JPEG without an error.
    left, bottom, right, top = _bounds(image)
    margins = _margins(page, image)
    is_whole = min(margins) > -SLACK and min(right - left, top - bottom) > SLACK and not page.get_rotation()
    if not is_whole or abs((right - left) / (top - bottom) * pixels.shape[0] / pixels.shape[1] - 1) > SAME_SHAPE:
        return None
    seen = _rendered(page, GLANCE_SIDE / max(right - left, top - bottom), tuple(max(0, each) for each in margins))
    grids = (cv2.resize(each, (GLANCE_CELLS,) * 2, interpolation=cv2.INTER_AREA) for each in (seen, pixels))
    return content if cv2.absdiff(*grids).max() <= SAME_LOOK else None


def _margins(page: Any, image: Any) -> tuple[float, ...]:
    """From the page's left, bottom, right and top edge to the image's."""
    inner, outer = _bounds(image), page.get_bbox()
    return inner[0] - outer[0], inner[1] - outer[1], outer[2] - inner[2], outer[3] - inner[3]


def _bounds(thing: Any) -> tuple[float, float, float, float]:
    """On the page, also for what lies in a form."""
    bounds = thing.get_bounds()
    while thing := thing.container:
        bounds = thing.get_matrix().on_rect(*bounds)
    return bounds


def _scale(page: Any, images: list[Any]) -> float:
    """Pixels to a point: as in the page's sharpest large image."""
    width, height = page.get_size()
    scales = []
    for image in images:
        left, bottom, right, top = _bounds(image)
        if (area := (right - left) * (top - bottom)) >= LARGE_IMAGE * width * height:
            scales.append(math.sqrt(math.prod(image.get_px_size()) / area))
    # Slightly less, since the size is rounded up.
    scale = max(scales, default=DRAWN_SIDE / max(width, height)) * (1 - 1e-5)
    return min(scale, math.sqrt(RENDERED_PIXELS / (width * height)))


def _rendered(page: Any, scale: float, margins: tuple[float, ...] = (0, 0, 0, 0)) -> np.ndarray:
    """Without readers' notes and highlights."""
    return page.render(scale, crop=margins, draw_annots=False, may_draw_forms=False).to_numpy()[..., :3].copy()

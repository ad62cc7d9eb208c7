"""Image files as people have them, decoded to what a reader would see."""

import io
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import cv2
import numpy as np
import simplejpeg
from PIL import ExifTags, Image, ImageOps

from manga109story.errors import Damaged
from manga109story.storage.files import MEGABYTE

FORMATS = {
    ".jpg": "JPEG",
    ".jpeg": "JPEG",
    ".jfif": "JPEG",
    ".png": "PNG",
    ".webp": "WEBP",
    ".avif": "AVIF",
    ".gif": "GIF",
    ".bmp": "BMP",
    ".tif": "TIFF",
    ".tiff": "TIFF",
}
MAX_BYTES = 256 * MEGABYTE
MAX_PIXELS = 80_000_000  # A B4 spread scanned at 600 dpi has 52 million.
MAX_SIDE = 65_500  # JPEG's own limit.
CAMERA_DATA = ("exif", "xmp")
LOST_PIXELS = re.compile("premature end|bad Huffman|instead of RST", re.IGNORECASE)  # libjpeg's words


class Decoded(NamedTuple):
    content: bytes
    pixels: np.ndarray
    """Upright and opaque, in OpenCV's order of colours."""
    is_plain: bool
    """Whether `content` is a JPEG of exactly `pixels` with no camera data, and so can be stored as it is."""


def is_image(name: str) -> bool:
    return name.lower().endswith(tuple(FORMATS))


def decode(content: bytes) -> Decoded:
    with decoding():
        image = Image.open(io.BytesIO(content), formats=sorted(set(FORMATS.values())))
        check_size(*image.size)
        pixels = _checked_jpeg(content) if image.format == "JPEG" else None
        if pixels is not None and image.mode != "CMYK" and not _is_turned(image):
            return Decoded(content, pixels, is_plain=image.mode == "RGB" and image.info.keys().isdisjoint(CAMERA_DATA))
        return Decoded(content, pixels_of(image), is_plain=False)


def pixels_of(image: Image.Image) -> np.ndarray:
    """Upright and opaque, in OpenCV's order of colours."""
    image.load()
    if _is_turned(image):
        ImageOps.exif_transpose(image, in_place=True)
    return _opaque(image)


def as_bitmap(pixels: np.ndarray) -> bytes:
    """An image file that loses nothing, and has the same bytes on every machine."""
    return cv2.imencode(".bmp", pixels)[1].tobytes()


def check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS or max(width, height) > MAX_SIDE:
        raise _too_large()


def _too_large() -> Damaged:
    return Damaged(f"it is past the limit of {MAX_PIXELS:,} pixels, or {MAX_SIDE:,} on a side")


@contextmanager
def decoding() -> Iterator[None]:
    """Turn Pillow's errors into `Damaged`."""
    try:
        yield
    except Image.DecompressionBombError:
        raise _too_large() from None
    except Image.UnidentifiedImageError:
        raise Damaged("it is not an image") from None
    except (OSError, SyntaxError, ValueError, TypeError, RuntimeError, EOFError, struct.error) as error:
        raise Damaged(f"the image is damaged ({error})") from None


def _checked_jpeg(content: bytes) -> np.ndarray | None:
    """Refuse a JPEG that lost data, which Pillow and OpenCV fill in with grey. None for one that is merely unusual."""
    try:
        return simplejpeg.decode_jpeg(content, "BGR", strict=True)
    except ValueError as error:
        if LOST_PIXELS.search(str(error)):
            raise
        return None


def _is_turned(image: Image.Image) -> bool:
    try:
        return bool(image.getexif().get(ExifTags.Base.Orientation, 1) != 1)
    except (SyntaxError, struct.error):  # Viewers show a picture whose EXIF is garbled, as it is stored.
        return False


def _opaque(image: Image.Image) -> np.ndarray:
    if image.mode.startswith("I"):  # Pillow would clip 16-bit grey at 255, which whitens the page.
        image = image.convert("I").point(lambda value: value / 257)
    elif image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    if image.mode in ("1", "L", "I"):  # Most scans. Pillow would hold each of their pixels in four bytes.
        return cv2.cvtColor(np.asarray(image.convert("L")), cv2.COLOR_GRAY2BGR)
    return cv2.cvtColor(np.asarray(image if image.mode == "RGB" else image.convert("RGB")), cv2.COLOR_RGB2BGR)

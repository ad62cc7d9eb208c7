"""The pages of a TIFF that holds several."""

import io
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from PIL import TiffImagePlugin

from manga109story.errors import Damaged
from manga109story.sources.tree import MAX_PAGES, File, Tree, kept_open
from manga109story.storage.images import MAX_BYTES, as_bitmap, check_size, decoding, pixels_of

NEW_SUBFILE_TYPE, PREVIEW_OR_MASK = 254, 0b101

_seeking = threading.Lock()


def is_tiff(name: str) -> bool:
    return name.lower().endswith((".tif", ".tiff"))


def pages(name: str, file: File) -> Tree:
    """An image file's pages. The first keeps the file's name, and the second of a.tif is a.tif#2."""
    frames = _frames(file) if is_tiff(name) else []
    if len(frames) < 2:
        return {name: file}
    tree = {
        f"{name}#{number}" if number > 1 else name: file._replace(size=0, content=partial(_read, file, frame))
        for number, frame in enumerate(frames, 1)
    }
    # Stored captions know a first page by the whole file's bytes.
    return tree | ({name: file} if frames[0] == 0 and file.size <= MAX_BYTES else {})


def _frames(file: File) -> list[int]:
    """Where one cannot be reached, that is the last, so that reading it names the cause."""
    frames = []
    for frame in range(MAX_PAGES + 1):
        try:
            with _seeking, decoding(), suppress(EOFError):
                if not _at(file, frame).tag_v2.get(NEW_SUBFILE_TYPE, 0) & PREVIEW_OR_MASK:
                    frames.append(frame)
                continue
        except Damaged:
            frames.append(frame)
        break
    return frames


def _read(file: File, frame: int, _size: int) -> bytes:
    with _seeking, decoding():
        image = _at(file, frame)
        check_size(*image.size)
        return as_bitmap(pixels_of(image))


def _at(file: File, frame: int) -> TiffImagePlugin.TiffImageFile:
    image = _opened(_Tiff(file.path, file.stamp, file))
    try:
        image.seek(frame)
    except Exception:
        image.seek(0)  # Or Pillow counts the seek as done, and gives the page before it next time.
        raise
    if frame >= MAX_PAGES:
        raise Damaged(f"it is past the limit of {MAX_PAGES:,} pages")
    return image


@dataclass(frozen=True)
class _Tiff:
    """A file as the key of a cache. Each copy that a worker is sent must equal the others."""

    path: Path | str
    stamp: tuple[int, ...]
    file: File = field(compare=False)


@kept_open
def _opened(tiff: _Tiff) -> TiffImagePlugin.TiffImageFile:
    """One that lies on disk is never read as a whole, and so may have any size."""
    is_on_disk = is_tiff(str(tiff.path))
    return TiffImagePlugin.TiffImageFile(tiff.path if is_on_disk else io.BytesIO(tiff.file.read(MAX_BYTES)))

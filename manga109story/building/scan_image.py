"""One image file on its way to pages. It is decoded only if a step has no cached result."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from xxhash import xxh3_128_hexdigest

from manga109story.annotate import panels, strips
from manga109story.annotate.annotator import Pixels
from manga109story.annotate.spread import Part
from manga109story.storage.images import Decoded, decode
from manga109story.workspace.folder import Workspace

JPEG_SETTINGS = (cv2.IMWRITE_JPEG_QUALITY, 92)  # Screentone survives, at about the size of the source.
PNG_SETTINGS = (
    cv2.IMWRITE_PNG_STRATEGY,
    cv2.IMWRITE_PNG_STRATEGY_RLE,
    cv2.IMWRITE_PNG_FILTER,
    cv2.IMWRITE_PNG_FILTER_NONE,
)
GLANCE = 16  # Every so many pixels show at once that an ordinary page is not blank.


class ScanImage:
    def __init__(self, workspace: Workspace, content: bytes) -> None:
        self._workspace, self._content = workspace, content
        self._decoded: Decoded | None = None

    def measure(self) -> dict[str, Any]:
        """Its size, and a digest of its pixels that is empty for a blank image."""
        pixels = np.ascontiguousarray(self._decode().pixels)
        height, width = pixels.shape[:2]
        is_blank = np.ptp(pixels[::GLANCE, ::GLANCE]) == 0 and np.ptp(pixels) == 0
        # SHA-256 would take a tenth of the whole build.
        return {"width": width, "height": height, "pixels": "" if is_blank else xxh3_128_hexdigest(pixels.data, width)}

    def judge_fold(self) -> dict[str, bool]:
        return {"spanned": panels.is_one_picture(self._grey())}

    def cut_strip(self) -> dict[str, list[int]]:
        return {"cuts": strips.find_cuts(self._grey())}

    def store(self, part: Part) -> dict[str, str]:
        is_as_it_came = part.side == "whole" and self._decode().is_plain
        content = self._content if is_as_it_came else _encoded(".jpg", self._crop(part), JPEG_SETTINGS)
        return {"image": self._workspace.store("images", content, ".jpg")}

    def pixels(self, part: Part) -> Pixels:
        return Pixels(lambda: self._crop(part), self._store_mask)

    def _store_mask(self, mask: np.ndarray) -> str:
        return self._workspace.store("masks", _encoded(".png", mask, PNG_SETTINGS), ".png")

    def _crop(self, part: Part) -> np.ndarray:
        left, top, right, bottom = part.bounds
        return self._decode().pixels[top:bottom, left:right]

    def _grey(self) -> np.ndarray:
        return cv2.cvtColor(self._decode().pixels, cv2.COLOR_BGR2GRAY)

    def _decode(self) -> Decoded:
        self._decoded = self._decoded or decode(self._content)
        return self._decoded


def side_digest(pixels: str, side: str) -> str:
    return pixels and f"{pixels}-{side}"


def _encoded(suffix: str, pixels: np.ndarray, settings: Sequence[int]) -> bytes:
    return cv2.imencode(suffix, pixels, settings)[1].tobytes()

"""One image file on its way to pages. It is decoded only if a step has no cached result."""

from collections.abc import Sequence

import cv2
import numpy as np

from manga109story.annotate import panels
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


class ScanImage:
    def __init__(self, workspace: Workspace, content: bytes) -> None:
        self._workspace, self._content = workspace, content
        self._decoded: Decoded | None = None

    def measure(self) -> dict[str, int]:
        height, width = self._decode().pixels.shape[:2]
        return {"width": width, "height": height}

    def judge_fold(self) -> dict[str, bool]:
        return {"spanned": panels.spans_fold(cv2.cvtColor(self._decode().pixels, cv2.COLOR_BGR2GRAY))}

    def store(self, part: Part) -> dict[str, str]:
        is_as_it_came = part.side == "whole" and self._decode().is_plain
        content = self._content if is_as_it_came else _encoded(".jpg", self._crop(part), JPEG_SETTINGS)
        return {"image": self._workspace.store("images", content, ".jpg")}

    def pixels(self, part: Part) -> Pixels:
        return Pixels(lambda: self._crop(part), self._store_mask)

    def _store_mask(self, mask: np.ndarray) -> str:
        return self._workspace.store("masks", _encoded(".png", mask, PNG_SETTINGS), ".png")

    def _crop(self, part: Part) -> np.ndarray:
        return self._decode().pixels[:, part.bounds[0] : part.bounds[2]]

    def _decode(self) -> Decoded:
        self._decoded = self._decoded or decode(self._content)
        return self._decoded


def _encoded(suffix: str, pixels: np.ndarray, settings: Sequence[int]) -> bytes:
    return cv2.imencode(suffix, pixels, settings)[1].tobytes()

"""The two PP-OCRv6 networks that come in RapidOCR's wheel: one finds lines, and one reads a line."""

import os
import threading
from functools import cache
from importlib import metadata
from typing import Any

import cv2
import numpy as np

from manga109story.errors import Manga109StoryError

PACKAGE = "rapidocr"
FINDER, READER = "PP-OCRv6_det_small.onnx", "PP-OCRv6_rec_small.onnx"
BLOCK = 32  # The finder takes sides that are multiples of this.
MOST_PIXELS, OVERLAP = 1_000_000, 64  # A larger image is searched in parts, to bound the memory.
STRIP_HEIGHT = 48  # The reader takes no other.

_loading = threading.Lock()


def text_map(image: np.ndarray) -> np.ndarray:
    """For each pixel, how likely it is to lie in the middle of a line of text."""
    height, width = image.shape[:2]
    if height * width > MOST_PIXELS:
        axis = int(width > height)
        half = image.shape[axis] // 2
        first, second = np.split(image, [half + OVERLAP], axis)[0], np.split(image, [half - OVERLAP], axis)[1]
        halves = np.split(text_map(first), [half], axis)[0], np.split(text_map(second), [OVERLAP], axis)[1]
        return np.concatenate(halves, axis)
    padded = cv2.copyMakeBorder(image, 0, -height % BLOCK, 0, -width % BLOCK, cv2.BORDER_REPLICATE)
    return _run(FINDER, padded)[0, :height, :width]


def letter_odds(strip: np.ndarray) -> np.ndarray:
    """For every eighth column of a line, how likely each of `alphabet()` is."""
    return _run(READER, strip)


@cache
def alphabet() -> list[str]:
    """The first entry stands for no letter."""
    return ["", *_session(READER).get_modelmeta().custom_metadata_map["character"].split("\n"), " "]


def _run(name: str, image: np.ndarray) -> np.ndarray:
    return _session(name).run(None, {"x": cv2.dnn.blobFromImage(image, 1 / 127.5, mean=(127.5,) * 3)})[0][0]


def _session(name: str) -> Any:
    with _loading:
        return _load(name)


@cache
def _load(name: str) -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # Or onnxruntime reports its use to Microsoft.
    try:
        import onnxruntime

        path = metadata.distribution(PACKAGE).locate_file(f"{PACKAGE}/models/{name}")
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # Pages run side by side.
        return onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
    except Exception as error:  # onnxruntime's errors have no other base class.
        raise Manga109StoryError(
            f"The OCR network {name} cannot be loaded: {error}\nInstall manga109story again, or pass --no-ocr."
        ) from None

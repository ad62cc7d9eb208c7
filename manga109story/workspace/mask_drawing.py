"""Cutting a mask into its bubbles, and drawing one from bubbles that a person has moved, added or deleted."""

import base64
from collections.abc import Mapping, Sequence

import cv2
import numpy as np

from manga109story.annotate.bubbles import bubble_of
from manga109story.errors import Manga109StoryError
from manga109story.geometry import Box, area, centre, clip
from manga109story.workspace.changes import Bubbles, Shape


def encoded(mask: np.ndarray) -> bytes:
    return cv2.imencode(".png", mask, [cv2.IMWRITE_PNG_BILEVEL, 1, cv2.IMWRITE_PNG_COMPRESSION, 6])[1].tobytes()


def decoded(content: bytes) -> np.ndarray:
    mask = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_GRAYSCALE)
    if mask is None:
        raise Manga109StoryError("A bubble in the workspace's `corrections` is damaged. Restore them from a copy.")
    return mask


def holders(texts: Sequence[Box], bubbles: Sequence[Box], mask: np.ndarray) -> list[int | None]:
    return [bubble_of(text, bubbles, mask) for text in texts]


def drawn(change: Bubbles, width: int, height: int) -> np.ndarray:
    mask = np.zeros((height, width), np.uint8)
    for shape in change.bubbles.values():
        if area(box := clip(shape.box, (0, 0, width, height))):
            mask[_window(box)] |= _filled(shape, box)
    return mask


def _filled(shape: Shape, box: Box) -> np.ndarray:
    size = box[2] - box[0], box[3] - box[1]
    if shape.form == "detected" and shape.pixels:
        return cv2.resize(decoded(base64.b64decode(shape.pixels)), size, interpolation=cv2.INTER_NEAREST_EXACT)
    inside = np.ones(size[::-1], bool) if shape.form == "rectangle" else _off_centre(box) <= 1
    return inside.astype(np.uint8) * 255


def pixels_of(mask: np.ndarray, boxes: Mapping[str, Box]) -> dict[str, str]:
    """`Shape.pixels` for each bubble. Where two touch inside both their boxes, a pixel goes to the nearer."""
    page = 0, 0, mask.shape[1], mask.shape[0]
    boxes = {key: box for key, given in boxes.items() if area(box := clip(given, page))}
    owner, nearest = np.full(mask.shape, -1, np.int16), np.full(mask.shape, np.inf, np.float32)
    for number, box in enumerate(boxes.values()):
        window, distance = _window(box), _off_centre(box)
        _, parts, stats, _ = cv2.connectedComponentsWithStats(mask[window])
        largest = 1 + np.argmax([*stats[1:, cv2.CC_STAT_AREA], 0])
        distance[parts != largest] += 10  # Another part in the box is a neighbour's, if any neighbour claims it.
        claimed = (parts > 0) & (distance < nearest[window])
        owner[window][claimed], nearest[window][claimed] = number, distance[claimed]
    cuts = {key: (owner[_window(box)] == number).astype(np.uint8) for number, (key, box) in enumerate(boxes.items())}
    return {key: base64.b64encode(encoded(cut * 255)).decode() for key, cut in cuts.items()}


def _window(box: Box) -> tuple[slice, slice]:
    return slice(box[1], box[3]), slice(box[0], box[2])


def _off_centre(box: Box) -> np.ndarray:
    """For each pixel of a box: 0 in the middle, and 1 on the oval that fills it."""
    (x, y), (rows, columns) = centre(box), np.ogrid[_window(box)]
    return np.hypot((columns + 0.5 - x) / (box[2] - x), (rows + 0.5 - y) / (box[3] - y))

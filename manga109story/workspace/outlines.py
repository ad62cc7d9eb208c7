"""The outlines of boxes that a person drew. They come from the stored image, and are cached like a build's results."""

import json
from collections.abc import Sequence
from contextlib import suppress

from manga109story.geometry import Box, Polygon
from manga109story.storage import files
from manga109story.storage.code import code_digest
from manga109story.workspace.folder import Workspace

FOLDER = "results/outlines"


def of(workspace: Workspace, image: str, boxes: Sequence[Box]) -> list[Polygon]:
    key = files.digest(code_digest("manga109story.annotate.polygons"), image, boxes)
    cached = workspace.root / FOLDER / f"{key}.json"
    with suppress(FileNotFoundError, ValueError):
        return [[(x, y) for x, y in polygon] for polygon in json.loads(cached.read_bytes())]

    import cv2  # Imported late, so that `status` does not wait for OpenCV.

    from manga109story.annotate.polygons import find_polygons
    from manga109story.storage.images import decode

    polygons = find_polygons(cv2.cvtColor(decode(workspace.read(image)).pixels, cv2.COLOR_BGR2GRAY), boxes)
    if workspace.writable:
        files.write(cached, json.dumps(polygons))
    return polygons

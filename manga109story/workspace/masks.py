"""The mask of corrected bubbles, and the bubble that each text then stands in. Cached like a build's results."""

import json
from contextlib import suppress

from manga109story.schema import Bubble, Page
from manga109story.storage import files
from manga109story.storage.code import code_digest
from manga109story.workspace.changes import Bubbles
from manga109story.workspace.folder import Workspace

FOLDER = "results/bubbles"
MASKS = "corrected-masks"  # Apart from `masks`, where `clean` deletes what no record names.


def with_bubbles(workspace: Workspace, page: Page, change: Bubbles | None) -> Page:
    """A page with these bubbles, or with its own, and with each text naming the one that holds it."""
    if change:
        bubbles = [Bubble(box=box) for box in sorted(shape.box for shape in change.bubbles.values())]
        origins = page.origins.model_copy(update={"bubbles": "corrected"})
        page = page.model_copy(update={"bubbles": bubbles, "origins": origins})
    mask, holders = _mask_and_holders(workspace, page, change)
    waiting = iter(holders)
    panels = [
        panel.model_copy(update={"texts": [text.model_copy(update={"bubble": next(waiting)}) for text in panel.texts]})
        if panel.texts
        else panel
        for panel in page.panels
    ]
    return page.model_copy(update={"panels": panels, "bubble_mask": mask})


def _mask_and_holders(workspace: Workspace, page: Page, change: Bubbles | None) -> tuple[str, list[int | None]]:
    texts, boxes = [text.box for text in page.texts], [bubble.box for bubble in page.bubbles]
    source = change.model_dump() if change else page.bubble_mask
    key = files.digest(code_digest("manga109story.workspace.mask_drawing"), page.image, source, texts, boxes)
    cached = workspace.root / FOLDER / f"{key}.json"
    with suppress(FileNotFoundError, ValueError):
        name, holders = json.loads(cached.read_bytes())
        if (workspace.root / name).exists():
            return name, holders

    from manga109story.workspace import mask_drawing  # Imported late, so that `status` does not wait for OpenCV.

    if change:
        mask = mask_drawing.drawn(change, page.width, page.height)
        name = workspace.store(MASKS, mask_drawing.encoded(mask), ".png")
    else:
        mask, name = mask_drawing.decoded(workspace.read(page.bubble_mask)), page.bubble_mask
    holders = mask_drawing.holders(texts, boxes, mask)
    if workspace.writable:
        files.write(cached, json.dumps([name, holders]))
    return name, holders

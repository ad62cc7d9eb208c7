"""The formats of `export`. Each writes an `Export`, and returns a sentence on how to open it.

They import OpenCV only where they use it, so that `export --help` starts quickly.
"""

from collections.abc import Callable

from manga109story.publishing.export_folder import Export
from manga109story.publishing.formats import chat, coco, imagefolder, mangazero, parquet

FORMATS: dict[str, Callable[[Export], str]] = {
    "parquet": parquet.write,
    "imagefolder": imagefolder.write,
    "coco": coco.write,
    "mangazero": mangazero.write,
    "chat": chat.write,
}
CAN_BLANK = ("imagefolder", "mangazero")
TRAIN_ON_CAPTIONS = ("imagefolder", "mangazero", "chat")

"""The files that a user types: a story, scripts and a layout."""

from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from manga109story.errors import UsageError, first_fault
from manga109story.shard_format import MAX_PANELS
from manga109story.storage import files
from manga109story.stories import layouts
from manga109story.stories.layouts import Fractions
from manga109story.stories.splitting import Scene, quoted

LONGEST_TEXT = 200_000  # Characters: a novella, and some hundreds of pages.


def read_text(path: Path | str) -> str:
    return files.read_typed(path, LONGEST_TEXT).replace("\N{NO-BREAK SPACE}", " ")


def read_scripts(path: Path | str) -> list[Scene]:
    scripts = [line.strip() for line in read_text(path).splitlines() if line.strip()]
    if not scripts:
        raise UsageError(f"{path} is empty. Write one panel's script on each line.")
    return [Scene(script, quoted(script)) for script in scripts]


def read_layout(path: Path | str, panels: int | None) -> list[Fractions]:
    try:
        boxes = TypeAdapter(list[Fractions]).validate_json(read_text(path))
    except ValidationError as error:
        raise UsageError(
            f"{path} is not a layout ({first_fault(error)}). "
            "Write a JSON list of boxes, such as [[0.05, 0.05, 0.95, 0.5], [0.05, 0.55, 0.95, 0.95]]."
        ) from None
    if not 1 <= len(boxes) <= MAX_PANELS:
        raise UsageError(f"{path} has {len(boxes)} boxes. A page has 1 to {MAX_PANELS} panels.")
    layouts.check(boxes, len(boxes) if panels is None else panels, path)
    return boxes

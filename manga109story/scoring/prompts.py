"""The inputs of the test pages as a file, for another system to draw from."""

import json
import re
from pathlib import Path

from PIL import Image

from manga109story.scoring import Given
from manga109story.scoring.inputs import inputs_of, listed_test_pages, picture_digest
from manga109story.shard_format import read_manifest
from manga109story.shard_format.reader import decoded, joined
from manga109story.storage import files, outputs
from manga109story.stories.pictures import save_png
from manga109story.stories.references import References

FIRST_LINE = re.compile(
    rb'{"id": "[\w-]+", "prompt": ".*", "scripts": \[.*\], "layout": (\[[\d\s.,e\[\]-]*\]|null)(, "figures": .*)?}$'
)
IGNORED = "# Written by mangadiffusion prompts. These are parts of real pages.\n*\n"


def write_prompts(shards: Path | str, out: Path | str, given: Given = "all") -> int:
    """Write one JSON line for each test page, and return how many. The figures' pictures go in a folder beside it."""
    path = outputs.claim(out, _holds_prompts, "a file that `prompts` wrote")
    listed = listed_test_pages(shards, read_manifest(shards))
    references, folder = References(listed), path.with_name(f"{path.stem}-figures")

    def saved(picture: Image.Image) -> str:
        """Named by its content, so that it replaces no other picture."""
        if not folder.exists():
            files.write(folder / ".gitignore", IGNORED)
        if not (file := folder / f"{picture_digest(picture)}.png").exists():
            save_png(file, picture)
        return f"{files.as_text(folder.name)}/{file.name}"

    lines = []
    for page, _ in (decoded(each.sample()) for each in listed):
        inputs = inputs_of(page, given, references)
        row = {"id": page.id, "prompt": joined(inputs.scripts), "scripts": inputs.scripts, "layout": inputs.layout}
        lines.append(json.dumps(row | {"figures": inputs.figure_records(saved)}) + "\n")
    files.write(path, "".join(lines))
    return len(lines)


def _holds_prompts(path: Path) -> bool:
    with path.open("rb") as file:
        return bool(FIRST_LINE.match(file.readline(files.MEGABYTE)))

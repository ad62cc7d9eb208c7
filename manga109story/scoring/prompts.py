"""The test pages as prompts, for another system to draw."""

import json
import re
from pathlib import Path

from manga109story.errors import Manga109StoryError
from manga109story.shard_format.reader import joined, pages, scripts_of
from manga109story.storage import files, outputs
from manga109story.stories.layouts import layout_of

FIRST_LINE = re.compile(rb'{"id": "[\w-]+", "prompt": ".*", "scripts": \[.*\], "layout": \[[\d\s.,e\[\]-]*\]}$')


def write_prompts(shards: Path | str, out: Path | str) -> int:
    """Write one JSON line for each test page, and return how many."""
    path = outputs.claim(out, _holds_prompts, "a file that `prompts` wrote")
    rows = [
        {"id": page.id, "prompt": joined(scripts_of(page)), "scripts": scripts_of(page), "layout": layout_of(page)}
        for page, _ in pages(shards, "test")
    ]
    if not rows:
        raise Manga109StoryError(f"{shards} has no test pages. Build with --test-books, and write the shards again.")
    files.write(path, "".join(json.dumps(row) + "\n" for row in rows))
    return len(rows)


def _holds_prompts(path: Path) -> bool:
    with path.open("rb") as file:
        return bool(FIRST_LINE.match(file.readline(files.MEGABYTE)))

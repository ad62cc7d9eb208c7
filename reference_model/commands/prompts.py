"""The `prompts` command."""

import json
import re
from pathlib import Path

from manga109story.errors import Manga109StoryError
from manga109story.storage import files
from manga109story.stories.layouts import layout_of

FIRST_LINE = re.compile(rb'{"id": "[\w-]+", "prompt": ".*", "scripts": \[.*\], "layout": \[[\d\s.,e\[\]-]*\]}$')


def prompts(*, shards: Path | str, out: Path | str) -> str:
    """Write one JSON line for each test page: its id, its scripts, those joined as a prompt, and its layout.

    Args:
        shards: The folder or URL of `manga109story shards`.
        out: The file to write: a new one, or earlier prompts.
    """
    path = files.output(out)
    if files.has_content(path):
        with path.open("rb") as file:
            if not FIRST_LINE.match(file.readline(files.MEGABYTE)):
                raise Manga109StoryError(f"{out} exists, and `prompts` did not write it. Choose another --out.")
    from reference_model.data import joined, pages, scripts_of

    rows = [
        {"id": page.id, "prompt": joined(scripts_of(page)), "scripts": scripts_of(page), "layout": layout_of(page)}
        for page, _ in pages(shards, "test")
    ]
    files.write(path, "".join(json.dumps(row) + "\n" for row in rows))
    return f"Wrote {len(rows)} prompts to {out}. Save each page as <id>.png in one folder, for `evaluate --images`."

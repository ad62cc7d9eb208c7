"""The `prompts` command."""

from pathlib import Path


def prompts(*, shards: Path | str, out: Path | str) -> str:
    """Write one JSON line for each test page: its id, its scripts, those joined as a prompt, and its layout.

    Args:
        shards: The folder or URL of `manga109story shards`.
        out: The file to write: a new one, or earlier prompts.
    """
    from manga109story.scoring.prompts import write_prompts

    count = write_prompts(shards, out)
    return f"Wrote {count} prompts to {out}. Save each page as <id>.png in one folder, for `evaluate --images`."

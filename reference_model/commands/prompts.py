"""The `prompts` command."""

from pathlib import Path

from manga109story.scoring import Given


def prompts(*, shards: Path | str, out: Path | str, given: Given = "all") -> str:
    """Write one JSON line for each test page: its id, its scripts, those joined as a prompt, its layout and figures.

    Args:
        shards: The folder or URL of `manga109story shards`.
        out: The file to write: a new one, or earlier prompts. The figures' pictures go in a folder beside it.
        given: `scripts` leaves out the layout and the figures, as the paper does.
    """
    from manga109story.scoring.prompts import write_prompts

    count = write_prompts(shards, out, given)
    command = "evaluate --images" if given == "all" else f"evaluate --given {given} --images"
    return f"Wrote {count} prompts to {out}. Save each page as <id>.png in one folder, for `{command}`."

"""What a link says to `datasets`: a card with one config for each caption set."""

import json
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from manga109story.publishing.coverage import Published
from manga109story.publishing.tables import Table
from manga109story.schema import Split
from manga109story.storage import files
from manga109story.workspace.folder import LINK, link_header

# In a folder with no link, `datasets` serves the newest of its cache's manga109story/CONFIG/VERSION/HASH folders,
# whichever build or workspace that was. It names VERSION by str() of the value below, whose slash puts our rows one
# folder deeper. So that search fails, with an error that shows the description. Windows allows no colon in the name.
NO_LINK = "This folder has no link. Run `manga109story link` in it"
VERSION = {"version_str": "0.0.0", "description": f"/{NO_LINK}"}


def stop_cache_fallback() -> None:
    """Make that search fail also for rows that were cached without `VERSION`, by putting an empty folder beside them.

    The cache is found as `datasets` finds it, since importing that takes longer than a small build.
    """
    home = os.environ.get("HF_HOME") or Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "huggingface")
    cache = files.named(os.environ.get("HF_DATASETS_CACHE") or Path(home, "datasets"))
    with suppress(OSError):  # A cache that is read-only or on a full disk must not stop a build.
        for cached in list((cache / LINK.parent).glob("*/0.0.0")):
            (cached / NO_LINK).mkdir(exist_ok=True)


def config(name: str, paths: dict[Split, list[str]], *, default: bool) -> dict[str, Any]:
    """One entry of a dataset card's `configs`. An empty split would make every load raise."""
    splits = [{"split": split, "path": listed} for split, listed in paths.items() if listed]
    return {"config_name": name, "default": default, "data_files": splits}


def card(published: Published, route: Path, pattern: Callable[[Table], str], required: str | None = None) -> str:
    """The card for the workspace at `route`. With `required`, every load fails once that file is gone."""
    # `datasets` looks for the first config's files whichever config it loads.
    configs = [config("link-check", {"train": [required]}, default=False)] if required else []
    for name, splits in published.tables.items():
        paths = {split: [pattern(each) for each in tables] for split, tables in splits.items()}
        if published.coverage[name]:
            configs.append(config(name, paths, default=name == published.default))
        elif name == published.default:  # Loading it must fail, and the error shows the file's name.
            configs.append(config(name, {"train": [f"{name}-covers-no-page-see-manga109story-status"]}, default=True))
    if os.name != "nt":
        configs = [each | {"version": VERSION} for each in configs]
    # JSON is YAML, and quick to write. Non-ASCII stays as it is, since YAML does not join escaped surrogates.
    return link_header(route) + files.as_text(json.dumps({"configs": configs}, indent=1, ensure_ascii=False))

"""The key in the printed address. It is kept for each workspace, so that an open page goes on after a restart."""

import html
import os
import secrets
from contextlib import suppress
from pathlib import Path

from manga109story.storage import files
from manga109story.workspace.folder import Workspace

KEY_BYTES = 24


def name_of(workspace: Workspace) -> str:
    """Tells apart workspaces that are served on one port in turn."""
    return files.digest(os.fsencode(workspace.root))


def key_of(workspace: Workspace) -> str:
    key = secrets.token_hex(KEY_BYTES)
    with suppress(OSError):  # With no folder to keep it in, it lasts for this run.
        path = _private_folder() / f"{name_of(workspace)}.key"
        if path.exists() and len(kept := path.read_text("utf-8")) == len(key):
            return kept
        _write(path, key)
    return key


def opener(workspace: Workspace, port: int, url: str) -> Path:
    """A page that leads to `url`. A browser is started on it, because anybody can read a command's arguments."""
    path = _private_folder() / f"{name_of(workspace)}-{port}.html"
    _write(path, f'<!doctype html><meta http-equiv="refresh" content="0; url={html.escape(url)}">')
    return path


def _private_folder() -> Path:
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "manga109story" / "review"
    folder.mkdir(0o700, parents=True, exist_ok=True)
    folder.chmod(0o700)
    return folder


def _write(path: Path, text: str) -> None:
    with open(path, "w", encoding="utf-8", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(text)

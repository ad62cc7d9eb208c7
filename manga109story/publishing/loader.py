"""Making `load_dataset("manga109story")` work.

`datasets` resolves that name to a folder in the current directory and reads the `.huggingface.yaml` in it. A link
is such a file: it lists a workspace's tables, one config for each caption set.
"""

import glob
import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote_to_bytes

from manga109story.errors import Manga109StoryError
from manga109story.publishing.tables import Table, table
from manga109story.schema import SPLITS, Record, Split
from manga109story.storage import files
from manga109story.workspace import caption_sets
from manga109story.workspace.caption_sets import ANNOTATIONS
from manga109story.workspace.folder import Book, Manifest, Workspace, WorkspaceOption, load

LINK = Path("manga109story", ".huggingface.yaml")
EXPORTED = ".manga109story-export"  # marks a folder that `export` wrote
ENOUGH = 0.95  # The share of pages from which a model-written set becomes the default.


class Settings(Record):
    chosen: str | None = None
    links: list[str] = []
    """The linked folders' bytes, percent-encoded, which name them in any locale."""


@dataclass(frozen=True)
class Published:
    tables: dict[str, dict[Split, list[Table]]]
    """For each caption set, oldest first, its tables that have rows."""
    asked: str | None
    """The set chosen with `use`."""

    @property
    def coverage(self) -> dict[str, int]:
        return {name: sum(t.rows for split in splits.values() for t in split) for name, splits in self.tables.items()}

    @property
    def pages(self) -> int:
        return self.coverage[ANNOTATIONS]

    @property
    def chosen(self) -> bool:
        return bool(self.asked and self.coverage.get(self.asked))

    @property
    def default(self) -> str:
        if self.asked and self.chosen:
            return self.asked
        full = (name for name, n in self.coverage.items() if name != ANNOTATIONS and n and n >= ENOUGH * self.pages)
        return next(full, ANNOTATIONS)

    def __str__(self) -> str:
        said = f'The default caption set is "{self.default}" ({self.coverage[self.default]:,} of {self.pages:,} pages).'
        if self.asked and not self.chosen:
            return f'{said} "{self.asked}" was chosen with `use`, but covers no page of this build.'
        if self.default == ANNOTATIONS and not self.chosen and len(self.tables) > 1:
            return f"{said} No model-written set covers {ENOUGH:.0%} yet; choose one with `manga109story use NAME`."
        return said


def survey(workspace: Workspace, books: list[Book] | None = None, *, write: bool = False) -> Published:
    """What every caption set covers. Changes nothing unless `write` is set."""
    books = books or workspace.books()
    tables = {}
    for name in caption_sets.names(workspace):
        every = [(book.split, table(workspace, book, name, write=write)) for book in books]
        tables[name] = {split: [each for its, each in every if its == split and each.rows] for split in SPLITS}
    return Published(tables, _settings(workspace).chosen)


def publish(workspace: Workspace, books: list[Book] | None = None) -> Published:
    """Bring the tables and every link up to date. `books` are a new build, which counts once its tables exist."""
    with workspace.locked():
        published = survey(workspace, books, write=True)
        if books:
            files.write(workspace.manifest, Manifest(books=books).model_dump_json(indent=2))
        for folder in (Path(os.fsdecode(unquote_to_bytes(each))) for each in _settings(workspace).links):
            if _links_to(workspace, folder / LINK):
                _write_link(workspace, folder, published)
    return published


def use(name: str, /, workspace: WorkspaceOption = None) -> Published:
    """Choose the caption set that load_dataset("manga109story") gives.

    Args:
        name: The caption set.
    """
    space = Workspace.open(workspace)
    caption_sets.check_exists(space, name)
    with space.locked():
        if not survey(space).coverage[name]:
            raise Manga109StoryError(
                f"{name!r} covers no page of this build. Run `manga109story caption {name}` first."
            )
        _save(space, chosen=name)
        return publish(space)


def link(workspace: WorkspaceOption = None) -> str:
    """Make load_dataset("manga109story") work in the current folder, from now on."""
    space = Workspace.open(workspace)
    check_linkable(Path.cwd())
    with space.locked():
        published = publish(space)
        add_link(space, Path.cwd(), published)
    return f'load_dataset("manga109story") now works in {Path.cwd()}.\n{published}'


def check_linkable(folder: Path) -> None:
    target = folder / LINK
    if target.parent.is_file() or (target.parent / EXPORTED).exists():
        raise Manga109StoryError(f"{target.parent} is in the way of the dataset's name. Move it, or run elsewhere.")
    if not os.access(target.parent if target.parent.exists() else folder, os.W_OK):
        raise Manga109StoryError(f"{target} cannot be written. Run in a folder of your own.")


def add_link(workspace: Workspace, folder: Path, published: Published) -> None:
    if (name := quote(os.fsencode(folder))) not in (links := _settings(workspace).links):
        _save(workspace, links=[*links, name])
    if not (folder / LINK.parent).exists():
        files.write(folder / LINK.parent / ".gitignore", "*\n")
    _write_link(workspace, folder, published)


def config(name: str, paths: dict[Split, list[str]], *, default: bool) -> dict[str, Any]:
    """One entry of a dataset card's `configs`. An empty split would make every load raise."""
    splits = [{"split": split, "path": listed} for split, listed in paths.items() if listed]
    return {"config_name": name, "default": default, "data_files": splits}


def _write_link(workspace: Workspace, folder: Path, published: Published) -> None:
    # The default is listed even when every page is excluded: with no config, `datasets` would load any file it finds.
    configs = [
        config(
            name,
            {split: [glob.escape(each.path.as_posix()) for each in tables] for split, tables in splits.items()},
            default=name == published.default,
        )
        for name, splits in published.tables.items()
        if published.coverage[name] or name == published.default
    ]
    # JSON is YAML, and quick to write. Non-ASCII stays as it is, since YAML does not join escaped surrogates.
    content = _header(workspace) + files.as_text(json.dumps({"configs": configs}, indent=1, ensure_ascii=False))
    # Writing nothing when nothing changed is what lets `clean` run on a full disk.
    if not (folder / LINK).exists() or (folder / LINK).read_bytes() != content.encode():
        files.write(folder / LINK, content)


def _header(workspace: Workspace) -> str:
    return f"# Written by manga109story for the workspace {json.dumps(files.as_text(workspace.root))}\n"


def _links_to(workspace: Workspace, link_file: Path) -> bool:
    """False once the link was deleted, or taken over by another workspace."""
    return (
        os.access(link_file.parent, os.W_OK)
        and link_file.is_file()
        and link_file.read_bytes().startswith(_header(workspace).encode())
    )


def _settings(workspace: Workspace) -> Settings:
    path = workspace.root / "settings.json"
    return load(path, Settings) if path.exists() else Settings()


def _save(workspace: Workspace, **changes: object) -> None:
    files.write(workspace.root / "settings.json", _settings(workspace).model_copy(update=changes).model_dump_json())

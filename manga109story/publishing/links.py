"""The links that make `load_dataset("manga109story")` work. See docs/loading.md.

`datasets` resolves that name to a folder in the current directory and reads the `.huggingface.yaml` in it. That file is

- in the workspace's own project, a card with relative paths, so that the project can be copied or moved;
- elsewhere, a symbolic link to the workspace's card, so that it follows a workspace that does not know of it;
- where neither can be, a card with absolute paths.
"""

import glob
import os
from pathlib import Path
from urllib.parse import quote, unquote_to_bytes

from manga109story.errors import Manga109StoryError
from manga109story.publishing import settings
from manga109story.publishing.coverage import Published
from manga109story.publishing.link_card import card, stop_cache_fallback
from manga109story.publishing.tables import Table, reached_by
from manga109story.storage import files
from manga109story.workspace.folder import DEFAULT_NAME, EXPORTED, LINK, Workspace, link_header, linked_workspace

CARD = Path("tables", "card.yaml")
# An empty file that is renamed whenever CARD changes. Its name is what the reader of an outdated card sees.
STAMP = "{}-has-changed-run-manga109story-link-again.parquet"
# What `datasets` reads when the symbolic link leads nowhere.
BROKEN = (
    "---\nconfigs:\n- config_name: moved\n  data_files: the-workspace-is-gone-run-manga109story-link.parquet\n---\n"
)
CURRENT_FOLDER = Path("/proc/self/cwd")  # On Linux.


def check_linkable(folder: Path) -> None:
    target = folder / LINK
    if target.parent.is_file() or (target.parent / EXPORTED).exists():
        raise Manga109StoryError(f"{target.parent} is in the way of the dataset's name. Move it, or run elsewhere.")
    if not os.access(target.parent if target.parent.exists() else folder, os.W_OK):
        raise Manga109StoryError(f"{target} cannot be written. Run in a folder of your own.")


def add_link(workspace: Workspace, folder: Path, published: Published) -> None:
    if workspace.writable:
        _remember(workspace, folder)
    if not (folder / LINK.parent).exists():
        files.write(folder / LINK.parent / ".gitignore", "*\n")
    _write(workspace, folder, published)


def refresh(workspace: Workspace, published: Published) -> None:
    """Bring the workspace's card, and every link that it knows of, up to date."""
    content = card(published, workspace.root, _absolute)
    stamp = workspace.root / CARD.with_name(STAMP.format(files.digest(content)))
    for old in set(_stamps(workspace)) - {stamp}:
        old.unlink()
    files.update(workspace.root / CARD, content)
    files.update(stamp, "")
    stop_cache_fallback()
    for folder in _linked(workspace):
        if os.access(folder / LINK.parent, os.W_OK):
            _remember(workspace, folder)  # Format 1 knew every folder by its absolute path.
            _write(workspace, folder, published)


def cards(workspace: Workspace) -> list[Path]:
    """The files that name the tables in use."""
    return [path for path in (workspace.root / CARD, *(each / LINK for each in _linked(workspace))) if path.exists()]


def _write(workspace: Workspace, folder: Path, published: Published) -> None:
    route = _route(workspace, folder)
    if route and (start := _start(folder, route)):

        def relative(table: Table) -> str:
            path = reached_by(workspace, table, route)
            inside = path.is_relative_to(workspace.root)
            return glob.escape((start / route / path.relative_to(workspace.root) if inside else path).as_posix())

        files.update(folder / LINK, card(published, route, relative, _required(workspace)))
    elif not _follow(workspace, folder / LINK):
        files.update(folder / LINK, card(published, workspace.root, _absolute, _required(workspace)))


def _start(folder: Path, route: Path) -> Path | None:
    """How a card names its linked folder without saying where that is."""
    if glob.escape(str(folder)) == str(folder):
        return Path("..")
    # `datasets` joins a relative path to the folder's own, and would read the brackets in that as a pattern.
    return CURRENT_FOLDER if CURRENT_FOLDER.exists() and ".." not in route.parts else None


def _absolute(table: Table) -> str:
    return glob.escape(table.path.as_posix())


def _follow(workspace: Workspace, link: Path) -> bool:
    """Make a symbolic link to the workspace's card. False if that was written for another path, or links cannot be."""
    target = workspace.root / CARD
    if not (target.exists() and target.read_bytes().startswith(link_header(workspace.root).encode())):
        return False
    if link.resolve() != target:
        with files.scratch(link.parent) as partial:
            try:
                partial.symlink_to(target)
            except OSError:
                return False
            partial.replace(link)
    if not (readme := link.with_name("README.md")).exists():
        files.write(readme, BROKEN)
    return True


def _required(workspace: Workspace) -> str | None:
    """For a card that the workspace cannot be told of, and so will not update: a file that goes when it changes."""
    stamps = [] if workspace.writable else _stamps(workspace)
    return glob.escape(stamps[0].as_posix()) if stamps else None


def _stamps(workspace: Workspace) -> list[Path]:
    return list((workspace.root / CARD.parent).glob(STAMP.format("*")))


def _route(workspace: Workspace, folder: Path) -> Path | None:
    """The relative path to the workspace, if it and the folder are in one project, and so move together."""
    projects = [each for each in (folder, *_linked(workspace)) if workspace.root.is_relative_to(each)]
    if workspace.root.name == DEFAULT_NAME:
        projects.append(workspace.root.parent)
    return Path(os.path.relpath(workspace.root, folder)) if any(map(folder.is_relative_to, projects)) else None


def _linked(workspace: Workspace) -> list[Path]:
    """The folders that were linked, but for those whose link was deleted, or taken over by another workspace."""
    names = (os.fsdecode(unquote_to_bytes(each)) for each in settings.read(workspace).links)
    folders = dict.fromkeys(Path(os.path.normpath(workspace.root / name)) for name in names)
    found = [folder for folder in folders if linked_workspace(folder) == workspace.root]
    # In a copy of a project that format 1 linked, the link and the list of folders still name the original.
    project, served = workspace.root.parent, linked_workspace(workspace.root.parent)
    if served and served.parent in folders and served.name == workspace.root.name and not (project / LINK).is_symlink():
        found.append(project)
    return list(dict.fromkeys(found))


def _remember(workspace: Workspace, folder: Path) -> None:
    name = quote(os.fsencode(os.path.relpath(folder, workspace.root) if _route(workspace, folder) else folder))
    if name not in (known := settings.read(workspace).links):
        settings.change(workspace, links=[*known, name])

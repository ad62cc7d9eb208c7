"""The workspace's `settings.json`: its default caption set and its links."""

from manga109story.schema import Record
from manga109story.storage import files
from manga109story.workspace.folder import Workspace, load

SETTINGS = "settings.json"


class Settings(Record):
    chosen: str | None = None
    """The set chosen with `use`."""
    default: str | None = None
    """The set that was the default when the links were last written."""
    links: list[str] = []
    """The linked folders, absolute or from the workspace. Percent-encoded bytes name them in any locale."""


def read(workspace: Workspace) -> Settings:
    path = workspace.root / SETTINGS
    return load(path, Settings) if path.exists() else Settings()


def change(workspace: Workspace, **changes: object) -> None:
    files.update(workspace.root / SETTINGS, read(workspace).model_copy(update=changes).model_dump_json())

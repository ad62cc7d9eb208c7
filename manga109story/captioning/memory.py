"""What a set remembers on this machine alone, and may change from run to run. It is never packed, and holds no key."""

from pathlib import Path

from manga109story.llm.budget import Prices
from manga109story.llm.completions import Dialect
from manga109story.schema import Record
from manga109story.storage import files
from manga109story.workspace import caption_sets
from manga109story.workspace.folder import Workspace, load


class Memory(Record):
    local: bool = False
    model_folder: str | None = None
    base_url: str | None = None
    from_environment: bool = False
    """Whether the address came from OPENAI_BASE_URL, which then goes on deciding."""
    api_key_env: str | None = None
    batch: bool = False
    dialect: Dialect | None = None
    """What the server's Batch API turned out to support."""
    prices: Prices | None = None
    budget: float | None = None


def recall(workspace: Workspace, name: str) -> Memory:
    path = _path(workspace, name)
    return load(path, Memory) if path.exists() else Memory()


def remember(workspace: Workspace, name: str, memory: Memory) -> None:
    files.write(_path(workspace, name), memory.model_dump_json(indent=2))


def _path(workspace: Workspace, name: str) -> Path:
    return caption_sets.folder(workspace, name) / "run.json"

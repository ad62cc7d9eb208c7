"""The `use`, `remove` and `restore` commands."""

import time
from pathlib import Path

from manga109story.errors import UsageError
from manga109story.publishing import settings
from manga109story.publishing.coverage import Published, survey
from manga109story.publishing.loader import publish
from manga109story.workspace import caption_sets
from manga109story.workspace.folder import Workspace, WorkspaceOption

REMOVED = Path("captions", ".removed")  # Holds NAME/TIME/, each of which was a set's folder.
WAS_CHOSEN = "was-chosen"  # Marks a removed set that `use` had chosen.


def use(name: str, /, workspace: WorkspaceOption = None) -> Published:
    """Choose the caption set that load_dataset("manga109story") gives.

    Args:
        name: The caption set.
    """
    space = Workspace.open(workspace)
    caption_sets.check_exists(space, name)
    with space.locked():
        settings.change(space, chosen=survey(space, write=True).covering(name))
        return publish(space)


def remove(name: str, /, workspace: WorkspaceOption = None) -> str:
    """Set a caption set aside. Nothing is deleted, and `restore` brings it back.

    Args:
        name: The caption set.
    """
    space = Workspace.open(workspace)
    caption_sets.check_exists(space, name)
    if name == caption_sets.ANNOTATIONS:
        raise UsageError(f"{name!r} is part of every build, and cannot be removed.")
    with space.locked(), caption_sets.locked(space, name):
        aside = space.root / REMOVED / name / str(time.time_ns())
        aside.parent.mkdir(parents=True, exist_ok=True)
        caption_sets.folder(space, name).rename(aside)
        # Else a new set of that name would be the default from its first page.
        remembered = settings.read(space).model_dump(include={"chosen", "default"})
        settings.change(space, **{key: None for key, value in remembered.items() if value == name})
        if remembered["chosen"] == name:
            (aside / WAS_CHOSEN).touch()
        published = publish(space)
    lines = [f'Set "{name}" aside in {aside}. `manga109story restore {name}` brings it back.']
    if any(aside.glob("batches/*.json")):
        lines.append(
            "It has an open batch, whose pages stay at the service until it is collected. "
            f"To collect it, restore the set and run `manga109story caption {name}`."
        )
    return "\n".join([*lines, str(published)])


def restore(name: str, /, workspace: WorkspaceOption = None) -> str:
    """Bring back the caption set that was last removed under this name.

    Args:
        name: The caption set.
    """
    space = Workspace.open(workspace)
    with space.locked():
        if name not in (aside := removed(space)):
            raise UsageError(f"No set named {name!r} was removed. Those that were: {', '.join(aside) or 'none'}.")
        caption_sets.check_name(space, name)
        with caption_sets.locked(space, name):
            if (folder := caption_sets.folder(space, name)).exists():
                raise UsageError(f"There is a new set named {name!r}. Rename its folder, {folder}, and try again.")
            aside[name].rename(folder)
        if (folder / WAS_CHOSEN).exists():
            settings.change(space, chosen=settings.read(space).chosen or name)
            (folder / WAS_CHOSEN).unlink()
        return f'Restored "{name}".\n{publish(space)}'


def removed(workspace: Workspace) -> dict[str, Path]:
    """The sets that were set aside, each with the newest folder of its name."""
    return {path.parent.parent.name: path.parent for path in sorted((workspace.root / REMOVED).glob("*/*/set.json"))}

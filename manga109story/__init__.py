"""Build the Manga109Story dataset. Each command is the function of the same name here."""

from collections.abc import Callable
from typing import Any

from manga109story.cli.commands import COMMANDS
from manga109story.cli.runner import function

__all__ = list(COMMANDS)


def __getattr__(name: str) -> Callable[..., Any]:
    if name not in COMMANDS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return function(COMMANDS, name)

"""Build the Manga109Story dataset. Each command is the function of the same name here, and `load` opens the result."""

from typing import TYPE_CHECKING

from manga109story.cli.commands import COMMANDS as COMMANDS
from manga109story.cli.runner import Command, function

__all__ = [
    "build",
    "caption",
    "cast",
    "check",
    "clean",
    "compare",
    "example",
    "export",
    "import_captions",
    "link",
    "load",
    "pack",
    "remove",
    "restore",
    "review",
    "shards",
    "show",
    "stats",
    "status",
    "unpack",
    "use",
]

if TYPE_CHECKING:  # At run time a function's module is imported when it is first used, so that start-up is quick.
    from manga109story.building.run import build
    from manga109story.captioning.cast_command import cast
    from manga109story.captioning.importing import import_captions
    from manga109story.captioning.run import caption
    from manga109story.checking.run import check
    from manga109story.comparing.comparison import compare
    from manga109story.examples.books import example
    from manga109story.picture import show
    from manga109story.publishing.clean import clean
    from manga109story.publishing.export import export
    from manga109story.publishing.loader import link, load
    from manga109story.publishing.sets import remove, restore, use
    from manga109story.publishing.shards import shards
    from manga109story.publishing.stats import stats
    from manga109story.publishing.status import status
    from manga109story.reviewing.server import review
    from manga109story.sharing.packs import pack, unpack
else:
    _FUNCTIONS = {name.replace("-", "_"): command for name, command in COMMANDS.items()}
    _FUNCTIONS["load"] = Command("manga109story.publishing.loader", "open the dataset")

    def __getattr__(name: str) -> object:
        if name not in _FUNCTIONS:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return function(_FUNCTIONS, name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})

"""A compact MangaDiffusion. Each command is the function of the same name here. See docs/model.md."""

from typing import TYPE_CHECKING

from manga109story.cli.runner import Command, function

COMMANDS = {
    "encode": Command("reference_model.commands.encode", "cache the VAE's and T5's outputs in new shards"),
    "train": Command("reference_model.commands.train", "train a preset on shards, or resume its run"),
    "generate": Command("reference_model.commands.generators", "draw a story or scripts as pages"),
    "redraw": Command("reference_model.commands.generators", "draw one panel of a generated page again"),
    "evaluate": Command("reference_model.commands.evaluate", "score a run, or any system's pages, on the test split"),
    "prompts": Command("manga109story.scoring.commands", "write the test prompts, for another system to draw"),
    "table": Command("manga109story.scoring.commands", "put several results in one table, with a sheet of their pages"),
}
__all__ = ["MangaDiffusion", "encode", "evaluate", "generate", "prompts", "redraw", "table", "train"]

if TYPE_CHECKING:
    from manga109story.scoring.commands import prompts, table
    from reference_model.commands.encode import encode
    from reference_model.commands.evaluate import evaluate
    from reference_model.commands.generators import generate, redraw
    from reference_model.commands.train import train
    from reference_model.pipeline import MangaDiffusion
else:

    def __getattr__(name: str) -> object:
        """Import each name when it is first used, so that `--help` does not wait for torch."""
        if name == "MangaDiffusion":
            from reference_model.pipeline import MangaDiffusion

            return MangaDiffusion
        if name not in COMMANDS:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return function(COMMANDS, name)

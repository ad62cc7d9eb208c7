"""The `mangadiffusion` command."""

from manga109story.cli.runner import run
from reference_model import COMMANDS


def main(arguments: list[str] | None = None) -> int:
    return run("mangadiffusion", COMMANDS, arguments)

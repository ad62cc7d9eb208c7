"""The `manga109story` command."""

import signal

from manga109story.cli.commands import COMMANDS
from manga109story.cli.runner import run


def main(arguments: list[str] | None = None) -> int:
    if arguments is None:  # The process is ours.
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # A scheduler's stop ends a run as Ctrl-C does.
    return run("manga109story", COMMANDS, arguments)

"""Kill `caption` at random moments, and check that no stored reply is lost or asked for again.

    python -m scripts.benchmarks.caption_kills [--kills 20]

The exit status is 1 if a check fails.
"""

import sys
import tempfile
from contextlib import chdir

import tyro

import manga109story
from manga109story.workspace.folder import Workspace
from testbed.caption_kills import caption_with_kills


def main(kills: int = 20, spreads: int = 100, seed: int = 0) -> None:
    """Kill a run on two example books of so many spreads, at moments that the seed chooses."""
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        manga109story.example("books", books=2, spreads=spreads)
        manga109story.build("books")
        run = caption_with_kills(Workspace.open(), kills, seed)
    print(f"{run.kills} kills over {run.pages} pages: {run.lost} stored replies lost, {run.repeated} asked for again")
    print(f"{run.in_flight} requests were in flight at a kill.")
    print("The final set is the same as an unbroken run's." if run.same else "The final set is DIFFERENT.")
    sys.exit(0 if run.same and not run.lost and not run.repeated else 1)


if __name__ == "__main__":
    tyro.cli(main)

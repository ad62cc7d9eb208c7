"""Kill `caption` at random moments, and check that no stored reply is lost or asked for again.

    python -m scripts.benchmarks.caption_kills [--kills 20]

The exit status is 1 if a check fails.
"""

import random
import subprocess
import sys
import tempfile
import time
from contextlib import chdir

import tyro

import manga109story
from manga109story.schema import Page
from manga109story.workspace import caption_sets, rows
from manga109story.workspace.folder import Workspace
from testbed.loopback import Loopback

CONCURRENCY = 4
REPLY_SECONDS = 0.05


def stored(workspace: Workspace, name: str) -> list[Page]:
    return [row for book in workspace.books() for row in rows.rows(workspace, book, name)]


def run_and_kill(command: list[str], server: Loopback, requests: int, seconds: float) -> bool:
    """Kill the client some seconds after so many requests. False if it had ended by then."""
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as client:
        while len(server.requests) < requests and client.poll() is None:
            time.sleep(0.001)
        time.sleep(seconds)
        running = client.poll() is None
        client.kill()
    time.sleep(2 * REPLY_SECONDS)  # The server reads what was sent last.
    return running


def main(kills: int = 20, spreads: int = 100, seed: int = 0) -> None:
    """Kill a run on two example books of so many spreads, at moments that the seed chooses."""
    moments = random.Random(seed)
    with tempfile.TemporaryDirectory() as folder, chdir(folder), Loopback(delay=REPLY_SECONDS) as server:
        manga109story.example("books", books=2, spreads=spreads)
        manga109story.build("books")
        workspace = Workspace.open()
        total = manga109story.caption("unbroken", model="seer", base_url=server.url).captioned
        command = [sys.executable, "-m", "manga109story", "caption", "killed", "--model", "seer"]
        command += ["--base-url", server.url, "--concurrency", str(CONCURRENCY)]
        killed = lost = repeated = asked = 0
        before: list[Page] = []
        for turn in range(kills + 1):
            server.requests.clear()
            if turn == kills:
                subprocess.run(command, check=True, capture_output=True)
            else:  # Every fourth kill falls in the client's start-up.
                requests = 0 if turn % 4 == 3 else moments.randint(1, total // (kills + 1))
                killed += run_and_kill(command, server, requests, moments.uniform(0, REPLY_SECONDS if requests else 1))
            after = stored(workspace, "killed")
            lost += sum(row not in after for row in before)
            # The server's story names the request that it answered.
            stories = {row.story for row in before}
            repeated += sum(f"The story of {request.page}." in stories for request in server.requests)
            asked += len(server.requests)
            before = after
        same = before == stored(workspace, "unbroken")
        copies = max(
            len(captions)
            for book in workspace.books()
            for captions in caption_sets.stored(workspace, "killed", book.title).values()
        )
    print(f"{killed} kills over {total} pages: {lost} stored replies lost, {repeated} asked for again")
    print(f"{asked - total} requests were in flight at a kill; the final set is {'the same' if same else 'DIFFERENT'}")
    sys.exit(0 if same and copies == 1 and not lost and not repeated else 1)


if __name__ == "__main__":
    tyro.cli(main)

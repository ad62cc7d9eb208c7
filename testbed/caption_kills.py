"""Killing `caption` at random moments, and counting the stored replies that are lost or asked for again."""

import random
import subprocess
import sys
import time
from typing import NamedTuple

import manga109story
from manga109story.schema import Page
from manga109story.workspace import caption_sets, rows
from manga109story.workspace.folder import Workspace
from testbed.loopback import Loopback, wait_until

CONCURRENCY = 4
REPLY_SECONDS = 0.05


class Outcome(NamedTuple):
    pages: int
    kills: int
    lost: int
    repeated: int
    in_flight: int
    """Requests that were sent again because a kill fell before their reply was stored."""
    same: bool
    """Whether the final set equals an unbroken run's, with one stored caption a page."""


def caption_with_kills(workspace: Workspace, kills: int, seed: int = 0) -> Outcome:
    """Caption a workspace twice: in one run, and in runs that are killed at moments that the seed chooses."""
    moments, options = random.Random(seed), {"model": "seer", "workspace": workspace.root}
    with Loopback(delay=REPLY_SECONDS) as server:
        total = manga109story.caption("unbroken", base_url=server.url, **options).captioned
    command = [sys.executable, "-m", "manga109story", "caption", "killed", "--model", "seer"]
    command += ["--workspace", str(workspace.root), "--concurrency", str(CONCURRENCY), "--base-url"]
    killed = lost = repeated = asked = 0
    before: list[Page] = []
    for turn in range(kills + 1):
        # Each run has its own server, so that a request which is read late is never counted for the next.
        with Loopback(delay=REPLY_SECONDS) as server:
            if turn == kills:
                subprocess.run([*command, server.url], check=True, capture_output=True)
            else:  # Every fourth kill falls in the client's start-up.
                requests = 0 if turn % 4 == 3 else moments.randint(1, total // (kills + 1))
                seconds = moments.uniform(0, REPLY_SECONDS if requests else 1)
                killed += _run_and_kill([*command, server.url], server, requests, seconds)
        after = _rows(workspace, "killed")
        lost += sum(row not in after for row in before)
        stories = {row.story for row in before}  # The server's story names the request that it answered.
        repeated += sum(f"The story of {request.page}." in stories for request in server.requests)
        asked += len(server.requests)
        before = after
    stored = [caption_sets.stored(workspace, "killed", book) for book in workspace.books()]
    once = all(len(captions) == 1 for book in stored for captions in book.values())
    return Outcome(total, killed, lost, repeated, asked - total, once and before == _rows(workspace, "unbroken"))


def _rows(workspace: Workspace, name: str) -> list[Page]:
    return [row for book in workspace.books() for row in rows.rows(workspace, book, name)]


def _run_and_kill(command: list[str], server: Loopback, requests: int, seconds: float) -> bool:
    """Kill the client some seconds after so many requests. False if it had ended by then."""
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as client:
        try:
            wait_until(lambda: len(server.requests) >= requests or client.poll() is not None)
            time.sleep(seconds)
            return client.poll() is None
        finally:
            client.kill()

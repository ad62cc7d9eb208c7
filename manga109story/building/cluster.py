"""Working on scans on a Dask cluster, whose workers see the sources and the workspace under the same paths."""

import pickle
import socket
import sys
from collections.abc import Iterator
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import cv2

from manga109story.building.pools import QUEUED, Pool
from manga109story.building.task import Done, Task
from manga109story.errors import Manga109StoryError
from manga109story.storage import files
from manga109story.storage.code import code_digest
from manga109story.workspace.folder import Workspace

ANSWER_SECONDS = 10
FEWEST_QUEUED = 64  # A cluster that grows with its queue needs one to start from.
GO_ON = "Run the same command again to go on."


@contextmanager
def connected(address: str) -> Iterator["Cluster"]:
    try:
        import distributed
    except ModuleNotFoundError:
        raise Manga109StoryError('--cluster needs Dask. In the checkout, run: pip install ".[cluster]"') from None
    try:
        client = distributed.Client(address, timeout=ANSWER_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise Manga109StoryError(
            f"No Dask scheduler answers at {address} ({error}). Pass the address that it printed, as tcp://HOST:PORT."
        ) from None
    with client:
        yield Cluster(client)


class Cluster:
    def __init__(self, client: Any) -> None:
        self._client = client

    @contextmanager
    def pool(self, workspace: Workspace) -> Iterator[Pool]:
        from distributed import KilledWorker

        executor = self._client.get_executor(pure=False)
        if not self._threads():
            print("The cluster has no worker yet. Waiting for one.", file=sys.stderr)
        with files.scratch(workspace.root / "markers") as token:
            token.touch()

            def submit(task: Task) -> Future[Done]:
                # As bytes, which Dask does not search for its own objects, and which are opened only after the checks.
                paths = [str(token), str(task.scan.image.path)]
                return executor.submit(_run, _code(), paths, pickle.dumps(task.portable()))

            try:
                yield Pool(submit, lambda: max(FEWEST_QUEUED, QUEUED * self._threads()))
            except KilledWorker:
                raise Manga109StoryError(
                    f"Several workers died on one scan, perhaps for lack of memory. Give them more. {GO_ON}"
                ) from None
            except CancelledError:
                raise Manga109StoryError(f"The connection to the Dask scheduler was lost. {GO_ON}") from None

    def _threads(self) -> int:
        try:
            return sum(self._client.nthreads().values())
        except (OSError, AttributeError):  # A client that has given up has no scheduler.
            raise CancelledError from None


def _code() -> str:
    return code_digest(Task.__module__, "manga109story.sources.discover")


def _run(code: str, paths: list[str], task: bytes) -> Done:
    worker = f"The worker on {socket.gethostname()}"
    if code != _code():
        raise Manga109StoryError(f"{worker} has another version of manga109story. Install this one, and restart it.")
    for path in map(Path, paths):
        if not path.exists() and not path.is_symlink():
            raise Manga109StoryError(
                f"{worker} does not see this machine's {path.parent}. Keep the sources and the workspace on a disk "
                "that all machines have under one path."
            )
    cv2.setNumThreads(1)
    return pickle.loads(task)()

"""Keeping two commands from changing one thing at once. A lock ends with its process, however that ends."""

import errno
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from manga109story.errors import Manga109StoryError


@contextmanager
def held(path: Path, busy: str, *, wait: bool = False) -> Iterator[None]:
    """Hold a lock. If another command has it, refuse with the message `busy`, or print that and wait.

    A lock that waits is re-entrant, or it would wait for itself.
    """
    lock = FileLock(path, is_singleton=wait)
    try:
        lock.acquire(timeout=0)
    except Timeout:
        if not wait:
            raise Manga109StoryError(busy) from None
        print(busy, file=sys.stderr)
        lock.acquire()
    except OSError as error:
        if error.errno != errno.ENOLCK:
            raise
        raise Manga109StoryError(
            f"{path} cannot be locked, because its file system gives no locks. On NFS, have the lock service started "
            "or mount with `-o local_lock=flock`. Or use a folder on another disk."
        ) from None
    try:
        yield
    finally:
        lock.release()

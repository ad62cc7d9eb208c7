"""Carrying corrections to `load_dataset` in the background."""

import time
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from manga109story.workspace.folder import Workspace


class Publisher:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._thread = ThreadPoolExecutor(1)
        self._latest: Future[None] | None = None
        self._failure: str | None = None

    def request(self, delay: float = 0) -> None:
        earlier, self._latest = self._latest, self._thread.submit(self._publish, delay)
        if earlier:
            earlier.cancel()  # If it has not begun, the new one covers it.

    def state(self) -> dict[str, Any]:
        """Asking also tries again after a failure, so the page's message goes when its cause does."""
        if self._failure and self._latest and self._latest.done():
            self.request()
        return {"publishing": bool(self._latest and not self._latest.done()), "failure": self._failure}

    def close(self) -> None:
        """Wait until every correction is published, or raise the reason why it is not."""
        self._thread.shutdown()
        if self._failure:
            self._publish()

    def _publish(self, delay: float = 0) -> None:
        time.sleep(delay)
        from manga109story.publishing.loader import publish

        try:
            publish(self._workspace)
        except Exception as error:
            self._failure = str(error)
            raise
        self._failure = None

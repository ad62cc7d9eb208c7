"""The `review` command: a server on the loopback address."""

import os
import socket
import threading
import webbrowser
from contextlib import suppress

from manga109story.errors import Manga109StoryError
from manga109story.reviewing import keys
from manga109story.workspace.folder import Workspace, WorkspaceOption

LOOPBACK, PORT = "127.0.0.1", 8109


def review(port: int = PORT, browser: bool = True, workspace: WorkspaceOption = None) -> None:
    """Browse and correct the dataset in a local web page, until Ctrl+C.

    Args:
        port: The port on 127.0.0.1. With 0, any free one.
        browser: Open the page in the default browser.
    """
    server = Server(Workspace.open(workspace), port)
    with suppress(KeyboardInterrupt):
        print(f"Reviewing at {server.url}\nEach correction is saved as you make it. Ctrl+C stops.", flush=True)
        if browser:
            threading.Thread(target=server.open_in_browser, daemon=True).start()
        server.serve()


class Server:
    """It listens from the start, so a browser can open `url` while the rest is being imported."""

    def __init__(self, workspace: Workspace, port: int) -> None:
        workspace.books()  # Refuses a workspace that has no build.
        self.workspace, self.key = workspace, keys.key_of(workspace)
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP)
        self._socket.setsockopt(
            socket.SOL_SOCKET, socket.SO_REUSEADDR, os.name != "nt"
        )  # Windows would share the port.
        try:
            self._socket.bind((LOOPBACK, port))
            self._socket.listen()
        except (OSError, OverflowError) as error:
            self._socket.close()
            raise Manga109StoryError(f"Cannot listen on port {port} ({error}). Pass --port 0 for a free one.") from None
        self.port: int = self._socket.getsockname()[1]
        self.url = f"http://{LOOPBACK}:{self.port}/?key={self.key}"
        self._stopped = threading.Event()

    def open_in_browser(self) -> None:
        with suppress(OSError):  # The printed address still works.
            webbrowser.open(keys.opener(self.workspace, self.port, self.url).as_uri())

    def serve(self) -> None:
        """Answer until Ctrl+C or `stop`, and then publish what was corrected."""
        import uvicorn

        from manga109story.reviewing.app import application
        from manga109story.reviewing.session import Session

        with self._socket, Session(self.workspace) as session:
            config = uvicorn.Config(
                application(session, self.key),
                ws="none",
                lifespan="off",
                workers=1,
                access_log=False,  # The first request holds the key.
                log_config=None,
                log_level="error",
            )
            server = uvicorn.Server(config)

            def end_when_stopped() -> None:
                self._stopped.wait()
                server.should_exit = True

            threading.Thread(target=end_when_stopped, daemon=True).start()
            server.run([self._socket])

    def stop(self) -> None:
        """End `serve` from another thread."""
        self._stopped.set()

"""The `review` command: a small HTTP server on the loopback address."""

import os
import re
import threading
import webbrowser
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingTCPServer
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, urlsplit

from pydantic import ValidationError
from pydantic_core import to_json

from manga109story.errors import Manga109StoryError, UsageError, first_fault
from manga109story.reviewing.api import Api, OutdatedError, Request
from manga109story.workspace.folder import Workspace, WorkspaceOption

LOOPBACK, PORT = "127.0.0.1", 8109
# Any port, so that an SSH tunnel works. Any other name is a site that has pointed itself at this machine.
OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?", re.IGNORECASE)
STATIC = {f"/{path.name}": path for path in (Path(__file__).parent / "static").iterdir()}
STORED_IMAGE = re.compile(r"/\w+/[0-9a-f]{2}/[0-9a-f]{32}\.(jpg|png)")
MAX_BODY = 1 << 20
JSON = "application/json"
# Not `mimetypes`: on Windows it asks the registry, which may call a script plain text.
TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".jpg": "image/jpeg", ".png": "image/png"}
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def review(port: int = PORT, browser: bool = True, workspace: WorkspaceOption = None) -> None:
    """Browse and correct the dataset in a local web page, until Ctrl+C.

    Args:
        port: The port on 127.0.0.1. With 0, any free one.
        browser: Open the page in the default browser.
    """
    with Server(Workspace.open(workspace), port) as server:
        print(f"Reviewing at {server.url}\nEach correction is saved as you make it. Ctrl+C stops.", flush=True)
        if browser:
            threading.Thread(target=webbrowser.open, args=[server.url], daemon=True).start()
        with suppress(KeyboardInterrupt):
            server.serve_forever()
    server.api.close()


class Server(ThreadingTCPServer):
    daemon_threads = True
    allow_reuse_address = os.name != "nt"  # On Windows it would let two servers share the port.
    request_queue_size = 64

    def __init__(self, workspace: Workspace, port: int) -> None:
        workspace.books()  # Refuses a workspace that has no build.
        self.api = Api(workspace)
        try:
            super().__init__((LOOPBACK, port), Handler)
        except (OSError, OverflowError) as error:
            raise Manga109StoryError(f"Cannot listen on port {port} ({error}). Pass --port 0 for a free one.") from None
        self.url = f"http://{LOOPBACK}:{self.server_address[1]}/"


class Reply(NamedTuple):
    body: bytes
    type: str = JSON
    status: HTTPStatus = HTTPStatus.OK
    cache: str = "no-store"


def _refusal(status: HTTPStatus, message: object) -> Reply:
    return Reply(to_json({"error": str(message)}), status=status)


class Handler(BaseHTTPRequestHandler):
    server: Server

    def do_GET(self) -> None:
        self._answer(self._get)

    def do_POST(self) -> None:
        self._answer(self._post)

    def log_message(self, format: str, *args: Any) -> None:
        """Keep the terminal quiet: errors are shown in the page."""

    def _get(self) -> Reply:
        api, url = self.server.api, urlsplit(self.path)
        query = dict(parse_qsl(url.query))
        match "/index.html" if url.path == "/" else url.path:
            case "/api/books":
                return Reply(to_json(api.books()))
            case "/api/pages":
                return Reply(to_json(api.pages(query.get("book", ""), query.get("search", ""))))
            case "/api/page":
                return Reply(to_json(api.page(query.get("book", ""), query.get("page", ""))))
            case "/api/published":
                api.published()
                return Reply(b"true")
            case path if path in STATIC:
                return Reply(STATIC[path].read_bytes(), TYPES[STATIC[path].suffix])
            case path if STORED_IMAGE.fullmatch(path) and (image := api.workspace.root / path[1:]).is_file():
                return Reply(image.read_bytes(), TYPES[image.suffix], cache="private, max-age=86400")
        return _refusal(HTTPStatus.NOT_FOUND, "There is nothing at this address.")

    def _post(self) -> Reply:
        length = self.headers.get("Content-Length", "")
        if not re.fullmatch(r"[0-9]{1,9}", length) or int(length) > MAX_BODY:
            return _refusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"Send a length of at most {MAX_BODY} bytes.")
        body = self.rfile.read(int(length))
        if self.path != "/api/correct" or self.headers.get_content_type() != JSON:
            return _refusal(HTTPStatus.BAD_REQUEST, f"Send corrections to /api/correct as {JSON}.")
        try:
            request = Request.model_validate_json(body)
        except ValidationError as error:
            raise UsageError(first_fault(error)) from None
        return Reply(to_json(self.server.api.correct(request)))

    def _is_from_own_page(self) -> bool:
        host = self.headers.get("Host", "")
        own = f"http://{host}"
        # Images and scripts are fetched without an Origin. A link may open the page, which reveals nothing.
        site = self.headers.get("Sec-Fetch-Site", "none")
        opened = self.path == "/" and self.headers.get("Sec-Fetch-Dest") == "document"
        return (
            bool(OWN_HOST.fullmatch(host))
            and self.headers.get("Origin", own) == own
            and (site in ("none", "same-origin") or opened)
        )

    def _reply(self, route: Callable[[], Reply]) -> Reply:
        if not self._is_from_own_page():
            return _refusal(HTTPStatus.FORBIDDEN, f"Only the page at {self.server.url} may ask this server.")
        try:
            return route()
        except OutdatedError as error:
            return _refusal(HTTPStatus.CONFLICT, error)
        except UsageError as error:
            return _refusal(HTTPStatus.BAD_REQUEST, error)
        except (Manga109StoryError, OSError) as error:
            return _refusal(HTTPStatus.INTERNAL_SERVER_ERROR, error)

    def _answer(self, route: Callable[[], Reply]) -> None:
        reply = self._reply(route)
        headers = {"Content-Type": reply.type, "Content-Length": str(len(reply.body)), "Cache-Control": reply.cache}
        with suppress(ConnectionError):  # The browser drops requests for pages that it has moved past.
            self.send_response(reply.status)
            for name, value in (HEADERS | headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(reply.body)

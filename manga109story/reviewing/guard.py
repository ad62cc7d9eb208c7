"""Who may ask the server: its own page, and only with the key.

The key travels in a header. A cookie would also go to every other port of this machine. And the page sends only a
proof of the key that holds for one run, so a program that takes the port after the server has stopped learns nothing.
"""

import hmac
import re

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

# Any port, so that an SSH tunnel works. Any other name is a site that has pointed itself at this machine.
OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?", re.IGNORECASE)
PUBLIC = re.compile(r"/|/challenge|/static/[\w.-]+")  # The page's code, which holds no data.
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data: blob:; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def refusal(status: int, message: object) -> Response:
    return JSONResponse({"error": str(message)}, status)


class Guard:
    def __init__(self, app: ASGIApp, key: str, challenge: str) -> None:
        proof = hmac.digest(key.encode(), challenge.encode(), "sha256").hex()
        self._app, self._accepted = app, [f"Bearer {each}".encode() for each in (key, proof)]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(HEADERS)
                headers.setdefault("Cache-Control", "no-store")
            await send(message)

        answer = self._refusal(scope["path"], Headers(scope=scope)) or self._app
        await answer(scope, receive, send_with_headers)

    def _refusal(self, path: str, headers: Headers) -> Response | None:
        if not _is_from_own_page(path, headers):
            return refusal(403, "Only the review page itself may ask this server.")
        given = headers.get("Authorization", "").encode()
        if not PUBLIC.fullmatch(path) and not any(hmac.compare_digest(given, each) for each in self._accepted):
            return refusal(401, "This page lacks the key. Open the whole address that `manga109story review` printed.")
        return None


def _is_from_own_page(path: str, headers: Headers) -> bool:
    host = headers.get("Host", "")
    own = f"http://{host}"
    # Scripts are fetched without an Origin. A link may open the page, which reveals nothing.
    opened = path == "/" and headers.get("Sec-Fetch-Dest") == "document"
    return (
        bool(OWN_HOST.fullmatch(host))
        and headers.get("Origin", own) == own
        and (headers.get("Sec-Fetch-Site", "none") in ("none", "same-origin") or opened)
    )

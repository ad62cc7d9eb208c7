"""The server's routes."""

import secrets
from pathlib import Path

from pydantic import ValidationError
from pydantic_core import to_json
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware.gzip import GZipMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp

from manga109story.errors import Manga109StoryError, UsageError, first_fault
from manga109story.reviewing import keys, pictures
from manga109story.reviewing.edits import Edit
from manga109story.reviewing.guard import Guard, refusal
from manga109story.reviewing.listing import Query
from manga109story.reviewing.session import Session

STATIC = {path.name: path for path in (Path(__file__).parent / "static").iterdir()}
MAX_BODY = 4 << 20
JSON = "application/json"
# Not `mimetypes`: on Windows it asks the registry, which may call a script plain text.
TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".jpg": "image/jpeg", ".png": "image/png"}


def application(session: Session, key: str) -> ASGIApp:
    challenge = {"workspace": keys.name_of(session.workspace), "challenge": secrets.token_hex()}
    routes = [
        Route("/", _index),
        Route("/static/{name}", _static),
        Route("/challenge", lambda _: _json(challenge)),
        Route("/api/state", lambda request: _json(request.app.state.session.state())),
        Route("/api/list", _list),
        Route("/api/page", _page),
        Route("/api/faces", _faces),
        Route("/api/picture", _picture),
        Route("/api/edit", _edit, methods=["POST"]),
    ]
    app = Starlette(
        routes=routes, exception_handlers=dict.fromkeys((Manga109StoryError, OSError, ValidationError), _error)
    )
    app.state.session = session
    return Guard(GZipMiddleware(app, compresslevel=1), key, challenge["challenge"])


def _json(value: object, status: int = 200) -> Response:
    return Response(to_json(value), status, media_type=JSON)


def _error(_: Request, error: Exception) -> Response:
    """The page gives up on an edit at 400, and tries again after 500."""
    if isinstance(error, ValidationError):
        return refusal(400, first_fault(error))
    return refusal(400 if isinstance(error, UsageError) else 500, error)


async def _index(_: Request) -> Response:
    """It names every module, so that a slow link does not wait for each import in turn."""
    modules = (name for name in STATIC if name.endswith(".js") and name != "types.js")
    links = "".join(f'<link rel="modulepreload" href="static/{name}">' for name in modules)
    return Response(STATIC["index.html"].read_text("utf-8").replace("<!-- modules -->", links), media_type="text/html")


async def _static(request: Request) -> Response:
    path = STATIC.get(request.path_params["name"])
    return (
        Response(path.read_bytes(), media_type=TYPES[path.suffix]) if path else refusal(404, "There is no such file.")
    )


def _list(request: Request) -> Response:
    return _json(request.app.state.session.listing(Query.model_validate(dict(request.query_params))))


def _page(request: Request) -> Response:
    return _json(
        request.app.state.session.page(*(request.query_params.get(name, "") for name in ("book", "page", "image")))
    )


def _faces(request: Request) -> Response:
    return _json(pictures.faces(request.app.state.session.book(request.query_params.get("book", ""))))


def _picture(request: Request) -> Response:
    wanted = pictures.Wanted.model_validate(dict(request.query_params))
    content, suffix = pictures.read(request.app.state.session.workspace, wanted)
    headers = {"Cache-Control": "private, max-age=86400", "Content-Encoding": "identity"}
    return Response(content, headers=headers, media_type=TYPES[suffix])


async def _edit(request: Request) -> Response:
    length = request.headers.get("Content-Length", "")
    if request.headers.get("Content-Type") != JSON or not length.isdecimal() or int(length) > MAX_BODY:
        raise UsageError(f"Send an edit as {JSON}, with a length of at most {MAX_BODY} bytes.")
    edit = Edit.model_validate_json(await request.body())
    saved, view = await run_in_threadpool(request.app.state.session.save, edit)
    return _json(view, 200 if saved else 409)

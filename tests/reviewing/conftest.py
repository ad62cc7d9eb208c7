import threading

import pytest

from manga109story.captioning import attempts
from manga109story.reviewing.server import Server
from manga109story.storage import journal
from manga109story.workspace import caption_sets, rows
from manga109story.workspace.caption_sets import Caption
from manga109story.workspace.describe import describe


@pytest.fixture
def built(workspace):
    """The first book's pages, as they were built."""
    return rows.pages(workspace, workspace.books()[0])


@pytest.fixture
def trial(workspace, built):
    """A caption set whose pages, in turn, are sound, misquote, are flagged, are stale and failed."""
    caption_sets.create(workspace, "trial", "a model", {})
    changes = [{}, {"story": 'Somebody says "Xylophone".'}, {"flags": ["violence"]}, {"fingerprint": "older"}]
    for page, change in zip(built, changes, strict=False):
        panels = {panel: f"Take {i}. {text}" for i, (panel, text) in enumerate(describe(page).panels.items())}
        fields = describe(page).model_dump() | {"captioner": "a model", "panels": panels, "story": "A day out."}
        caption_sets.add(workspace, "trial", page.book, Caption(**fields | change))
    failure = attempts.Attempt(page=built[4].id, captions_before=0, failure="The reply was cut off.")
    journal.append(attempts.path(workspace, "trial", built[4].book), failure)


@pytest.fixture
def server(workspace):
    with Server(workspace, 0) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()
    server.api.close()

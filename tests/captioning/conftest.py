import os
from contextlib import chdir
from functools import partial

import pytest

import manga109story
from manga109story.llm import retry
from manga109story.workspace import rows
from manga109story.workspace.folder import Workspace
from testbed.loopback import Loopback


@pytest.fixture(autouse=True)
def _no_account_and_short_waits(monkeypatch):
    for variable in [name for name in os.environ if name.startswith("OPENAI_")]:
        monkeypatch.delenv(variable)
    monkeypatch.setattr(retry, "FIRST_WAIT", 0.001)


@pytest.fixture
def server():
    with Loopback() as running:
        yield running


@pytest.fixture
def run(workspace, server):
    """Caption the set "trial" at the loopback server, one page at a time."""
    return partial(manga109story.caption, "trial", model="seer", base_url=server.url, concurrency=1)


@pytest.fixture
def all_pages(workspace):
    return [page for book in workspace.books() for page in rows.pages(workspace, book)]


@pytest.fixture
def trial_rows(workspace):
    """A function that gives the rows of the set "trial"."""
    return lambda: [row for book in workspace.books() for row in rows.rows(workspace, book, "trial")]


@pytest.fixture(scope="session")
def built(books, tmp_path_factory):
    """A workspace for tests that store nothing."""
    with chdir(tmp_path_factory.mktemp("built")):
        manga109story.build(books)
        return Workspace.open()

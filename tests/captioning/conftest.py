import os
from contextlib import chdir
from functools import partial

import pytest

import manga109story
from manga109story.llm import retry
from manga109story.workspace import cast, rows
from manga109story.workspace.folder import Workspace
from testbed.loopback import Loopback
from tests import made_up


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
def workspace(workspace):
    """Its characters have looks, so that a run asks only for pages."""
    for book in workspace.books():
        people = cast.characters(workspace.records(book))
        cast.update(workspace, book, people, {who: ("model", who[1], f"the look of {who[1]}") for who in people})
    return workspace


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


@pytest.fixture
def japanese(here):
    """Four pages of one book, with Japanese names and no looks. The third alone has 母."""
    people = [["エリー"], ["エリー", "ケイト"], ["母"], ["ケイト"]]
    pages = [made_up.page(f"A-{n}", [f"せりふ{n}です", "はい"], each) for n, each in enumerate(people, 1)]
    made_up.built(here / "manga109story-data", pages)
    return Workspace.open()


@pytest.fixture
def ask(japanese, server):
    """Caption a set of those pages at the loopback server, one page at a time."""
    return partial(manga109story.caption, model="seer", base_url=server.url, concurrency=1)

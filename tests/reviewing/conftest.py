import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from manga109story.publishing import settings
from tests import made_up
from tests.reviewing.serving import DEADLINE, PAGES, Running, Tab, sound_captions


@pytest.fixture(autouse=True)
def _private_keys(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.fixture
def space(here):
    """Two books with two model-written sets. The older, "mine", is the default."""
    space = made_up.built("manga109story-data", PAGES)
    for name in ("mine", "other"):
        for page in PAGES:
            made_up.caption(space, name, page, *sound_captions(page))
    settings.change(space, chosen="mine")
    return space


@pytest.fixture
def server(space):
    running = Running(space)
    yield running
    running.stop()


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not path:
        pytest.skip("needs Chromium on PATH")
    expect.set_options(timeout=DEADLINE * 1000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def visit(browser):
    """Opens an address in a new tab of one browser profile. No tab may raise an error or ask another host."""
    errors, addresses = [], []
    with browser.new_context(viewport={"width": 1366, "height": 768}) as context:
        context.set_default_timeout(DEADLINE * 1000)
        context.on("weberror", lambda error: errors.append(error.error))
        context.on("request", lambda request: addresses.append(request.url))

        def visit(url, wait_for="body:has(#list li) #viewer > image[href]"):
            tab = Tab(context.new_page())
            tab.goto(url)
            tab.wait_for_selector(wait_for)
            return tab

        yield visit
    assert not errors
    assert all(address.startswith(("http://127.0.0.1:", "blob:", "file:")) for address in addresses)


@pytest.fixture
def tab(server, visit):
    return visit(server.url)

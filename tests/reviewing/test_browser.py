import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from manga109story.workspace import rows

MARKUP = '<img src=x onerror="document.title=1"><b>bold</b> & 猫'


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not path:
        pytest.skip("needs Chromium on PATH")
    expect.set_options(timeout=20_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def tab(browser, server, trial):
    with browser.new_context(viewport={"width": 1400, "height": 900}) as context:
        tab, errors, addresses = context.new_page(), [], []
        tab.on("pageerror", lambda error: errors.append(error))
        tab.on("request", lambda request: addresses.append(request.url))
        tab.goto(server.url)
        expect(tab.locator("#sheet tbody").first).to_be_visible()
        yield tab
    assert not errors
    assert all(address.startswith(server.url) for address in addresses)


@pytest.fixture
def row(workspace):
    """Reads the first row of the set `trial` as it is now."""
    return lambda: rows.rows(workspace, workspace.books()[0], "trial")[0]


def saved(tab, action):
    with tab.expect_response("**/api/correct") as reply:
        action()
    assert reply.value.ok
    expect(tab.locator("#status")).to_have_text("Saved")


def press(tab, *keys):
    """Press keys, which make one correction."""
    saved(tab, lambda: [tab.keyboard.press(key) for key in keys])


def on_screen(tab, x, y):
    script = "(svg, [x, y]) => { const p = new DOMPoint(x, y).matrixTransform(svg.getScreenCTM()); return [p.x, p.y]; }"
    return tab.locator("#viewer").evaluate(script, [x, y])


def drag(tab, start, end):
    tab.mouse.move(*on_screen(tab, *start))
    tab.mouse.down()
    tab.mouse.move(*on_screen(tab, *end), steps=3)
    saved(tab, tab.mouse.up)


def ids(page):
    return [panel.id for panel in page.panels]


def test_pages_are_found_by_filter_search_and_book(tab, built, workspace):
    expect(tab.locator("#sheet thead th")).to_have_text(["annotations", "triala model"])
    expect(tab.locator(".badge")).to_have_count(len(built[0].panels))
    tab.get_by_role("button", name="Doubtful").click()
    expect(tab.locator("#title")).to_contain_text(built[4].id)
    expect(tab.locator("#marks")).to_contain_text("The reply was cut off.")
    tab.keyboard.press("j")
    expect(tab.locator("#title")).to_contain_text(built[2].id)
    tab.reload()
    expect(tab.locator("#title")).to_contain_text(built[2].id)
    tab.keyboard.press("/")
    tab.keyboard.type("xylophone")
    expect(tab.locator("#count")).to_have_text("1 page")
    tab.locator("#list li").click()
    expect(tab.locator("#title")).to_contain_text(built[1].id)
    tab.fill("#search", "")
    tab.select_option("#book", other := workspace.books()[1].title)
    expect(tab.locator("#title")).to_contain_text(other)


def test_the_keyboard_alone_makes_every_correction(tab, built, row):
    a, b, c, *rest = ids(built[0])
    press(tab, "1", "]")
    assert ids(row()) == [b, a, c, *rest]
    press(tab, "o", "3", "2", "Enter")
    assert ids(row()) == [c, a, b, *rest]
    left, top, right, bottom = row().panels[0].box
    press(tab, "1", "ArrowLeft")
    press(tab, "Shift+ArrowDown")
    assert row().panels[0].box == (left - 4, top, right - 4, bottom + 4)
    press(tab, "Delete")
    press(tab, "a", "Enter")
    assert ids(row())[:-1] == [a, b, *rest]
    press(tab, "e", *"Hi x", "Enter")
    assert row().panels[-1].caption == "Hi x"
    assert row().needs_review
    press(tab, "c")
    assert not row().needs_review
    press(tab, "x")
    assert row().id == built[1].id
    for _ in range(9):
        press(tab, "u")
    expect(tab.locator("#undo")).to_be_disabled()
    assert (ids(row()), row().origins.panels, row().origins.captions) == (ids(built[0]), "annotated", "model")


def test_the_mouse_moves_resizes_adds_deletes_and_orders_boxes(tab, built, row):
    left, top, right, bottom = built[0].panels[0].box
    drag(tab, (left + 99, top + 99), (left + 119, top + 89))
    assert row().panels[0].box == pytest.approx((left + 20, top - 10, right + 20, bottom - 10), abs=3)
    drag(tab, (right + 20, bottom - 10), (right + 200, bottom - 60))
    assert row().panels[0].box == pytest.approx((left + 20, top - 10, built[0].width, bottom - 60), abs=3)
    saved(tab, tab.get_by_label("Delete panel 2").click)
    assert built[0].panels[1].id not in ids(row())
    tab.click("#add")
    gone = built[0].panels[1].box
    drag(tab, gone[2:], gone[:2])
    assert row().panels[1].box == pytest.approx(gone, abs=3)
    assert row().panels[1].texts == built[0].panels[1].texts
    wanted = row().panels[::-1]
    tab.click("#order")
    saved(tab, lambda: [tab.mouse.click(*on_screen(tab, panel.box[0] + 50, panel.box[1] + 50)) for panel in wanted])
    assert row().panels == wanted


def test_markup_stays_text_and_typing_is_saved_on_leaving_the_page(tab, built, row):
    tab.get_by_label("Story, trial").fill(MARKUP)
    saved(tab, tab.get_by_label("Next page").click)
    expect(tab.locator("#title")).to_contain_text(built[1].id)
    assert row().story == MARKUP
    tab.fill("#search", "<img")
    expect(tab.locator("#list li")).to_have_count(1)
    expect(tab.locator("#list li")).to_contain_text(MARKUP)
    tab.locator("#list li").click()
    expect(tab.get_by_label("Story, trial")).to_have_value(MARKUP)
    expect(tab.locator("img[src=x]")).to_have_count(0)


def test_text_that_could_not_be_saved_stays_on_screen_until_it_is(tab, built, row):
    tab.route("**/api/correct", lambda route: route.abort())
    tab.get_by_label("Panel 1, trial").fill("Mine.")
    with tab.expect_event("requestfailed"):
        tab.keyboard.press("Enter")
    with tab.expect_event("requestfailed"):
        tab.keyboard.press("j")
    expect(tab.get_by_role("alert")).to_contain_text("does not answer")
    expect(tab.get_by_label("Panel 1, trial")).to_have_value("Mine.")
    tab.unroute("**/api/correct")
    press(tab, "j")
    expect(tab.locator("#title")).to_contain_text(built[1].id)
    assert row().panels[0].caption == "Mine."


def test_a_bookmark_opens_its_page_in_a_tab_that_shows_another(tab, server, built):
    tab.goto(f"{server.url}#book={built[-1].book}&id={built[-1].id}")
    expect(tab.locator("#title")).to_contain_text(built[-1].id)


def test_a_panels_number_and_buttons_stay_in_sight_when_the_sets_scroll_sideways(tab):
    tab.set_viewport_size({"width": 800, "height": 900})
    scrolled = tab.locator("section > div").evaluate("div => (div.scrollLeft = div.scrollWidth, div.scrollLeft)")
    assert scrolled > 50
    expect(tab.locator(".number").first).to_be_in_viewport(ratio=0.9)
    expect(tab.get_by_label("Delete panel 1")).to_be_in_viewport(ratio=0.9)

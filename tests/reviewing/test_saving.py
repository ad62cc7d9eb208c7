"""In a browser: no edit is lost, and none is made by accident."""

from PIL import Image, ImageDraw
from playwright.sync_api import expect

import manga109story
from manga109story.reviewing import keys
from manga109story.workspace import corrections
from manga109story.workspace.folder import Workspace
from testbed.loopback import Loopback
from tests import made_up
from tests.reviewing.serving import PAGES, Running, changes, row

SENTENCE = "But Ruby is sad. never excuse a box"


def test_typing_and_reading_change_nothing_else(tab, space):
    tab.field("mine", "p0").fill("Mine.")
    tab.keys("Enter", "Backspace")
    tab.keyboard.type("! But Ruby is sad.")
    tab.keys("Enter", "Escape")
    tab.keyboard.type(SENTENCE)
    tab.keys("Backspace", "Delete", "Enter")
    tab.locator(".line").first.click()
    tab.keys("ArrowDown", "ArrowDown", "Delete")
    tab.click_at(500, 120)
    tab.keyboard.type(SENTENCE)
    tab.keys("Backspace")
    tab.button("Exclude").click()
    tab.keyboard.type("a b")
    tab.locator("#only").focus()
    tab.keyboard.type("Bcsux")
    tab.shows("h2[title]", "B 1.jpg")
    tab.saved()
    assert [getattr(each, "text", each.kind) for each in changes(space)] == [
        "Mine.",
        "Mine! But Ruby is sad.",
        "exclusion",
    ]


def test_a_double_click_deletes_one_panel_and_undo_and_redo_say_what_they_do(tab, space):
    tab.button("Read panel 2 earlier").click()
    tab.button("Delete panel 1").dblclick()
    tab.shows("#said", "Deleted panel 1.")
    tab.saved()
    assert [panel.id for panel in row(space).panels[:2]] == ["p0", "p2"]
    tab.reload()
    tab.button("Undo").click()
    tab.shows("#said", "Undone: Deleted panel 1.")
    tab.saved()
    assert [panel.id for panel in row(space).panels[:2]] == ["p1", "p0"]
    tab.keys("Control+z")
    tab.saved()
    assert (row(space).origins.order, row(space).needs_review) == ("detected", False)
    tab.keys("Control+Shift+z", "Control+y")
    tab.saved()
    assert len(row(space).panels) == 11


def test_two_tabs_are_shown_both_versions_and_asked(tab, server, visit, space):
    second = visit(server.url)
    second.field("mine").fill("Second.")
    tab.field("mine").fill("First.")
    tab.keys("Enter")
    tab.saved()
    second.button("Next page (j)").click()
    expect(second.locator(".conflict blockquote")).to_have_text(["YoursSecond.", "StoredFirst."])
    second.shows("#status", "1 edit not saved")
    assert row(space).story == "First."
    second.button("Keep mine").click()
    expect(tab.field("mine")).to_have_value("Second.")

    second.go_back()
    second.field("mine", "p11").fill("For a deleted panel.")
    tab.button("Delete panel 12").click()
    tab.saved()
    second.keys("Enter")
    second.shows(".conflict", "For a deleted panel.")
    second.reload()
    second.button("Restore it and keep mine").click()
    second.saved()
    assert {panel.id: panel.caption for panel in row(space).panels}["p11"] == "For a deleted panel."


def test_edits_outlast_a_dead_server_and_a_closed_tab_and_the_error_goes(tab, server, visit, space):
    server.stop()
    tab.keys("1", "Shift+ArrowDown", "Alt+ArrowDown")
    tab.shows("#status", "2 edits not saved")
    tab.shows(".error", "does not answer")
    server.start()
    tab.saved()
    expect(tab.locator(".error")).to_have_count(0)
    assert (row(space).panels[1].id, row(space).panels[1].box) == ("p0", (410, 30, 590, 210))

    server.stop()
    tab.field("mine").fill("　Still being typed.")
    tab.shows("#status", "Not saved yet")
    tab.close()
    server.start()
    again = visit(server.url)
    expect(again.field("mine")).to_have_value("　Still being typed.")
    again.saved()
    assert row(space).story == "　Still being typed."


def test_a_full_disk_is_reported_until_the_edit_is_stored(tab, space):
    (blocker := corrections.path(space, "A").parent).symlink_to("nowhere")
    tab.button("violence").click()
    tab.shows(".error", "Not saved yet.")
    blocker.unlink()
    tab.saved()
    expect(tab.locator(".error")).to_have_count(0)
    assert row(space).flags == ["violence"]


def test_on_a_slow_link_a_held_key_is_one_edit_and_no_click_is_lost(tab, space):
    tab.slow_down()
    tab.keys("1", "2")
    for _ in range(41):
        tab.keyboard.down("ArrowRight")
    tab.keyboard.up("ArrowRight")
    tab.field("mine", "p0").fill("Typed.")
    tab.button("Read panel 1 later").click(delay=500)
    tab.button("Checked").click()
    tab.keys("j")
    tab.shows("h2[title]", "2.jpg")
    tab.saved()
    assert [each.kind for each in changes(space)] == ["layout", "edit", "layout", "approval"]
    assert (row(space).panels[11].box[0], row(space).needs_review) == (10 + 41 * 2, False)


def test_e_edits_the_default_set_and_a_page_that_leaves_it_says_so(server, visit, space):
    tab = visit(f"{server.url}#book=A&id=A-2")
    tab.shows(".titles > :first-child", "mine default")
    tab.keys("1", "e")
    expect(tab.field("mine", "p0")).to_be_focused()
    tab.button("+ Panel").click()
    tab.drag((50, 400), (500, 700))
    tab.shows("#absence", "The shards leave this page out")
    for _ in range(2):
        tab.button("Delete panel 1").click()
    tab.shows("#absence", "This page is not in the dataset")
    assert row(space, page="A-2") is None
    tab.button("+ Panel").click()
    tab.drag((405, 5), (595, 195))  # Where the first was.
    tab.saved()
    assert row(space, page="A-2").panels[0].caption == "陽子 waits on A-2."


def test_an_open_page_follows_a_caption_run_and_checked_covers_only_what_it_showed(server, visit, space):
    tab = visit(f"{server.url}#book=A&id=A-2")
    checked = tab.button("Checked")
    for pressed in ("true", "false", "true"):
        checked.click()
        tab.saved()
        expect(checked).to_have_attribute("aria-pressed", pressed)
    with Loopback() as model:
        manga109story.caption("fresh", model="seer", base_url=model.url, pages=["A-2"])
    tab.shows(".titles", "seer")
    expect(tab.field("fresh")).to_have_value(row(space, "fresh", "A-2").story)
    expect(checked).to_have_attribute("aria-pressed", "false")

    tab.route("**/api/page?*", lambda route: route.abort())
    made_up.caption(space, "fresh", PAGES[1], "Unseen.")
    stored = len(changes(space))
    checked.click()
    tab.shows(".conflict", "changed since it was shown")
    expect(tab.field("fresh", "p0")).to_have_value("Unseen.")
    assert len(changes(space)) == stored


def test_the_key_leaves_the_address_and_is_sent_to_nobody_and_two_servers_keep_apart(server, visit, space):
    visit(server.url.partition("?")[0], ".error").shows(".error", "lacks the key")
    other = Running(made_up.built("another", PAGES[3:]))
    tabs, sent = [visit(keys.opener(space, server.port, server.url).as_uri()), visit(other.url)], []
    tabs[0].on("request", lambda request: sent.append(request))
    tabs[0].reload()
    for tab in tabs:
        tab.button("Exclude").click()
        tab.saved()
    assert [len(changes(each.space)) for each in (server, other)] == [1, 1]
    assert server.key not in str([tabs[0].url, *((each.url, each.headers) for each in sent)])
    assert tabs[0].context.cookies() == []
    other.stop()


def test_checked_waits_for_the_picture_and_the_captions_to_be_in_sight(tab, space):
    tab.get_by_role("tab", name="Cast").click()
    tab.route("**/api/picture?*", lambda route: route.abort())
    tab.keys("j")
    tab.shows("h2[title]", "2.jpg")
    tab.button("Checked").click()
    expect(tab.field("mine")).to_be_visible()
    tab.shows("#said", "Look at the captions")
    tab.button("Checked").click()
    tab.shows("#said", "picture has not arrived")
    tab.saved()
    assert changes(space) == []


def test_undo_takes_back_a_second_check_and_leaves_the_first(tab, space):
    checked = tab.button("Checked")
    checked.click()
    tab.field("mine").fill("Changed since.")
    checked.click()
    tab.saved()
    tab.button("Undo").click()
    tab.saved()
    expect(checked).to_have_attribute("aria-pressed", "false")
    tab.button("mine").click()
    expect(checked).to_have_attribute("aria-pressed", "true")


def test_what_arrives_while_the_mouse_is_down_is_not_what_it_acts_on(tab, space):
    tab.button("Checked").hover()
    tab.mouse.down()
    with tab.expect_request_finished(lambda request: "api/page" in request.url and "A-2" in request.url):
        tab.keys("j")
    tab.mouse.up()
    tab.shows("h2[title]", "2.jpg")

    tab.keys("1")
    tab.mouse.move(*tab.on_screen(500, 120))
    tab.mouse.down()
    with tab.expect_request_finished(lambda request: "api/page" in request.url and "A-3" in request.url):
        tab.keys("j")
    tab.mouse.move(*tab.on_screen(500, 160))
    tab.mouse.up()
    tab.shows("h2[title]", "3.jpg")
    tab.saved()
    stored = corrections.stored(space, space.books()[0])
    assert {page: [each.change.kind for each in found] for page, found in stored.items()} == {
        "A-1": ["approval"],
        "A-2": ["layout"],
    }


def test_a_slow_page_does_not_arrive_in_the_middle_of_a_sentence(tab, space):
    held = []
    tab.route("**/api/page?*", lambda route: held.append(route), times=1)
    with tab.expect_request("**/api/page?*"):
        tab.keys("j")
    tab.field("mine").fill("Begun")
    with tab.expect_request("**/api/list?*"):
        held[0].continue_()
    tab.keyboard.type(" and ended.")
    tab.keys("Enter")
    tab.shows("h2[title]", "2.jpg")
    tab.saved()
    assert row(space).story == "Begun and ended."


def test_keys_leave_alone_a_selection_that_a_tool_hides(tab, space):
    tab.keys("1", "Alt+t", "ArrowDown", "Delete", "Alt+ArrowDown", "Escape")
    tab.saved()
    assert changes(space) == []


def test_typing_and_undo_follow_a_page_whose_book_is_renamed(visit, here):
    for number in range(2):
        sheet = Image.new("L", (600, 800), 255)
        ImageDraw.Draw(sheet).rectangle((50, 50, 550, 400 + 100 * number), fill=200, outline=0, width=4)
        (here / "pages/Old").mkdir(parents=True, exist_ok=True)
        sheet.save(here / f"pages/Old/{number}.png")
    manga109story.build("pages", workspace="own")
    own = Running(Workspace.open("own"))
    tab = visit(f"{own.url}#only=Old")
    tab.field("annotations").fill("Typed before.")
    (here / "pages/Old").rename(here / "pages/New")
    manga109story.build("pages", workspace="own")
    tab.keys("Enter")
    tab.shows("h2[title]", "New")
    tab.shows("#count", "1 of 2 pages")
    tab.reload()
    expect(tab.field("annotations")).to_have_value("Typed before.")
    tab.button("Undo").click()
    tab.saved()
    assert [each.text for each in changes(own.space)] == ["Typed before.", ""]
    expect(tab.locator(".error")).to_have_count(0)
    own.stop()

"""In a browser: everything that a row holds can be corrected."""

import numpy as np
import pytest
from playwright.sync_api import expect

from manga109story.geometry import centre, shift
from manga109story.publishing.crop import mask_pixels
from manga109story.workspace import cast
from tests.handmade import built
from tests.reviewing.serving import Running, changes, row

MARKUP = '<img src=x onerror="document.title=1"><b>bold</b> & 猫'


def about(box):
    return pytest.approx(box, abs=3)


def test_a_text_is_added_worded_given_a_speaker_ordered_moved_and_deleted(tab, space):
    tab.button("+ Text").click()
    tab.drag((420, 20), (470, 90))
    tab.keyboard.insert_text(MARKUP)
    tab.button("PersonJ").last.click()
    tab.button("Read the text earlier").click()
    tab.drag((445, 55), (465, 65))
    tab.saved()
    added, first = row(space).panels[0].texts
    assert (added.text, added.speakers, added.box) == (MARKUP, ["PersonJ"], about((440, 30, 490, 100)))
    expect(tab.locator(".line").first).to_contain_text(MARKUP)
    tab.click_at(*centre(first.box))
    tab.keys("Delete")
    tab.saved()
    assert row(space).panels[0].texts == [added]
    tab.button("Reset the texts").click()
    tab.saved()
    assert (row(space).panels[0].texts, row(space).origins.texts) == ([first], "annotated")


def test_characters_and_the_cast_are_corrected_with_a_japanese_input_method(tab, space):
    tab.button("+ Character").click()
    tab.drag((500, 100), (570, 180))
    tab.get_by_label("Another name").click()
    tab.compose("たろう", "太郎")
    tab.keys("Enter")
    tab.button("Add a face").click()
    tab.click_at(450, 150)
    tab.button("Meru").last.click()
    tab.saved()
    assert [(each.name, bool(each.face)) for each in row(space).panels[0].characters] == [
        ("太郎", True),
        ("メル", False),
    ]

    stored = len(changes(space))
    tab.field("mine").fill("")
    tab.compose("ねこ", "猫")
    tab.shows("#status", "Not saved yet")
    tab.keys("Enter")
    tab.saved()
    assert [each.text for each in changes(space)[stored:]] == ["猫"]

    tab.get_by_role("tab", name="Cast").click()
    tab.get_by_label("太郎: English name").fill("")
    tab.compose("じろう", "ジロー")
    tab.get_by_label("太郎: look").fill("a red  scarf")
    tab.keys("Enter")
    tab.saved()
    expect(tab.locator(".member").last.locator("img").first).to_have_js_property("complete", True)
    member = cast.of(space, space.books()[0])[-1]
    assert (member.english.isascii(), member.english[:3], member.look) == (True, "Jir", "a red scarf")
    tab.get_by_label("メル: English name").fill(member.english)
    tab.keys("Enter")
    tab.shows(".conflict", "Change one name")
    tab.button("Discard").click()
    tab.keys("Control+z", "Control+z")
    tab.saved()
    assert row(space).panels[0].characters[0].english.startswith("Tar")


def test_bubbles_are_moved_added_and_deleted_and_the_mask_follows(workspace, visit):
    def mask():
        tab.saved()
        return mask_pixels(workspace, built()[0].bubble_mask)

    server, page = Running(workspace), built()[0]
    tab = visit(server.url)
    before, box = mask(), page.bubbles[0].box
    for overlay in ("Texts", "Characters"):
        tab.button(overlay).click()
    tab.click_at(*centre(box))
    tab.keys("Shift+ArrowDown")
    moved = mask()
    assert shift(box, 0, 20) in [each.box for each in built()[0].bubbles]
    tab.keys("Delete")
    without = mask()
    assert np.array_equal(moved, without | np.roll(before & ~without, 20, 0))
    tab.button("+ Bubble").click()
    tab.drag((4, 4), (40, 40))
    assert (mask()[22, 22], mask()[7, 7]) == (255, 0)
    tab.button("rectangle").click()
    assert mask()[7, 7] == 255
    tab.button("Reset the bubbles").click()
    assert np.array_equal(mask(), before)
    server.stop()


def test_the_order_is_set_by_clicks_and_numbers_and_a_handle_resizes(tab, space):
    tab.button("Set order").click()
    tab.click_at(300, 120)
    tab.keys("1", "1", "Enter")
    tab.keys("3")
    tab.drag((410, 190), (430, 180))
    tab.saved()
    assert [panel.id for panel in row(space).panels[:3]] == ["p1", "p10", "p0"]
    assert row(space).panels[2].box == about((430, 10, 590, 180))

"""In a browser: the page, the sets, the list and the address."""

from playwright.sync_api import expect

from manga109story.geometry import area, clip
from manga109story.workspace import matches
from tests import made_up
from tests.reviewing.serving import PAGES, PEOPLE, changes, page, row

COLOURS = "names => Object.fromEntries(names.map(each => [each.textContent, getComputedStyle(each).backgroundColor]))"
BOXES = "all => all.map(each => each.getBBox()).map(({x, y, width, height}) => [x, y, x + width, y + height])"


def test_the_page_zooms_pans_and_keeps_numbers_off_the_lettering_and_colours_apart(tab, space):
    numbers = tab.locator(".numbers circle").evaluate_all(BOXES)
    assert len(numbers) == 12
    assert not any(area(clip(number, text.box)) for number in numbers for text in PAGES[0].texts)
    colours = tab.locator("#people .name").evaluate_all(COLOURS)
    assert len(set(colours.values())) == len(PEOPLE)
    tab.button("Speakers").click()
    expect(tab.locator("#viewer .speakers")).to_have_count(0)

    start = tab.on_screen(300, 400)
    tab.mouse.move(*start)
    tab.mouse.wheel(0, -300)
    expect(tab.locator("#viewer")).not_to_have_attribute("viewBox", "0 0 600 800")
    tab.click_at(300, 350)
    tab.drag((300, 350), (350, 350))
    assert tab.on_screen(300, 400)[0] > start[0] + 50
    tab.keys("j")
    tab.shows("h2[title]", "2.jpg")
    assert tab.locator("#people .name").evaluate_all(COLOURS).items() < colours.items()
    assert changes(space) == []


def test_four_sets_fit_with_their_matches_and_others_can_be_chosen(space, server, visit):
    for name in ("third", "fourth"):
        made_up.caption(space, name, PAGES[0])
    scores = {matches.key(row(space).panels[0]): matches.Match(match=0.25, doubted=False)}
    matches.add(
        space, "mine", space.books()[0], matches.Checked(page="A-1", fingerprint="A-1", model="m", panels=scores)
    )
    tab = visit(server.url)
    expect(tab.locator(".titles b")).to_have_text(["mine", "fourth", "third", "other"])
    assert tab.locator("#sheet").evaluate("sheet => sheet.scrollWidth <= sheet.clientWidth")
    expect(tab.locator(".match")).to_have_text(["match 0.25"])
    for name in ("third", "annotations"):
        tab.button(name).click()
    tab.reload()
    expect(tab.locator(".titles b")).to_have_text(["mine", "fourth", "other", "annotations"])


def test_search_marks_its_matches_and_the_address_keeps_the_list_through_back_and_reload(tab):
    tab.select_option("#only", "A")
    tab.locator("#search").click()
    tab.keyboard.insert_text('"ｗａｉｔｓ on a-3" ')
    tab.compose("める", "メル")
    tab.shows("#count", "1 of 1 page")
    expect(tab.page).to_have_title("A 3.jpg, right · Manga109Story review")
    expect(tab.locator("#search")).to_be_focused()
    tab.reload()
    expect(tab.locator("#list mark")).to_have_text(["waits on A-3"])
    expect(tab.locator("#sheet .field mark").first).to_have_text("waits on A-3")
    expect(tab.locator("#only")).to_have_value("A")
    tab.go_back()
    tab.shows("#count", "1 of 3 pages")
    expect(tab.locator("#search")).to_have_value("")
    tab.go_forward()
    tab.shows("h2[title]", "3.jpg")


def test_doubtful_is_worked_through_and_goes_to_a_graver_page_that_arrives_late(space, tab):
    for record in PAGES[1:3]:
        made_up.caption(space, "mine", record, "Nobody.")
    tab.locator("[data-filter=doubtful]").click()
    tab.shows("#count", "1 of 2 pages")
    tab.shows("#marks", "does not name")
    tab.button("Checked").click()
    tab.shows("[data-filter=doubtful]", "Doubtful 1")
    made_up.caption(space, "mine", PAGES[3], flags=["violence"])
    tab.shows("#count", "2 of 3 pages")
    tab.keys("j")
    tab.shows("h2[title]", "B 1.jpg")
    tab.shows("#count", "1 of 2 pages")
    tab.keys("j")
    tab.shows("h2[title]", "A 3.jpg")


def test_the_list_follows_a_new_build_and_the_open_page(tab, space):
    made_up.built(space.root, [*PAGES, *(page(f"C-{number}", 1) for number in range(100))])
    tab.shows("#count", "1 of 104 pages")
    tab.evaluate("location.hash = 'book=C&id=C-80'")
    expect(tab.locator("#list [aria-current=true]")).to_contain_text("80.jpg")
    expect(tab.locator("#list [aria-current=true]")).to_be_in_viewport()
    tab.locator("#scroller").evaluate("list => { list.scrollTop = 0 }")
    tab.locator("#list a", has_text="2.jpg").first.click()
    tab.shows("#count", "2 of 104 pages")

"""A small book with many panels and speakers, a real server on it, and a browser tab with ways to use it."""

import threading
import time

from playwright.sync_api import expect

from manga109story.reviewing.server import Server
from manga109story.schema import Bubble, Character, Origins, Page, Panel, Text
from manga109story.workspace import corrections, rows

PEOPLE = ["陽子", "メル", *(f"Person{letter}" for letter in "ABCDEFGHIJ")]
DEADLINE = 60


def page(page_id, panels):
    """Panels in three columns, each with its own speaker and a line in its top right corner."""

    def panel(n):
        x, y = 400 - n % 3 * 200, n // 3 * 200
        text = Text(id=f"t{n}", box=(x + 130, y + 10, x + 190, y + 80), text=f"せりふ{n}", speakers=[PEOPLE[n]])
        figure = Character(id=f"c{n}", name=PEOPLE[n], box=(x + 20, y + 100, x + 80, y + 180))
        return Panel(id=f"p{n}", box=(x + 10, y + 10, x + 190, y + 190), texts=[text], characters=[figure])

    book, number = page_id.split("-")
    names = {"id": page_id, "book": book, "file": f"{number}.jpg", "side": "right", "fingerprint": page_id}
    size = {"width": 600, "height": 800, "image": "", "bubble_mask": "", "bubbles": list[Bubble]()}
    origins = Origins(characters="annotated", speakers="annotated")
    return Page(**names, **size, panels=list(map(panel, range(panels))), origins=origins)


PAGES = [page("A-1", 12), page("A-2", 2), page("A-3", 2), page("B-1", 2)]


def sound_captions(record):
    return [f"{PEOPLE[n]} waits on {record.id}." for n in range(len(record.panels))]


def row(space, name="mine", page="A-1"):
    return next((each for book in space.books() for each in rows.rows(space, book, name) if each.id == page), None)


def changes(space):
    stored = (corrections.stored(space, book) for book in space.books())
    return [each.change for book in stored for page in book.values() for each in page]


def until(condition):
    end = time.monotonic() + DEADLINE
    while not (result := condition()):
        assert time.monotonic() < end
        time.sleep(0.05)
    return result


class Running:
    def __init__(self, space, port=0):
        self.space, self.port = space, port
        self.start()

    def start(self):
        self.server = Server(self.space, self.port)
        self.port, self.url, self.key = self.server.port, self.server.url, self.server.key
        self.thread = threading.Thread(target=self.server.serve, daemon=True)
        self.thread.start()

    def stop(self):
        self.server.stop()
        self.thread.join(DEADLINE)
        assert not self.thread.is_alive()


class Tab:
    """Playwright's page, with more."""

    def __init__(self, page):
        self.page = page

    def __getattr__(self, name):
        return getattr(self.page, name)

    def button(self, name):
        return self.get_by_role("button", name=name, exact=True)

    def field(self, name, key=""):
        return self.locator(f'[data-field="{name} {key}"]')

    def shows(self, selector, text):
        expect(self.locator(selector)).to_contain_text(text)

    def saved(self):
        expect(self.locator("#status")).to_have_text("Saved")

    def keys(self, *keys):
        for key in keys:
            self.keyboard.press(key)

    def on_screen(self, x, y):
        script = "(svg, [x, y]) => new DOMPoint(x, y).matrixTransform(svg.getScreenCTM()).toJSON()"
        point = self.locator("#viewer").evaluate(script, [x, y])
        return point["x"], point["y"]

    def click_at(self, x, y):
        self.mouse.click(*self.on_screen(x, y))

    def drag(self, start, end):
        start, end = self.on_screen(*start), self.on_screen(*end)
        self.mouse.move(*start)
        self.mouse.down()
        self.mouse.move(*end, steps=2)
        self.mouse.up()

    def compose(self, reading, words):
        """Type with a Japanese input method, and confirm with Enter."""
        browser = self.context.new_cdp_session(self.page)
        browser.send("Input.imeSetComposition", {"text": reading, "selectionStart": 0, "selectionEnd": len(reading)})
        browser.send("Input.dispatchKeyEvent", {"type": "rawKeyDown", "key": "Enter", "windowsVirtualKeyCode": 229})
        browser.send("Input.insertText", {"text": words})

    def slow_down(self):
        browser = self.context.new_cdp_session(self.page)
        browser.send("Network.enable")
        link = {"offline": False, "latency": 400, "downloadThroughput": 100_000, "uploadThroughput": 100_000}
        browser.send("Network.emulateNetworkConditions", link)

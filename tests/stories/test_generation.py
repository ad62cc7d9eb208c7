import json
import re
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from manga109story.errors import Manga109StoryError, UsageError
from manga109story.stories import page_files
from manga109story.stories.typesetting import checked_font
from reference_model import generate, redraw, train
from reference_model.cli import main
from testbed.loopback import Loopback, completion
from testbed.stand_ins import SMALL, save_latte

pytestmark = pytest.mark.usefixtures("here")

LAYOUT = [[0.53, 0.03, 0.97, 0.47], [0.03, 0.03, 0.49, 0.47], [0.03, 0.51, 0.97, 0.97]]
QUIET = "Aki runs. Ben waits. They laugh."
SPOKEN = 'Aki says "Wait!" Ben says "No." 「待って！」と叫ぶ。'
LONG = " ".join(f"Aki counts to {number}." for number in range(11))


@pytest.fixture
def layout(here):
    Path("layout.json").write_text(json.dumps(LAYOUT))
    return "layout.json"


def pixels(name):
    return np.array(Image.open(name))


def panels(name="page.json"):
    return json.loads(Path(name).read_text(encoding="utf-8"))["panels"]


def test_a_story_becomes_a_page_and_a_record(run, capsys):
    assert main(["generate", str(run), "--story", QUIET, "--out", "page.png", "--save-panels"]) == 0
    assert "split at sentences" in capsys.readouterr().out
    assert [panel["script"] for panel in panels()] == ["Aki runs.", "Ben waits.", "They laugh."]
    assert (np.min([pixels(f"page.panel{n}.png") for n in (1, 2, 3)], axis=0) == pixels("page.png")).all()
    assert not Path("page.clean.png").exists()


def test_the_seed_alone_decides_the_page(run):
    for name, seed in ("a", 1), ("b", 1), ("c", 2):
        generate(run, story=QUIET, out=f"{name}.png", seed=seed)
    assert Path("a.png").read_bytes() == Path("b.png").read_bytes() != Path("c.png").read_bytes()


@pytest.mark.parametrize("fixture", ["run", "layout_run"])
@pytest.mark.parametrize("story", [QUIET, SPOKEN])
def test_a_layout_is_followed_to_the_pixel_of_the_picture(request, fixture, story, layout):
    assert not generate(request.getfixturevalue(fixture), story=story, layout=layout, out="page.png").failures
    page = pixels("page.png")
    for panel, fractions in zip(panels(), LAYOUT, strict=True):
        left, top, right, bottom = panel["box"]
        assert panel["box"] == pytest.approx(np.multiply(fractions, page.shape[1::-1] * 2), abs=0.5)
        assert page[top:bottom, left].min() < 255 and page[bottom - 1, left:right].min() < 255
        assert len(panel["bubbles"]) == (story == SPOKEN)
        page[top:bottom, left:right] = 255
    assert page.min() == 255


@pytest.mark.parametrize("story", [QUIET, SPOKEN])
def test_redrawing_changes_one_panel_and_no_other_pixel(layout_run, layout, story):
    generate(layout_run, story=story, layout=layout, out="page.png")
    result = redraw(layout_run, "page.png", panel=2, script='Cho says "Yes."', out="new.png")
    assert ("speech was not drawn" in str(result)) == (story == QUIET)
    before, after = panels(), panels("new.json")
    assert (after[0], after[2], after[1]["script"]) == (before[0], before[2], 'Cho says "Yes."')
    assert after[1]["dialogue"] == (["Yes."] if story == SPOKEN else [])
    left, top, right, bottom = before[1]["box"]
    for suffix in [".png", ".clean.png"] if story == SPOKEN else [".png"]:
        changed = pixels(f"page{suffix}") != pixels(f"new{suffix}")
        assert changed.sum() == changed[top:bottom, left:right].sum() > 0


def test_redrawing_refuses_a_wrong_panel_a_resized_page_and_a_newer_record(layout_run):
    generate(layout_run, story=QUIET, out="page.png")
    with pytest.raises(UsageError, match="panels 1 to 3"):
        redraw(layout_run, "page.png", panel=0, out="page.png")
    with pytest.raises(UsageError, match="--script is empty"):
        redraw(layout_run, "page.png", panel=1, script=" ", out="page.png")
    Image.new("RGB", (10, 10)).save("page.png")
    with pytest.raises(Manga109StoryError, match="resized"):
        redraw(layout_run, "page.png", panel=1, out="page.png")
    Path("page.json").write_text('{"format": 3}')
    with pytest.raises(Manga109StoryError, match="format 3"):
        redraw(layout_run, "page.png", panel=1, out="page.png")


def test_redrawing_letters_a_silent_page_of_a_lettered_story_in_the_storys_font(layout_run):
    font = Path("mine.otf")
    font.write_bytes(checked_font(None, []).read_bytes())
    generate(layout_run, story=f'Aki says "Go." {LONG}', font=font, out="page.png")
    redraw(layout_run, "page.2.png", panel=1, script='Ben says "No."', out="page.2.png")
    assert len(panels("page.2.json")[0]["bubbles"]) == 1
    font.unlink()
    with pytest.raises(Manga109StoryError, match=r"mine\.otf"):
        redraw(layout_run, "page.2.png", panel=1, out="page.2.png")


def test_a_long_story_becomes_pages_that_hold_all_of_it(run):
    generate(run, story=LONG, out="page.png")
    scripts = [panel["script"] for name in ("page", "page.2", "page.3") for panel in panels(f"{name}.json")]
    assert " ".join(scripts) == LONG
    generate(run, story=LONG, out="story.cbz")
    with zipfile.ZipFile("story.cbz") as book:
        expected = [Path(f"{name}.png").read_bytes() for name in ("page", "page.2", "page.3")]
        assert [book.read(name) for name in sorted(book.namelist())] == expected
    generate(run, story=LONG, out="story.pdf")
    assert len(re.findall(rb"/Type /Page\b", Path("story.pdf").read_bytes())) == 3


def test_generating_again_replaces_its_own_files_and_no_others(run, here):
    generate(run, story=LONG, out="page.png")
    Path("page.clean.png").write_text("mine")
    generate(run, story=QUIET, out="page.png")
    assert {path.name for path in here.iterdir()} == {"page.png", "page.json", "page.clean.png"}
    with pytest.raises(Manga109StoryError, match=r"page\.clean\.png is in the way"):
        generate(run, story=SPOKEN, out="page.png")
    Path("notes.json").write_text("mine")
    with pytest.raises(Manga109StoryError, match=r"notes\.json"):
        generate(run, story=QUIET, out="notes.png")
    assert Path("page.clean.png").read_text() == Path("notes.json").read_text() == "mine"


@pytest.mark.parametrize("name", ["scan.png", "volume.cbz", "volume.pdf"])
def test_a_users_own_file_is_not_replaced_but_an_empty_one_is(run, name):
    Path(name).write_text("mine")
    with pytest.raises(Manga109StoryError, match=f"{name} is in the way"):
        generate(run, story=QUIET, out=name)
    assert Path(name).read_text() == "mine"
    Path(name).write_text("")
    assert generate(run, story=QUIET, out=name) == generate(run, story=QUIET, out=name)


def test_a_book_that_was_replaced_since_it_was_bound_is_kept(run):
    generate(run, story=QUIET, out="story.cbz")
    Path("story.cbz").write_text("mine")
    with pytest.raises(Manga109StoryError, match="in the way"):
        generate(run, story=QUIET, out="story.cbz")


def test_one_story_never_replaces_a_page_of_another(run):
    generate(run, story=LONG, out="page.png")
    for name in "page.2.png", "page.PNG":
        with pytest.raises(Manga109StoryError, match=r"a page of page\.png"):
            generate(run, story=QUIET, out=name)
    with pytest.raises(Manga109StoryError, match=r"a page of page\.png"):
        redraw(run, "page.png", panel=1, out="page.2.png")


def test_a_shorter_story_that_was_interrupted_leaves_no_page_of_the_longer(run, here, monkeypatch):
    def interrupted(*_):
        raise KeyboardInterrupt

    generate(run, story=LONG, out="page.png")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(page_files, "save_png", interrupted)
        generate(run, story=QUIET, out="page.png")
    assert page_files.read_record(Path("page.png")).story == LONG  # That of the picture which is still there.
    generate(run, story=QUIET, out="page.png")
    assert {path.name for path in here.iterdir()} == {"page.png", "page.json"}


@pytest.mark.parametrize(
    "name", ["~draft.png", "漫画.png".encode().decode("ascii", "surrogateescape"), "漫画.pdf"], ids=ascii
)
def test_a_name_with_a_tilde_or_from_a_locale_without_japanese_is_written(run, name):
    generate(run, story=QUIET, out=name)
    assert Path(name).stat().st_size


@pytest.mark.parametrize("name", ["page.png", "page.json", "page.clean.png", "page.3.png", "page.2.panel1.png"])
def test_a_file_in_the_way_is_noticed_before_the_llm_is_paid(run, name):
    Path(name).write_text("mine")
    with Loopback() as server, pytest.raises(Manga109StoryError, match=name):
        generate(run, story=QUIET, model="planner", base_url=server.url, out="page.png")
    assert not server.requests


def test_words_that_were_not_read_or_not_lettered_are_reported(run, layout, capsys):
    story = f'Aki says "{"word " * 600}end." Ben waits. 走る。'
    assert main(["generate", str(run), "--story", story, "--layout", layout, "--out", "page.png"]) == 3
    report = capsys.readouterr().out
    assert "panel 1: the dialogue does not fit" in report and "1 of 3 script(s) are over" in report
    assert "1 of 3 script(s) have characters that T5 cannot read" in report


def test_pixart_letters_all_the_dialogue_on_one_picture_and_refuses_a_layout_unpaid(shards, here, layout):
    settings = SMALL | save_latte(here / "parts") | {"init": "random", "steps": 0, "sample_steps": 1}
    train("pixart", shards=shards, run="run", **settings)
    generate("run", story=SPOKEN, out="page.png")
    (panel,) = panels()
    assert panel["dialogue"] == ["Wait!", "No.", "待って！"] and len(panel["bubbles"]) == 3
    with Loopback() as server, pytest.raises(UsageError, match="takes no layout"):
        generate("run", story=QUIET, layout=layout, model="planner", base_url=server.url, out="page.png")
    assert not server.requests


def test_an_llm_on_a_server_splits_the_story(layout_run):
    with Loopback() as server:
        server.script = [completion({"panels": [{"script": "A runner.", "dialogue": ["Go!"]}, {"script": "A bench."}]})]
        result = generate(layout_run, story=QUIET, model="planner", base_url=server.url, out="page.png")
    assert QUIET in server.requests[0].text and "sentences" not in str(result)
    assert [(panel["script"], len(panel["bubbles"])) for panel in panels()] == [("A runner.", 1), ("A bench.", 0)]


def test_scripts_as_windows_saves_them_give_the_same_panels(run):
    Path("scripts.txt").write_bytes('\ufeffAki runs. Fast. \r\n\r\nBen says "Café?"\r\n'.encode())
    generate(run, scripts="scripts.txt", lettering=False, out="page.png")
    assert [(p["script"], p["dialogue"]) for p in panels()] == [("Aki runs. Fast.", []), ('Ben says "Café?"', [])]


def test_a_layout_in_pixels_is_followed_and_its_page_is_named(layout_run):
    boxes = [[52, 4, 92, 60], [4, 4, 48, 60], [4, 64, 92, 120]]
    Path("layout.json").write_text(json.dumps(boxes))
    assert "pixels of a 96×128 page" in str(generate(layout_run, story=QUIET, layout="layout.json", out="page.png"))
    assert [panel["box"] for panel in panels()] == boxes


def test_a_missing_glyph_is_noticed_before_the_llm_is_paid(run):
    with Loopback() as server, pytest.raises(Manga109StoryError, match="no glyph"):
        generate(run, story='Aki says "🙂".', model="planner", base_url=server.url, out="page.png")
    assert not server.requests


def test_redrawing_in_place_updates_the_book_and_the_panels_own_file(layout_run):
    generate(layout_run, story=LONG, out="my-story.cbz", save_panels=True)
    pages = [Path("my-story-cbz", f"{name}.png") for name in ("page", "page.2", "page.3")]
    before, other = pages[1].read_bytes(), Path("my-story-cbz/page.2.panel2.png").read_bytes()
    redraw(layout_run, pages[1], panel=1, out=pages[1])
    with zipfile.ZipFile("my-story.cbz") as book:
        assert [book.read(name) for name in book.namelist()] == [page.read_bytes() for page in pages]
    assert pages[1].read_bytes() != before and Path("my-story-cbz/page.2.panel2.png").read_bytes() == other
    box = panels("my-story-cbz/page.2.json")[0]["box"]
    assert Image.open("my-story-cbz/page.2.panel1.png").crop(box) == Image.open(pages[1]).crop(box)
    Path("my-story.cbz").write_text("mine")
    redraw(layout_run, pages[1], panel=1, out=pages[1])
    assert Path("my-story.cbz").read_text() == "mine"


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (b"", {"scripts": "in"}, "is empty"),
        (b"a" * 200_001, {"story_file": "in"}, "over 200,000 characters"),
        (b"Aki runs.", {"story": "in"}, "--story-file"),
        (b"Aki runs.", {"story": QUIET, "scripts": "in"}, "Give one of"),
        (b"", {"story": QUIET, "local": True}, "need --model"),
        (b"", {"story": QUIET, "out": "page.gif"}, "must name a .png"),
        (b"[[0, 0, 1]]", {"story": QUIET, "layout": "in"}, "is not a layout"),
        (b"[]", {"story": QUIET, "layout": "in"}, "has 0 boxes"),
        (b"[[0, 0, 1, 1.2]]", {"story": QUIET, "layout": "in"}, "fractions"),
        (b"[[0, 0, 1, 1]]", {"story": QUIET, "layout": "in", "panels": 2}, "1 box"),
        (b"", {"story": 'Aki says "🙂".'}, "no glyph"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_explained_and_writes_nothing(run, here, content, options, message):
    Path("in").write_bytes(content)
    with pytest.raises(Manga109StoryError, match=message):
        generate(run, **{"out": "page.png"} | options)
    assert [path.name for path in here.iterdir()] == ["in"]

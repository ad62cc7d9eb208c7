import json
import subprocess
import sys

import pytest
from PIL import Image

from manga109story import build, clean, status
from manga109story.cli import main
from manga109story.errors import Manga109StoryError
from manga109story.geometry import iou
from manga109story.workspace.folder import Workspace
from tests.handmade import LEFT, RIGHT, assert_adds_up, built, mark, plain_spread, write_book, write_set


def test_a_spread_becomes_two_pages_right_first_and_an_overhang_is_clipped(here):
    build(write_book(here / "m", "A", [[mark("frame", "l", LEFT), mark("frame", "r", (188, -2, 403, 270))]]))
    assert [(page.id, page.panels[0].box) for page in built()] == [
        ("A--000--right", (0, 0, 200, 270)),
        ("A--000--left", LEFT),
    ]


def test_a_panel_across_the_gutter_keeps_the_spread_whole_and_its_bytes_untouched(here):
    frames = {
        "top": (10, 10, 390, 90),
        "r1": (210, 100, 390, 170),
        "r2": (210, 180, 390, 270),
        "l1": (10, 100, 190, 170),
        "l2": (10, 180, 190, 270),
    }
    root = write_book(here / "m", "A", [[mark("frame", id, box) for id, box in reversed(frames.items())]])
    assert build(root).account.in_rows == (2, 5, 0)
    (page,) = built()
    assert (page.side, [panel.id for panel in page.panels]) == ("whole", list(frames))
    assert (Workspace.open().root / page.image).read_bytes() == (root / "images" / "A" / "000.jpg").read_bytes()


def test_a_page_without_panels_is_counted_with_its_texts(here):
    account = build(
        write_book(here / "m", "A", [[mark("frame", "r", RIGHT), mark("text", "t", (20, 20, 50, 50))], []])
    ).account
    assert account.left_out == {"no panel": (3, 0, 1)}
    assert_adds_up(account)


def test_a_face_joins_its_own_body_and_stands_alone_without_one(here):
    figures = [
        mark("body", "b", (300, 50, 380, 250), character="c1"),
        mark("face", "f", (320, 60, 360, 100), character="c1"),
        mark("face", "g", (305, 120, 335, 150), character="c2"),
    ]
    build(write_book(here / "m", "A", [[*plain_spread(0), *figures]]))
    assert [(one.name, one.box, one.face) for one in built()[0].panels[0].characters] == [
        ("Aki", (100, 50, 180, 250), (120, 60, 160, 100)),
        ("Ben", None, (105, 120, 135, 150)),
    ]


def test_the_result_does_not_depend_on_workers_or_on_the_workspace(books, here):
    build(books, workers=1)
    build(books, workers=3, workspace="other")
    assert Workspace.open().books() == Workspace.open("other").books()


def test_a_rebuild_with_nothing_changed_writes_no_picture_or_table(books, workspace):
    def written():
        return {path: path.stat().st_mtime_ns for path in workspace.root.glob("*/*/*")}

    before = written()
    build(books)
    assert written() == before


@pytest.mark.parametrize("field", ["image", "bubble_mask"])
@pytest.mark.parametrize("damage", [None, lambda content: b"", lambda content: bytes(len(content))])
def test_a_rebuild_repairs_a_stored_picture(books, workspace, field, damage):
    picture = workspace.root / getattr(built()[0], field)
    content = picture.read_bytes()
    picture.write_bytes(damage(content)) if damage else picture.unlink()
    build(books)
    assert picture.read_bytes() == content


def test_captions_turn_stale_only_where_the_source_changed_and_come_back_with_it(here):
    def book(words):
        return write_book(
            here / "m", "A", [[*plain_spread(0), mark("text", "t", (20, 20, 50, 90), words)], plain_spread(1)]
        )

    build(book("before"))
    write_set("mine")
    build(book("after"))
    assert [page.id for page in built("mine")] == ["A--000--right", "A--001--right", "A--001--left"]
    root = book("before")
    Image.new("RGB", (400, 280), "grey").save(root / "images" / "A" / "001.jpg")
    build(root)
    assert [page.id for page in built("mine")] == ["A--000--right", "A--000--left"]


def test_the_dataset_is_what_the_latest_build_read_and_clean_spares_the_captions(books, workspace, here):
    write_set("mine")
    captioned = built("mine")
    report = build(write_book(here / "m", "A", [plain_spread(0)]))
    assert report.departed == sorted({page.book for page in captioned})
    assert (workspace.root / captioned[0].image).exists()
    clean()
    assert not (workspace.root / captioned[0].image).exists()
    assert all((workspace.root / page.image).exists() for page in built())
    assert status().published.coverage == {"annotations": 2, "mine": 0}
    build(books)
    assert built("mine") == captioned


def test_a_build_that_yields_nothing_leaves_the_dataset(workspace, here):
    before = built()
    with pytest.raises(Manga109StoryError, match="No page could be built"):
        build(write_book(here / "m", "A", [[]]))
    assert built() == before


@pytest.mark.parametrize(
    ("titles", "asked", "tests"),
    [
        (["A", "MagicStarGakuin", "Z"], None, ["MagicStarGakuin"]),
        ("ZA", None, ["Z"]),
        ("A", None, []),
        ("ABC", ["A", "B"], ["A", "B"]),
    ],
)
def test_splits_are_by_book(here, titles, asked, tests):
    for title in titles:
        write_book(here / "m", title, [plain_spread(0)])
    assert [book.title for book in build("m", test_books=asked).books if book.split == "test"] == tests


def test_exit_statuses_tell_wrong_usage_from_failure(books, here, capsys):
    assert [main(["build"]), main(["build", str(books), "--test-books", "Nope"]), main(["nope"])] == [2, 2, 2]
    assert [main(["build", "missing.zip"]), main(["status"])] == [1, 1]
    assert "missing.zip does not exist" in capsys.readouterr().err
    assert not list(here.iterdir())


def test_a_folder_of_other_files_is_never_made_a_workspace(books, here):
    (here / "thesis.tex").write_text("mine")
    with pytest.raises(Manga109StoryError, match="not a workspace"):
        build(books, workspace=".")


def test_a_newer_workspace_is_refused_by_name(workspace):
    (workspace.root / "workspace.json").write_text('{"format": 99}')
    with pytest.raises(Manga109StoryError, match="format 99"):
        status()


def test_the_toolkit_builds_without_importing_torch(books, here):
    script = "import sys, manga109story as m; m.build(sys.argv[1]); m.caption; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", script, books], check=True, capture_output=True)


def test_real_pages_come_out_in_reading_order(shared, here):
    assert_adds_up(build(shared / "open_manga" / "manga109").account)
    pages = {(page.book, page.file, page.side): page for page in built()}
    labels = [
        each
        for each in json.loads((shared / "open_manga" / "labels.json").read_bytes())
        if each["sure"] and len(each["panels"]) > 1
    ]
    right = [
        all(
            iou(panel.box, box) > 0.7
            for panel, box in zip(pages[each["book"], each["spread"], each["side"]].panels, each["panels"], strict=True)
        )
        for each in labels
    ]
    assert sum(right) >= 61

"""Captions and corrections follow their pictures."""

import json
import random
import shutil
from pathlib import Path

import pytest
from PIL import Image

from manga109story import build, clean, link, pack, unpack
from manga109story.annotate import panels
from manga109story.building import book, results
from manga109story.building.known_pages import JOURNAL
from manga109story.geometry import grow
from manga109story.workspace import approvals, corrections
from manga109story.workspace.corrections import Approval, Edit, Exclusion, Undo
from manga109story.workspace.folder import Workspace
from tests import made_up
from tests.handmade import built, mark, plain_spread, write_book, write_set


def correct(page, change):
    corrections.add(Workspace.open(), page, change)


def work():
    """All that was paid for or typed, without the pages' names."""
    return [(page.story, page.needs_review, [(p.box, p.caption) for p in page.panels]) for page in built("mine")]


@pytest.fixture
def folder(draw_book):
    """A captioned book whose first page is edited and checked, and whose second is excluded."""
    build(folder := draw_book("shelf/Book", pages=4))
    write_set("mine")
    first, second, *_ = built()
    correct(first, Edit(captions="mine", panel=first.panels[1].id, text="Typed."))
    correct(first, Approval())
    correct(second, Exclusion(excluded=True))
    return folder


def rename(folder):
    return folder.rename(folder.with_name(folder.name + "の本"))


def renumber(folder):
    for path in sorted(folder.glob("*.jpg"), key=lambda path: -int(path.stem)):
        path.rename(path.with_stem(str(int(path.stem) + 1)))
    return folder


def comment(folder):
    for path in folder.glob("*.jpg"):
        content = path.read_bytes()
        path.write_bytes(content[:2] + b"\xff\xfe\x00\x04hi" + content[2:])
    return folder


def tag(folder):
    """Camera data makes the build encode the page anew."""
    for path in folder.glob("*.jpg"):
        content = path.read_bytes()
        path.write_bytes(content[:2] + b"\xff\xe1\x00\x16Exif\0\0II*\0\x08\0\0\0\0\0\0\0\0\0" + content[2:])
    return folder


def read_text(folder):
    blocks = [{"box": [30, 30, 60, 90], "lines": [f"やあ{random.random()}"]}] * 2
    pages = [{"img_path": p.name, "img_width": 414, "img_height": 585, "blocks": blocks} for p in folder.glob("*.jpg")]
    folder.with_name(f"{folder.name}.mokuro").write_text(json.dumps({"pages": pages}))
    return folder


CHANGES = [rename, renumber, comment, tag, read_text]


@pytest.fixture
def new_release(monkeypatch):
    """Puts other code in the panel detector's place."""

    def install(**changes):
        for name, function in changes.items():
            monkeypatch.setattr(panels, name, function)
        version = str(random.random())
        for module in (book, results):
            monkeypatch.setattr(module, "code_digest", lambda *modules, **options: version)

    return install


@pytest.mark.parametrize("change", CHANGES)
def test_work_follows_the_picture(folder, change):
    before = work()
    report = build(change(folder))
    assert (work(), len(built()), report.departed) == (before, 3, [])
    assert "Stale" not in str(report)
    space = Workspace.open()
    stored = corrections.stored(space, space.books()[0])
    assert approvals.approves_layout(built()[0], corrections.history(built()[0], stored))
    assert not any(corrections.history(record, stored).stale for record in space.records(space.books()[0]))


@pytest.mark.parametrize("seed", range(3))
def test_work_outlasts_any_run_of_changes_with_edits_and_cleaning_between(folder, seed):
    chance = random.Random(seed)
    for step in range(5):
        correct(chance.choice(built()), Edit(captions="mine", panel=None, text=f"Step {step}."))
        before = work()
        for change in chance.sample(CHANGES[:4], 2):
            folder = change(folder)
        build(folder)
        clean()
        assert work() == before


def test_the_latest_correction_holds_after_a_book_gets_its_old_name_back(folder):
    build(other := rename(folder))
    space = Workspace.open()
    correct(space.records(space.books()[0])[1], Undo())
    correct(built()[0], Edit(captions="mine", panel=None, text="Second."))
    build(other.rename(folder))
    assert (len(built()), built("mine")[0].story) == (4, "Second.")
    correct(built()[0], Edit(captions="mine", panel=None, text="Third."))
    build(rename(folder))
    assert built("mine")[0].story == "Third."


@pytest.mark.parametrize("names", [["captions", "corrections"], ["captions", "corrections", JOURNAL, "choices.json"]])
@pytest.mark.parametrize("built_first", [False, True])
def test_a_backup_fits_a_new_build_under_other_names(folder, here, names, built_first):
    before = work()
    build(folder := renumber(rename(folder)))
    old, new = (here / "manga109story-data").rename(here / "old"), here / "manga109story-data"
    build(folder) if built_first else new.mkdir()
    for name in names:
        (old / name).replace(new / name)
    build(folder)
    assert work() == before


def test_a_page_that_only_looks_alike_shares_nothing_and_the_build_says_what_is_stale(folder):
    with Image.open(folder / "1.jpg") as image:
        image.putpixel((100, 100), (0, 0, 0))
        image.save(folder / "1.jpg", quality="keep")
    (folder / "4.jpg").unlink()
    report = str(build())
    assert [page.file for page in built("mine")] == ["3.jpg"]
    assert 'because the picture differs: the captions of "mine" on 1 page(s) (Book--1--whole)' in report
    assert "because the picture differs: the corrections on 1 page(s)" in report
    assert "no longer in its book: the captions or corrections on 1 page(s) (Book--4--whole)" in report


def test_nothing_is_stale_after_two_books_swap_titles(folder, draw_book):
    other = draw_book("shelf/Other", seed=1)
    build("shelf")
    before, parked = work(), folder.rename("parked")
    other.rename(folder)
    parked.rename(other)
    assert "Stale" not in str(build("shelf"))
    assert work() == before
    for page in built()[:3]:
        assert (page.book, page.id in corrections.stored(Workspace.open(), Workspace.open().books()[0])) == (
            "Book",
            False,
        )


def test_of_two_equal_pages_the_excluded_one_alone_stays_out(draw_book):
    folder = draw_book("Book", pages=2)
    shutil.copy(folder / "1.jpg", folder / "3.jpg")
    build(folder)
    correct(built()[2], Exclusion(excluded=True))
    (folder / "3.jpg").unlink()
    build()
    assert [page.file for page in built()] == ["1.jpg", "2.jpg"]
    shutil.copy(folder / "1.jpg", folder / "3.jpg")
    build()
    build(rename(folder))
    assert [page.file for page in built()] == ["1.jpg", "2.jpg"]


def test_a_duplicate_that_is_added_later_has_the_first_ones_captions_and_exclusion(folder):
    before = work()
    for name in "12":
        shutil.copy(folder / f"{name}.jpg", folder / f"{name} (1).jpg")
    build()
    assert work() == [before[0], *before]
    build(rename(folder))
    assert work() == [before[0], *before]


def test_a_second_copy_of_a_book_is_not_paid_for_again_and_keeps_its_exclusion(folder):
    before = work()
    build(add=[shutil.copytree(folder, "Copy")])
    assert work() == before * 2


def test_copies_that_were_built_together_share_their_work_and_one_keeps_it_when_the_other_goes(draw_book):
    build(draw_book("A"), shutil.copytree("A", "B"))
    write_set("mine", count=3)
    correct(built()[1], Exclusion(excluded=True))
    assert [page.id for page in built("mine")] == ["A--1--whole", "A--3--whole", "B--1--whole", "B--3--whole"]
    build("B")
    clean()
    assert [page.id for page in built("mine")] == ["B--1--whole", "B--3--whole"]


def test_a_reply_that_arrives_after_a_build_finds_its_page(draw_book):
    build(folder := draw_book("Book"))
    write_set("mine", count=0)
    asked = built()[0]
    build(comment(rename(folder)))
    made_up.caption(Workspace.open(), "mine", asked, "Late.")
    assert [(page.file, page.panels[0].caption) for page in built("mine")] == [("1.jpg", "Late.")]


def test_an_exclusion_holds_when_a_spread_is_cut_otherwise(here):
    def release(marks):
        root = write_book(here / "m", "A", [marks, plain_spread(1)])
        Image.effect_mandelbrot((400, 280), (-2, -1, 1, 1), 20).save(root / "images/A/000.jpg")
        return root

    build(release(plain_spread(0)))
    correct(built()[1], Exclusion(excluded=True))
    build(release([mark("frame", "wide", (10, 10, 390, 270))]))
    assert [page.id for page in built()] == ["A--001--right", "A--001--left"]


def test_new_annotations_of_a_renamed_book_void_its_captions_but_not_its_exclusions(draw_book, here):
    def release(title, words):
        root = write_book(here / title, title, [[*plain_spread(0), mark("text", "t", (20, 20, 50, 90), words)]] * 2)
        for number in range(2):
            Image.effect_mandelbrot((400, 280), (-2, -1, 1, number), 20).save(
                root / "images" / title / f"00{number}.jpg"
            )
        return root

    build(release("A", "before"))
    write_set("mine")
    correct(built()[1], Exclusion(excluded=True))
    report = str(build(release("B", "after")))
    assert [page.id for page in built()] == ["B--000--right", "B--001--right", "B--001--left"]
    assert [page.id for page in built("mine")] == ["B--000--right", "B--001--right"]
    assert "A is now B" in report
    assert "because the source's annotations differ" in report


def test_a_better_detector_moves_only_the_panels_that_nobody_has_worked_on(folder, draw_book, new_release):
    before, find = work(), panels.find_panels
    shutil.copy(draw_book("other", "other") / "1.jpg", folder / "9.jpg")
    build()
    fresh = built()[-1].panels[0].box
    new_release(find_panels=lambda grey: [grow(box, 2) for box in find(grey)])
    assert "4 captioned or corrected page(s) kept their panels" in str(build(rename(folder)))
    assert (work(), built()[-1].panels[0].box) == (before, grow(fresh, 2))
    build(detect_again=True)
    moved = [(story, True, [(grow(box, 2), text) for box, text in each]) for story, _, each in before]
    assert work() == moved
    new_release(find_panels=lambda grey: [])
    build()
    assert work() == moved
    new_release(find_panels=lambda grey: [(0, 0, 400, 500)])
    assert "because other panels were detected" in str(build(detect_again=True))


def test_a_captioned_spread_is_cut_as_it_was(draw_book, new_release):
    folder, spread = draw_book("Book", pages=2), Image.new("RGB", (828, 585))
    for number, path in enumerate(sorted(folder.iterdir())):
        spread.paste(Image.open(path), (414 * number, 0))
        path.unlink()
    spread.save(folder / "1.jpg")
    build(folder)
    write_set("mine")
    new_release(spans_fold=lambda grey: True)
    build(comment(folder))
    assert [page.side for page in built("mine")] == ["right", "left"]


def test_names_that_differ_in_an_apostrophe_get_two_ids(draw_book):
    folder = draw_book("Book", pages=2)
    (folder / "1.jpg").rename(folder / "it's.jpg")
    (folder / "2.jpg").rename(folder / "it_s.jpg")
    build(folder)
    assert len({page.id for page in built()}) == 2


def test_own_pages_of_format_1_outlast_new_names_tags_ocr_and_a_new_detector_at_once(here, new_release):
    shutil.unpack_archive(Path(__file__).parents[1] / "stored" / "format-1-own-pages.zip", here)
    link()
    before, find = work(), panels.find_panels
    assert (len(before), before[0][2][1][1], {needs_review for _, needs_review, _ in before}) == (3, "Typed.", {False})
    new_release(find_panels=lambda grey: [grow(box, 2) for box in find(grey)])
    build("own", left_to_right=True, workspace="fresh")
    assert unpack("mine.pack", workspace="fresh").restored == 3
    folder = rename(renumber(here / "own/A"))
    (folder / "2.jpg").write_bytes((tag(shutil.copytree(folder, here / "tagged")) / "2.jpg").read_bytes())
    read_text((here / "own/B").rename(here / "own/C"))
    report = build("own")
    assert (work(), [book.split for book in report.books]) == (before, ["test", "train"])


def test_an_exclusion_of_format_1_holds_when_the_first_build_cuts_its_spread_otherwise(here, new_release):
    shutil.unpack_archive(Path(__file__).parents[1] / "stored" / "format-1-own-pages.zip", here)
    link()
    correct(next(page for page in built() if page.side != "whole"), Exclusion(excluded=True))
    new_release(is_one_picture=lambda grey: True)
    renumber(here / "own/A")
    report = build("own", detect_again=True, ocr=False)
    assert [page.file for page in built() if page.book == "A"] == ["2.jpg"]
    assert "Stale, because the image is cut into other pages" in str(report)


def test_a_pack_unpacks_after_two_books_swapped_titles_and_were_tagged(draw_book, here):
    build(draw_book("A", "A"), draw_book("B", "B"))
    write_set("mine")
    pack("mine", "mine.pack")
    for old, new in ("AX", "BA", "XB"):
        comment((here / old).rename(here / new))
    build()
    assert unpack("mine.pack", name="again").restored == 6


def test_a_page_may_leave_in_the_build_that_finds_a_copy_of_an_uncaptioned_book(draw_book):
    folder = draw_book("shelf/Book")
    build("shelf", ocr=False)
    (folder / "1.jpg").unlink()
    shutil.copytree(folder, "shelf/Copy")
    report = build()
    assert [(book.title, book.pages) for book in report.books] == [("Book", 2), ("Copy", 2)]
    assert not any("Stale" in note for note in report.notes)

"""What was chosen for a build holds until the user changes it."""

import shutil

import pytest
from datasets import load_dataset

from manga109story import build, clean
from manga109story.cli import main
from manga109story.errors import Manga109StoryError, UsageError
from tests.handmade import built, mark, plain_spread, write_book, write_dialog, write_set


def splits(report):
    return {book.title: book.split for book in report.books}


def directions():
    return {page.book: page.direction for page in built()}


@pytest.fixture
def shelf(draw_book):
    for title in "ABC":
        draw_book(f"shelf/{title}", title, pages=1)
    return "shelf"


def test_a_book_keeps_its_split_until_the_user_changes_it(shelf, draw_book):
    chosen = {"A": "test", "B": "validation", "C": "train"}
    assert splits(build(shelf, test_books=["A"], validation_books=["B"])) == chosen
    assert list(load_dataset("manga109story")) == ["train", "validation", "test"]
    assert splits(build(shelf)) == splits(build()) == chosen
    draw_book("shelf/Z", "Z", pages=1)
    assert splits(build()) == chosen | {"Z": "train"}
    report = build(test_books=["B"])
    assert splits(report) == {"A": "train", "B": "test", "C": "train", "Z": "train"}
    assert "Moved from test to train: A." in str(report)


def test_a_new_last_book_does_not_take_the_test_split(shelf, draw_book):
    build(shelf)
    assert splits(build(add=[draw_book("Z", "Z")])) == {"A": "train", "B": "train", "C": "test", "Z": "train"}


def test_only_a_new_book_is_held_out_unasked_and_none_after_the_user_declined(draw_book):
    build(draw_book("Z", "Z"))
    assert splits(build(add=draw_book("A", "A"))) == {"A": "test", "Z": "train"}
    build(test_books=[])
    assert set(splits(build(add=[draw_book("B", "B")])).values()) == {"train"}


def test_a_book_cannot_be_named_for_two_splits(shelf):
    with pytest.raises(UsageError, match="both a test book and a validation book"):
        build(shelf, test_books=["A"], validation_books=["A"])


def test_a_book_that_leaves_and_returns_under_another_title_has_its_choices(shelf, here):
    build(shelf, test_books=["A"], left_to_right=True)
    build("shelf/B")
    clean()
    (here / "shelf/A").rename(here / "Renamed")
    assert splits(build(add=["Renamed"])) == {"B": "train", "Renamed": "test"}
    assert directions() == {"B": "ltr", "Renamed": "ltr"}


def test_books_that_swap_titles_take_their_splits_along(shelf, here):
    build(shelf, test_books=["A"])
    for old, new in ("AX", "BA", "XB"):
        (here / "shelf" / old).rename(here / "shelf" / new)
    assert splits(build()) == {"A": "train", "B": "test", "C": "train"}


@pytest.mark.parametrize(("asked", "split"), [(None, "test"), (["A"], "train"), (["C"], "test"), (["Copy"], "test")])
def test_two_copies_of_a_book_are_named_and_share_a_split(shelf, asked, split):
    shutil.copytree("shelf/C", "shelf/Copy")
    report = build(shelf, test_books=asked)
    assert (splits(report)["C"], splits(report)["Copy"]) == (split, split)
    assert "C and Copy hold the same pictures" in str(report)


def test_an_omnibus_that_holds_the_test_book_is_not_trained_on(shelf, draw_book):
    build(shelf, test_books=["A"])
    shutil.copy("shelf/A/1.jpg", draw_book("Omnibus", "other") / "9.jpg")
    assert splits(build(add=["Omnibus"]))["Omnibus"] == "test"


def test_a_direction_holds_for_the_sources_that_it_was_given_with(shelf, draw_book):
    assert main(["build", shelf, "--left-to-right"]) == 0
    draw_book("shelf/D", "D")
    assert main(["build", "--add", str(draw_book("Manga", "M"))]) == 0
    assert directions() == dict.fromkeys("ABCD", "ltr") | {"Manga": "rtl"}
    assert main(["build", "--no-left-to-right"]) == 0
    assert set(directions().values()) == {"rtl"}


def test_the_dialog_folder_is_remembered_until_it_is_taken_back(here):
    marks = [mark("text", "t", (300, 20, 340, 80), "Hi"), mark("body", "b", (220, 20, 280, 200), character="c1")]
    write_book(here / "m", "A", [[*plain_spread(0), *marks]])
    write_dialog(here / "dialog", "A", [[("t", "b")]])
    build("m", dialog="dialog")
    write_set("mine")
    build("m")
    assert (built("mine")[0].texts[0].speakers, built("mine")[0].needs_review) == (["Aki"], False)
    shutil.rmtree("dialog")
    with pytest.raises(Manga109StoryError, match=r"dialog, which the last build read, is gone.*--dialog none"):
        build()
    build(dialog="none")
    assert built()[0].texts[0].speakers is None


def test_build_alone_works_below_the_project_and_after_it_has_moved(draw_book, here, monkeypatch):
    draw_book("project/頁 100%")
    monkeypatch.chdir("project")
    before = build("頁 100%").books
    (here / "project").rename(here / "moved")
    (here / "moved/notebooks").mkdir()
    monkeypatch.chdir(here / "moved/notebooks")
    assert build().books == before


def test_a_source_that_is_gone_stops_a_repeated_build(shelf, draw_book):
    build(shelf, draw_book("Z"))
    shutil.rmtree("Z")
    with pytest.raises(Manga109StoryError, match=r"is gone\. Nothing was changed"):
        build()
    assert "Z" in directions()


def test_a_workspace_that_remembers_nothing_does_not_lose_its_speakers_or_books_unasked(books, here):
    release = shutil.copytree(books, here / "release")
    dialog = (release / "annotations_Manga109Dialog").rename(here / "dialog")
    before = build(release, dialog=dialog).books
    (here / "manga109story-data" / "choices.json").unlink()
    with pytest.raises(UsageError, match="would lose its speakers"):
        build(release)
    with pytest.raises(UsageError, match="name them all"):
        build(add=[release])
    assert build(release, dialog=dialog).books == build(release).books == before


def test_held_out_pages_stay_so_when_books_are_joined_or_cut(draw_book, here):
    for title in "ABC":
        draw_book(f"shelf/{title}", title, pages=4)
    build("shelf", test_books=["A"], left_to_right=True)
    (here / "Half").mkdir()
    for name in "34":
        (here / f"shelf/A/{name}.jpg").rename(here / f"Half/{name}.jpg")
    assert splits(build(add=["Half"])) == {"A": "test", "B": "train", "C": "train", "Half": "test"}
    (here / "shelf/Omnibus").mkdir()
    for title, chapter in (("A", "ch1"), ("B", "ch2")):
        (here / "shelf" / title).rename(here / "shelf/Omnibus" / chapter)
    report = build()
    assert splits(report) == {"C": "train", "Half": "test", "Omnibus": "test"}
    assert "Omnibus has pages from several splits" in str(report)
    assert set(directions().values()) == {"ltr"}


def test_a_credits_page_in_every_book_moves_no_book(draw_book):
    for title in "ABC":
        shutil.copy(draw_book(f"credits{title}", "credits") / "1.jpg", draw_book(title, title) / "9.jpg")
    build("A", "B", test_books=["A"])
    assert splits(build(add=["C"])) == {"A": "test", "B": "train", "C": "train"}

import random
import shutil
import zipfile

import pytest
from PIL import Image

from manga109story import build
from manga109story.cli import main
from manga109story.errors import Manga109StoryError
from manga109story.sources import markup
from manga109story.storage import images
from tests.handmade import LEFT, RIGHT, assert_adds_up, built, mark, plain_spread, write_book

WORDS = (300, 20, 340, 80)


@pytest.fixture
def small(here):
    return write_book(
        here / "small", "A", [[*plain_spread(i), mark("text", f"t{i}", WORDS, f"line {i}")] for i in range(3)]
    )


def edit(root, old, new):
    path = root / "annotations" / "A.xml"
    assert old in path.read_text("utf-8")
    path.write_text(path.read_text("utf-8").replace(old, new, 1), "utf-8")


def test_the_downloaded_zip_gives_the_same_rows_as_its_folder(books, here):
    build(books)
    from_folder = built()
    with zipfile.ZipFile(here / "Manga109s_released_2023_12_07.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for path in books.rglob("*"):
            archive.write(path, f"Manga109s_released_2023_12_07/{path.relative_to(books)}")
            archive.writestr(f"__MACOSX/Manga109s_released_2023_12_07/{path.relative_to(books)}", "fork")
        archive.writestr("Manga109s_released_2023_12_07/annotations/._A.xml", "fork")
    assert not build("Manga109s_released_2023_12_07.zip").failures
    assert built() == from_folder


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('id="r1" xmin="210"', 'id="r1"', "frame r1 has no xmin"),
        ('id="r1" xmin="210"', 'id="r1" xmin="nan"', "not a number"),
        ('id="r1" xmin="210"', 'id="r1" xmin="395"', "empty box"),
        ('id="r1"', 'id="l1"', "2 elements have the id l1"),
        ("line 1", "salt & pepper", "not well-formed"),
        ("line 1</text>", "line 1", "not well-formed"),
        ("line 1</text>", "x</text>" + mark("body", "b", WORDS, character="nobody"), "character nobody"),
        ("line 1</text>", "x</text>" + mark("frame", "far", (900, 0, 999, 99)), "outside the 400×280 image"),
        ("line 1</text>", "x</text>" + mark("body", "b", (900, 0, 999, 99), character="c1"), "Aki lies outside"),
    ],
)
def test_a_damaged_element_costs_only_its_own_page(small, capsys, old, new, cause):
    edit(small, old, new)
    assert main(["build", "small"]) == 3
    assert cause in capsys.readouterr().out
    assert {page.file for page in built()} == {"000.jpg", "002.jpg"}
    account = build(small).account
    assert account.left_out["damaged"].pages == 2
    assert account.read.texts == 3
    assert_adds_up(account)


@pytest.mark.parametrize(
    "damage", [lambda data: data[: len(data) // 2], lambda data: b"", lambda data: b"<html>", None]
)
def test_a_damaged_or_missing_image_costs_only_its_own_page(small, damage):
    path = small / "images" / "A" / "001.jpg"
    path.write_bytes(damage(path.read_bytes())) if damage else path.unlink()
    report = build(small)
    assert len(report.failures) == 1
    assert "001.jpg" in report.failures[0]
    assert report.account.read == (6, 6, 3)
    assert report.account.in_rows == (4, 4, 2)
    assert_adds_up(report.account)


def test_a_file_cut_between_pages_is_named_and_its_lost_pages_counted(small):
    path = small / "annotations" / "A.xml"
    path.write_bytes(path.read_bytes().partition(b'<page index="2"')[0])
    report = build(small)
    assert "A.xml is not well-formed" in report.failures[0]
    assert report.account.left_out["not in the annotations"].pages == 2


def test_entities_are_never_expanded(small, here):
    (here / "secret.txt").write_text("SECRET")
    edit(small, "<book", f'<!DOCTYPE book [<!ENTITY a SYSTEM "{(here / "secret.txt").as_uri()}"><!ENTITY b "l">]><book')
    edit(small, "line 1", "&a;")
    edit(small, 'id="l2"', 'id="&b;2"')
    assert len(build(small).failures) == 2
    assert [text.text for page in built() for text in page.texts] == ["line 0"]


def test_names_in_an_archive_lead_nowhere(small, here):
    (here / "deep").mkdir()
    with zipfile.ZipFile(here / "odd.zip", "w") as archive:
        for path in small.rglob("*.*"):
            archive.write(path, path.relative_to(small))
            archive.writestr(f"images/../../../{path.name}", path.read_bytes())
    before = set(here.iterdir())
    build("odd.zip", workspace="deep/space")
    assert set(here.iterdir()) - before == {here / "manga109story"}
    assert [path.name for path in (here / "deep").iterdir()] == ["space"]


def test_tags_and_attributes_that_users_add_are_passed_over(small):
    edit(small, "line 0</text>", "line<!-- sic --> 0<en>translated</en></text><onomatopoeia x='1'/>")
    edit(small, 'id="r1" xmin="210"', 'id="r1" mood="calm" xmin=" 210.0"')
    assert not build(small).failures
    assert built()[0].texts[0].text == "line 0"


def test_an_apostrophe_and_an_underscore_name_the_same_book(here):
    root = write_book(here / "one", "That'sIzumiko", [plain_spread(0)])
    build(root)
    ids = [page.id for page in built()]
    (root / "images" / "That'sIzumiko").rename(root / "images" / "That_sIzumiko")
    (root / "books.txt").write_bytes(b"\xef\xbb\xbfThat_sIzumiko \r\n\r\n")
    assert not build(root, test_books=["That_sIzumiko"]).failures
    assert [page.id for page in built()] == ids


def test_books_txt_chooses_the_books_and_a_missing_one_is_named(small):
    write_book(small, "B", [plain_spread(0)])
    (small / "books.txt").write_text("A\nC\n")
    report = build(small)
    assert [book.title for book in report.books] == ["A"]
    assert "Not in books.txt, so not read: B." in report.notes
    assert "annotations/C.xml is missing" in report.failures[0]


def test_an_empty_books_txt_is_named(small):
    (small / "books.txt").write_text("\n")
    with pytest.raises(Manga109StoryError, match="lists no title"):
        build(small)


def test_sizes_come_from_the_image(here):
    root = write_book(here / "big", "A", [[mark("frame", "r", (450, 10, 790, 500))]])
    Image.new("L", (801, 560), 255).save(root / "images" / "A" / "000.jpg")
    build(root)
    (page,) = built()
    assert (page.width, page.height, page.offset, page.panels[0].box) == (401, 560, 400, (50, 10, 390, 500))


def test_a_book_without_a_cast_has_unannotated_characters(here):
    write_book(here / "two", "A", [[mark("frame", "r", RIGHT)]], cast={})
    build(write_book(here / "two", "B", [[mark("frame", "l", LEFT)]]))
    assert [page.panels[0].characters for page in built()] == [None, []]


def test_input_past_a_limit_is_refused_by_name(small, monkeypatch):
    monkeypatch.setattr(images, "MAX_PIXELS", 1000)
    with pytest.raises(Manga109StoryError, match="limit of 1,000 pixels"):
        build(small)
    monkeypatch.setattr(markup, "MAX_XML", 10)
    with pytest.raises(Manga109StoryError, match=r"A\.xml: it is larger than the limit"):
        build(small)


@pytest.mark.parametrize(("tag", "count"), [("<page >", markup.MAX_PAGES), ("<a/>", markup.MAX_NODES)])
def test_a_small_file_of_countless_tags_is_refused_before_it_is_parsed(small, tag, count):
    edit(small, "</pages>", tag * count + "</pages>")
    with pytest.raises(Manga109StoryError, match="limit of 10,000 pages or 1,000,000 tags"):
        build(small)


def test_a_release_without_annotations_is_not_taken_for_plain_pages(small):
    (small / "books.txt").write_text("A\n")
    shutil.rmtree(small / "annotations")
    with pytest.raises(Manga109StoryError, match="has no annotations"):
        build(small)


@pytest.mark.parametrize("name", ["annotations/A.xml", "images/A/001.jpg", "../small.zip"])
def test_mangled_bytes_give_rows_or_a_clear_error_and_the_account_adds_up(small, name):
    archive = shutil.make_archive("small", "zip", small)
    path, chance = (small / name).resolve(), random.Random(0)
    whole = path.read_bytes()
    for _ in range(40):
        at = chance.randrange(len(whole))
        path.write_bytes(whole[:at] + chance.randbytes(chance.randrange(3)) + whole[at + chance.randrange(1, 4) :])
        try:
            assert_adds_up(build(archive if name.endswith(".zip") else small).account)
        except Manga109StoryError as error:
            assert "nothing was changed" in str(error).lower() or "holds no book" in str(error)

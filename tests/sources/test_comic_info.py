from pathlib import Path

import pytest

from manga109story import build
from manga109story.sources.discover import discover
from manga109story.workspace import corrections
from manga109story.workspace.folder import Workspace
from testbed.containers import jpeg, write_files, write_zip
from tests.handmade import assert_adds_up, built, write_set

PAGES = {f"{number}.jpg": jpeg(number) for number in (1, 2, 9, 10, 11)}
TYPES = {0: "FrontCover", 1: "Story", 2: "Advertisement", 4: "Story Deleted"}


def info(manga="Unknown", types=None, more=""):
    pages = "".join(f'<Page Image="{index}" Type="{kind}"/>' for index, kind in (types or {}).items())
    fields = f"<Title>本</Title>{more}<Manga>{manga}</Manga><Pages>{pages}</Pages>"
    return f'<?xml version="1.0"?><ComicInfo>{fields}</ComicInfo>'


def read(source):
    return discover(source).books[0].read()


def test_the_direction_is_the_files_until_the_user_gives_one(here):
    def direction(manga, **options):
        write_files("book", {"1.jpg": jpeg(1), "ComicInfo.xml": info(manga)})
        build("book", ocr=False, **options)
        return built()[0].direction

    assert [direction("Yes"), direction("No"), direction("YesAndRightToLeft")] == ["rtl", "ltr", "rtl"]
    assert [direction("No", left_to_right=False), direction("No")] == ["rtl", "rtl"]
    assert [direction("YesAndRightToLeft", left_to_right=True), direction("YesAndRightToLeft")] == ["ltr", "ltr"]


@pytest.mark.parametrize(
    ("change", "direction"), [(corrections.Approval(), "rtl"), (corrections.Exclusion(excluded=False), "ltr")]
)
def test_a_book_of_format_1_keeps_a_direction_that_was_approved(here, change, direction):
    write_files("book", {"1.jpg": jpeg(1)})
    build("book", ocr=False)
    corrections.add(workspace := Workspace.open(), built()[0], change)
    (workspace.root / "choices.json").unlink()
    write_files("book", {"ComicInfo.xml": info("No")})
    build("book", ocr=False)
    assert built()[0].direction == direction


def test_covers_advertisements_and_deleted_pages_give_no_row_and_are_counted(here):
    write_zip("book.cbz", {f"book/{name}": page for name, page in PAGES.items()} | {"ComicInfo.xml": info(types=TYPES)})
    account = build("book.cbz", ocr=False).account
    assert [(row.file, row.number) for row in built()] == [("2.jpg", 2), ("10.jpg", 4)]
    assert {reason: count.pages for reason, count in account.left_out.items()} == dict.fromkeys(
        ["cover", "advertisement", "marked as deleted"], 1
    )
    assert_adds_up(account)


def test_a_captioned_cover_keeps_its_row_and_the_build_says_so(here):
    write_files("book", PAGES)
    build("book", ocr=False)
    write_set("mine", count=1)
    Path("book/ComicInfo.xml").write_text(info(types=TYPES), "utf-8")
    report = build("book")
    assert [row.file for row in built()] == ["1.jpg", "2.jpg", "10.jpg"]
    assert built("mine")[0].story == "mine"
    assert "book/1.jpg (cover) is captioned or corrected, so it keeps its row" in str(report)
    assert_adds_up(report.account)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp932"])
def test_each_chapter_follows_its_own_file_in_any_encoding(here, encoding):
    write_files("book/ch1", PAGES)
    write_files("book/ch2", PAGES | {"comicinfo.XML": info("No", {1: "InnerCover"}).encode(encoding)})
    said = [(scan.direction, scan.left_out) for scan in read("book").scans]
    assert said == [("rtl", None)] * 5 + [("ltr", None), ("ltr", "cover")] + [("ltr", None)] * 3


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (info(types=TYPES, more="<PageCount>6</PageCount>"), "do not match the 5 images"),
        (info(types={0: "FrontCover", 5: "BackCover"}), "do not match the 5 images"),
        ("<ComicInfo", "not well-formed"),
    ],
)
def test_a_file_that_does_not_fit_is_named_and_costs_no_page(here, content, cause):
    write_files("book", PAGES | {"ComicInfo.xml": content})
    contents = read("book")
    assert ([scan.left_out for scan in contents.scans], contents.failures) == ([None] * 5, [])
    assert cause in contents.notes[0]

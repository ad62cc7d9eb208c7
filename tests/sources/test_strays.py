"""A stray file changes neither which books a source holds, nor their pages."""

import json
import shutil
import zipfile
from pathlib import Path

import pytest

from manga109story.sources.discover import discover
from manga109story.sources.tree import open_archives
from tests.handmade import plain_spread, write_book

STRAYS = [
    ["thumbnail.jpg"],
    ["Folder.JPG", "poster.png"],
    ["IMG_2041.jpg"],
    ["banner.png", "wallpaper.webp", "me.jpg", "todo.png"],
    ["A.jpg", "01.jpg"],
]


def touch(*names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).touch()


def zipped(name, members):
    Path(name).parent.mkdir(exist_ok=True)
    with zipfile.ZipFile(name, "w") as archive:
        for member in members:
            archive.writestr(member, "")


def scans(source):
    with open_archives():
        found = discover(source)
        return {(book.title, scan.file): scan.marks for book in found.books for scan in book.read().scans}, found.notes


def write_ocr(name, page, words):
    blocks = [{"box": [1, 1, 5, 5], "lines": [words]}]
    Path(name).write_text(
        json.dumps({"pages": [{"img_path": page, "img_width": 9, "img_height": 9, "blocks": blocks}]})
    )


@pytest.mark.parametrize("strays", STRAYS)
@pytest.mark.parametrize("books", [["A", "B"], ["A"], ["01", "02"], ["A.cbz", "B.cbz"], ["A", "B.zip"]])
def test_a_shelf_stays_a_shelf_and_names_its_stray_pictures(here, books, strays):
    for book in books:
        pages = ["1.jpg", "2.jpg"]
        zipped(f"shelf/{book}", pages) if "." in book else touch(*(f"shelf/{book}/{page}" for page in pages))
    before, _ = scans("shelf")
    touch(*(f"shelf/{name}" for name in strays))
    after, notes = scans("shelf")
    assert after == before
    assert [note.split()[0] for note in notes] == [f"shelf/{name}" for name in sorted(strays)]


def test_a_cover_for_each_of_many_books_leaves_a_shelf(here):
    touch(*(f"shelf/Title {number}{end}" for number in range(20) for end in ("/1.jpg", "/2.jpg", ".jpg")))
    assert len({title for title, _ in scans("shelf")[0]}) == 20


@pytest.mark.parametrize(("pages", "extras"), [(3, 2), (12, 40)])
def test_a_book_with_a_folder_of_extras_stays_one_book(here, pages, extras):
    touch(*(f"book/p{n}.jpg" for n in range(pages)), *(f"book/extras/{n}.jpg" for n in range(extras)))
    assert [title for title, _ in scans("book")[0]] == ["book"] * (pages + extras)


@pytest.mark.parametrize(
    ("stray", "added"),
    [("thumbnail.jpg", []), ("v1.jpg", []), ("about/readme.txt", []), ("credits.png", ["credits.png"])],
)
def test_a_file_beside_the_zipped_folder_renames_no_page(here, stray, added):
    zipped("book.cbz", ["v1/1.jpg", "v1/2.jpg", stray])
    assert [file for _, file in scans("book.cbz")[0]] == ["1.jpg", "2.jpg", *added]


def test_a_stray_picture_neither_takes_a_pages_dialogue_nor_gives_it_another_volumes(here):
    touch("book/1.png", "book/2.png", "shelf/series/v1/1.jpg", "shelf/series/v1/2.jpg")
    write_ocr("book.mokuro", "1.jpg", "its own")
    write_ocr("shelf/series/v2.mokuro", "1.jpg", "of a volume that is gone")
    touch("book/extras/1.png", "shelf/series/thumbnail.jpg")
    assert scans("book")[0]["book", "1.png"].texts[0].text == "its own"
    assert scans("shelf")[0]["series", "v1/1.jpg"].texts is None


def test_a_picture_in_or_beside_a_release_replaces_no_spread_and_makes_no_book(here):
    root = write_book(here / "downloads" / "release", "A", [plain_spread(0)])
    for stray in ("images/A/000.png", "images/A/0.jpg", "../thumbnail.jpg"):
        shutil.copy(root / "images/A/000.jpg", root / stray)
    assert list(scans("downloads")[0]) == [("A", "000.jpg")]

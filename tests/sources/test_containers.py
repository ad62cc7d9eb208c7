"""PDF, EPUB, RAR, 7z and TIFF files, and zips from Japanese Windows."""

import json
import os
import pickle
import shutil
import zipfile
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from manga109story import build
from manga109story.errors import Damaged, Manga109StoryError
from manga109story.sources import confined, solid
from manga109story.sources.discover import discover
from manga109story.sources.tree import open_archives
from manga109story.storage.images import MAX_BYTES, decode
from testbed.containers import jpeg, picture, write_7z, write_epub, write_files, write_pdf, write_rar, write_zip
from tests.handmade import assert_adds_up, built

PAGES = [jpeg(seed) for seed in range(3)]
MEMBERS = {"本/第10話.jpg": PAGES[2], "本/第1話.jpg": PAGES[0], "本/第2話.jpg": PAGES[1]}
WRITERS = {
    "rar4.cbr": partial(write_rar, members=MEMBERS, version="rar29"),
    "solid4.cbr": partial(write_rar, members=MEMBERS, version="rar29", solid=True),
    "solid5.RAR": partial(write_rar, members=MEMBERS, solid=True),
    "rar.cbz": partial(write_rar, members=MEMBERS),
    "zip.cbr": partial(write_zip, members=MEMBERS),
    "seven.cb7": partial(write_7z, members=MEMBERS),
    "document.pdf": partial(write_pdf, pages=PAGES),
    "book.epub": partial(write_epub, pages=PAGES),
}


@pytest.fixture(autouse=True)
def _in_a_folder_with_archives_open(here):
    with open_archives():
        yield


def scans(source):
    return [scan for book in discover(source).books for scan in book.read().scans]


def contents(source):
    """As a worker in another process reads them."""
    return [pickle.loads(pickle.dumps(scan.image.portable())).read(MAX_BYTES) for scan in scans(source)]


def difference(content, image):
    return np.abs(decode(content).pixels[..., ::-1] - np.asarray(image.convert("RGB"), int)).mean()


@pytest.mark.parametrize("name", WRITERS)
def test_a_file_gives_its_own_images_in_order(name):
    WRITERS[name](name)
    assert contents(name) == PAGES


def test_a_shelf_of_every_kind_gives_the_rows_of_a_folder():
    write_files("shelf/folder", MEMBERS)
    for name, write in WRITERS.items():
        write(f"shelf/{name}")
    report = build("shelf", ocr=False)
    rows = [(row.number, row.image, row.panels) for row in built()]
    assert (rows, report.failures) == (rows[:3] * (1 + len(WRITERS)), [])


@pytest.mark.parametrize("name", WRITERS)
def test_a_file_that_was_replaced_is_read_anew(name):
    WRITERS[name](name)
    contents(name)
    other = (
        {"pages": PAGES[1:]}
        if "pages" in WRITERS[name].keywords
        else {"members": {"1.jpg": PAGES[1], "2.jpg": PAGES[2]}}
    )
    WRITERS[name](name, **other)
    assert contents(name) == PAGES[1:]


@pytest.mark.parametrize("name", WRITERS)
def test_a_file_that_is_cut_short_is_named(name):
    WRITERS[name](name)
    Path(name).write_bytes(Path(name).read_bytes()[:3000])
    with pytest.raises(Manga109StoryError, match=name.split(".")[0]):
        build(name, ocr=False)


@pytest.mark.parametrize("name", ["solid5.RAR", "seven.cb7"])
def test_a_solid_archive_is_unpacked_once(name, monkeypatch):
    WRITERS[name](name)
    runs, unpack = [], solid._Unpacked
    monkeypatch.setattr(solid, "_Unpacked", lambda files: runs.append(1) or unpack(files))
    assert (contents(name), len(runs)) == (PAGES, 1)


def test_a_rar_past_the_limit_is_refused_before_it_is_read(monkeypatch):
    write_rar("a.cbr", MEMBERS)
    monkeypatch.setattr(solid, "MAX_RAR", 1000)
    with pytest.raises(Manga109StoryError, match="MB for a RAR"):
        discover("a.cbr")


def test_damage_in_a_rar_costs_only_its_page():
    write_rar("a.cbr", MEMBERS, store=True)
    Path("a.cbr").write_bytes(Path("a.cbr").read_bytes().replace(PAGES[1], PAGES[1][::-1]))
    report = build("a.cbr", ocr=False)
    assert [row.file for row in built()] == ["第1話.jpg", "第10話.jpg"]
    assert "第2話.jpg: the RAR is damaged" in report.failures[0]
    assert_adds_up(report.account)


def test_a_reader_that_crashes_costs_one_page_and_is_started_again():
    with pytest.raises(Damaged, match="it is damaged, or takes past the limit"):
        confined.call(os._exit, 1)
    write_pdf("a.pdf", PAGES)
    assert contents("a.pdf") == PAGES


DRAWN = "q 414 0 0 585 0 0 cm /I Do Q "
WORDS = "BT /F 12 Tf 250 40 Td (Hello) Tj ET"


@pytest.mark.parametrize(
    "draw", ["207 0 0 292.5 100 100 cm /I Do", f"{DRAWN} 3 Tr {WORDS}", f"1 g 0 0 414 585 re f 0 g {WORDS} {DRAWN}"]
)
def test_margins_and_what_no_reader_sees_leave_a_pdfs_image_as_it_is(draw):
    write_pdf("a.pdf", PAGES[:1], draw=draw)
    assert contents("a.pdf") == PAGES[:1]


@pytest.mark.parametrize(
    ("options", "seen"),
    [
        ({"page": "/Rotate 90"}, lambda page: page.rotate(-90, expand=True)),
        ({"page": "/CropBox [0 285 414 585]"}, lambda page: page.crop((0, 0, 414, 300))),
        ({"draw": "414 0 0 -585 0 585 cm /I Do"}, lambda page: page.transpose(Image.Transpose.FLIP_TOP_BOTTOM)),
        ({"image": "/Decode [1 0 1 0 1 0]"}, lambda page: page.point(lambda value: 255 - value)),
    ],
)
def test_a_pdf_page_that_changes_its_image_is_rendered_at_the_images_size(options, seen):
    write_pdf("a.pdf", PAGES[:1], **options)
    assert difference(*contents("a.pdf"), seen(picture(0))) < 3


def test_lettering_that_is_set_over_a_pdfs_image_is_in_the_page():
    write_pdf("a.pdf", PAGES[:1], draw=DRAWN + WORDS)
    place = np.s_[530:548, 250:280]
    assert decode(PAGES[0]).pixels[place].min() > 200 > 100 > decode(*contents("a.pdf")).pixels[place].min()


def test_a_pdf_of_drawn_lines_gives_panels():
    write_pdf("a.pdf", PAGES[:1], draw="2 w 20 20 374 260 re 20 300 374 260 re S .5 g 99 99 70 90 re 99 399 70 90 re f")
    build("a.pdf", ocr=False)
    assert [(row.height, len(row.panels)) for row in built()] == [(2000, 2)]


@pytest.mark.parametrize(
    ("spine", "asked", "direction"),
    [("", None, "rtl"), ("ltr", None, "ltr"), ("rtl", None, "rtl"), ("ltr", False, "rtl"), ("rtl", True, "ltr")],
)
def test_an_epub_gives_its_direction_unless_the_user_does(spine, asked, direction):
    write_epub("a.epub", PAGES[:1], spine and f'page-progression-direction="{spine}"')
    build("a.epub", left_to_right=asked, ocr=False)
    assert built()[0].direction == direction


def save_tiff(path, frames, **options):
    frames[0].save(path, save_all=True, append_images=frames[1:], **options)


@pytest.mark.parametrize("source", ["book", "book/a.tif", "book.zip"])
def test_every_page_of_a_tiff_is_read(source):
    frames = [picture(0), picture(1).convert("1"), picture(2, (300, 400)).convert("L"), picture(3).quantize()]
    Path("book").mkdir()
    save_tiff("book/a.tif", frames, compression="tiff_lzw")
    shutil.make_archive("book", "zip", "book")
    assert [scan.file for scan in scans(source)] == ["a.tif", "a.tif#2", "a.tif#3", "a.tif#4"]
    assert list(map(difference, contents(source), frames)) == [0] * 4
    assert contents(source)[0] == Path("book/a.tif").read_bytes()  # By which earlier captions know it.


def test_a_tiffs_preview_is_no_page():
    preview = picture(0, (41, 58))
    preview.encoderinfo = {"tiffinfo": {254: 1}}
    save_tiff("a.tif", [picture(0), preview])
    assert [scan.file for scan in scans("a.tif")] == ["a.tif"]


def test_a_tiff_that_is_cut_short_keeps_its_whole_pages():
    save_tiff("a.tif", [picture(seed) for seed in range(3)])
    Path("a.tif").write_bytes(Path("a.tif").read_bytes()[:-1000])
    *whole, last = scans("a.tif")
    assert [difference(scan.image.read(MAX_BYTES), picture(seed)) for seed, scan in enumerate(whole)] == [0, 0]
    with pytest.raises(Damaged, match="damaged"):
        last.image.read(MAX_BYTES)


@pytest.mark.filterwarnings("ignore:Corrupt EXIF")
def test_a_tiffs_lost_page_is_no_copy_of_the_one_before():
    save_tiff("a.tif", [picture(0), picture(1)], compression="tiff_lzw")
    Path("a.tif").write_bytes(Path("a.tif").read_bytes()[:-2000])
    report = build("a.tif", ocr=False)
    assert [page.file for page in built()] == ["a.tif"]
    assert "a.tif#2: the image is damaged" in report.failures[0]


def test_no_page_of_a_tiff_claims_texts_without_ocr():
    save_tiff("a.tif", [picture(0), picture(1)])
    build("a.tif", ocr=False)
    assert [page.origins.texts for page in built()] == [None, None]


def test_a_zip_with_a_password_is_refused_as_a_whole():
    import libarchive

    with libarchive.file_writer("a.cbz", "zip", options="encryption=zipcrypt", passphrase="x") as archive:
        archive.add_file_from_memory("1.jpg", len(PAGES[0]), PAGES[0])
    with pytest.raises(Manga109StoryError, match=r"a\.cbz: it needs a password"):
        discover("a.cbz")


@pytest.mark.parametrize("source", ["shelf", "shelf/book"])
def test_a_pdf_of_the_pages_beside_it_is_no_second_book(source):
    write_files("shelf/book", {f"{number}.jpg": page for number, page in enumerate(PAGES)})
    write_pdf("shelf/book/for print.pdf", PAGES)
    write_pdf("shelf/book/extra.pdf", PAGES[:1])
    found = discover(source)
    assert [book.images for book in found.books] == [3, 1]
    assert "for print.pdf was not read" in found.notes[0]


def test_shift_jis_names_in_a_zip_are_read_and_ordered():
    names = ["第一話/表紙.jpg", "第二話/1.jpg", "第三話/ソ.jpg", "第四話/1.jpg"]
    stand_ins = {letter * len(name.encode("cp932")): name for letter, name in zip("zyxw", names, strict=True)}
    write_zip("a.zip", dict.fromkeys(sorted(stand_ins), PAGES[0]))
    for stand_in, name in stand_ins.items():
        Path("a.zip").write_bytes(Path("a.zip").read_bytes().replace(stand_in.encode(), name.encode("cp932")))
    assert [scan.file for scan in scans("a.zip")] == names


@pytest.mark.parametrize("place", ["shelf", "shelf/series"])
@pytest.mark.parametrize(("packed", "unzipped"), [(3, 3), (3, 1), (2, 3)])
def test_an_archive_and_the_folder_unzipped_beside_it_are_one_book(place, packed, unzipped):
    write_files(f"{place}/v1", {f"{index}.jpg": PAGES[index] for index in range(unzipped)})
    write_zip(f"{place}/v1.cbz", {f"v1/{index}.jpg": PAGES[index] for index in range(packed)})
    Path(f"{place}/v1.mokuro").write_text(json.dumps({"pages": [ocr_page("やあ") | {"img_path": "0.jpg"}]}))
    assert contents("shelf") == PAGES
    assert scans("shelf")[0].marks.texts[0].text == "やあ"


def test_a_folder_and_a_zip_of_one_name_with_other_pages_are_refused():
    write_files("shelf/v1", {"1.jpg": PAGES[0]})
    write_zip("shelf/v1.cbz", {"1.jpg": PAGES[1]})
    with pytest.raises(Manga109StoryError, match="Two books are titled"):
        build("shelf")


def ocr_page(words):
    return {
        "version": "0.1.8",
        "img_width": 414,
        "img_height": 585,
        "blocks": [{"box": [1, 1, 9, 9], "lines": [words]}],
    }


@pytest.mark.parametrize("source", ["shelf", "shelf/v1", "shelf/v2.cbz", "shelf.zip"])
def test_mokuros_older_files_for_each_page_give_the_dialogue(source):
    pages = {"a/1.jpg": PAGES[0], "a/2.jpg": PAGES[1], "b/1.jpg": PAGES[2]}
    results = {"a/1.json": json.dumps(ocr_page("一")), "a/2.json": "{", "b/1.json": json.dumps(ocr_page("二"))}
    write_files("shelf/v1", pages)
    write_zip("shelf/v2.cbz", pages)
    for volume in ("v1", "v2", "gone"):
        write_files(f"shelf/_ocr/{volume}", results)
    shutil.make_archive("shelf", "zip", "shelf")
    for book in discover(source).books:
        read = book.read()
        assert [scan.marks.texts and scan.marks.texts[0].text for scan in read.scans] == ["一", None, "二"]
        assert not read.failures


def test_other_files_among_the_pages_or_beside_a_book_never_fail_the_build():
    write_files("shelf/v1", {"a.jpg": PAGES[0], "broken.pdf": "%PDF", "broken.cbr": "text", "broken.7z": b"7z\xbc\xaf"})
    write_files("more/v2", {"1.jpg": PAGES[1]})
    for name in ("shelf/v1.pdf", "shelf/V2.pdf", "shelf/v3.pdf"):
        write_pdf(name, PAGES)
    write_epub("shelf/v3.epub", PAGES[2:])
    write_rar("shelf/locked.cbr", MEMBERS, password="secret")
    encrypted = '<encryption><CipherReference URI="book/art/1.jpg"/></encryption>'
    write_epub("shelf/bought.epub", PAGES, more={"META-INF/encryption.xml": encrypted})
    with zipfile.ZipFile("shelf/empty.epub", "w"):
        pass
    report = build("shelf", "more", ocr=False)
    assert ([(book.title, book.pages) for book in report.books], report.failures) == (
        [("v1", 1), ("v2", 1), ("v3", 1)],
        [],
    )
    for said in ("v1.pdf was not", "v3.pdf was not", "'V2' was not", "a password", "DRM", "whole EPUB", "broken.7z"):
        assert said in str(report)


def test_a_pdf_beside_loose_pages_leaves_them_a_book_but_a_cover_is_none():
    write_files(".", {"book/a.jpg": PAGES[0], "shelf/cover.jpg": PAGES[0], "shelf/v1.jpg": PAGES[0]})
    write_pdf("book/extra.pdf", PAGES)
    write_pdf("shelf/v1.pdf", PAGES)
    assert [[book.title for book in discover(name).books] for name in ("book", "shelf")] == [["book", "extra"], ["v1"]]

import json
import shutil
import subprocess
import sys
import unicodedata
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageDraw

from manga109story import build
from manga109story.errors import Manga109StoryError
from manga109story.geometry import iou
from manga109story.workspace.folder import Workspace
from tests.handmade import assert_adds_up, built

PANELS = [(320, 40, 560, 380), (40, 40, 300, 380), (40, 420, 560, 810)]


def page():
    image = Image.new("RGB", (600, 850), "white")
    pen = ImageDraw.Draw(image)
    for xmin, ymin, xmax, ymax in PANELS:
        pen.rectangle((xmin, ymin, xmax, ymax), "#aaaaaa", "black", 4)
        pen.ellipse((xmin + 60, ymin + 90, xmin + 180, ymin + 260), "#444444")
    return image


def save(name, image=None, **options):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    (image or page()).save(name, **options)


def assert_panels(row, boxes=PANELS):
    assert len(row.panels) == len(boxes)
    assert all(iou(panel.box, box) > 0.9 for panel, box in zip(row.panels, boxes, strict=True))


def test_every_kind_of_image_gives_the_page_that_a_reader_sees(here):
    grey = np.asarray(page().convert("L"))
    turned = Image.Exif()
    turned[ExifTags.Base.Orientation] = 6
    ink_only = Image.merge("LA", (Image.new("L", (600, 850)), Image.fromarray(255 - grey)))
    for name in ("a.JPG", "b.png", "c.webp", "d.avif"):
        save(f"book/{name}")
    save("book/e.jpg", page().convert("CMYK"))
    save("book/f.png", page().quantize())
    save("book/g.png", ink_only)
    save("book/h.png", Image.fromarray(grey.astype(np.uint16) * 257))
    save("book/i.jpeg", page().rotate(90, expand=True), exif=turned)
    save("book/j.jpg", page().convert("L"))
    assert not build("book").failures
    assert len(built()) == 10
    for row in built():
        stored = Image.open(Workspace.open().root / row.image)
        assert (stored.format, stored.mode, dict(stored.getexif())) == ("JPEG", "RGB", {})
        assert np.abs(np.asarray(stored.convert("L"), int) - grey).mean() < 8, row.file
        assert_panels(row)
        assert (row.origins.panels, row.panels[0].texts, row.panels[0].characters) == ("detected", [], None)


def test_pages_come_in_natural_order_with_distinct_ids_and_litter_is_ignored(here):
    names = ["第1話/1.jpg", "第1話/1.png", "第1話/2.jpg", "第1話/10.jpg", "第2話/が.jpg", "第10話/1.jpg"]
    for name in [*names, "第1話/._1.jpg", "__MACOSX/1.jpg"]:
        save(unicodedata.normalize("NFD", f"ぼく v1.5/{name}"))
    build(unicodedata.normalize("NFD", "ぼく v1.5"))
    assert [(row.book, row.file) for row in built()] == [("ぼく v1.5", name) for name in names]
    assert len({row.id for row in built()}) == len(names)
    assert all(row.id.isascii() and not set(row.id) & set("./ ") for row in built())


def test_a_shelf_holds_folders_archives_and_manga109_together(books, here):
    save("shelf/one/1.png")
    save("loose/two/1.png")
    shutil.move(shutil.make_archive("two", "zip", "loose"), "shelf/two.CBZ")
    Path("shelf/three.cbz").write_text("not a zip")
    Path("shelf/four.pdf").write_text("%PDF")
    report = build("shelf", books)
    assert [(row.book, row.file) for row in built() if row.origins.panels == "detected"] == [
        ("one", "1.png"),
        ("two", "1.png"),
    ]
    assert len(report.books) == 4
    assert "three.cbz" in report.failures[0]
    assert any("four.pdf was not read" in note for note in report.notes)
    assert_adds_up(report.account)


def test_a_workspace_inside_the_source_is_not_read_as_pages(here):
    save("1.png")
    build(".")
    build(".")
    assert len(built()) == 1


def test_a_book_beside_an_editors_workspace_file_is_read(here):
    save("scans/vol1/1.png")
    (here / "scans/vol1/workspace.json").write_text("{}")
    build("scans")
    assert len(built()) == 1


def test_two_books_of_one_title_are_refused(here):
    save("a/vol1/1.png")
    save("b/Vol1/1.png")
    with pytest.raises(Manga109StoryError, match="Two books are titled"):
        build("a", "b")


@pytest.mark.parametrize(
    ("western", "sides", "order"), [(False, ["right", "left"], (0, 1, 2)), (True, ["left", "right"], (1, 0, 2))]
)
def test_spreads_among_single_pages_are_split_in_reading_order(here, western, sides, order):
    save("book/1.png")
    save("book/2.png", Image.fromarray(np.hstack([page(), page()])))
    build("book", left_to_right=western)
    assert [row.side for row in built()] == ["whole", *sides]
    for row in built():
        assert_panels(row, [PANELS[index] for index in order])


def ocr(path="1.jpg", size=(300, 425), lines=("おは", "よう")):
    blocks = [{"box": [200, 30, 240, 90], "vertical": True, "lines": lines}]
    return json.dumps({"pages": [{"img_path": path, "img_width": size[0], "img_height": size[1], "blocks": blocks}]})


@pytest.mark.parametrize("source", ["shelf", "shelf/v1.5", "v1.5.cbz"])
def test_dialogue_comes_from_a_mokuro_file_beside_the_book_scaled_to_the_image(here, source):
    save("shelf/v1.5/1.png")
    save("shelf/v1.5/2.png")
    shutil.move(shutil.make_archive("zipped", "zip", "shelf"), "v1.5.cbz")
    for path in ("shelf/v1.5.mokuro", "v1.5.mokuro"):
        Path(path).write_text(ocr(), "utf-8-sig")
    build(source)
    first, second = built()
    assert [(text.text, text.box) for text in first.panels[0].texts] == [("おは\nよう", (400, 60, 480, 180))]
    assert (first.panels[1].texts, second.panels[1].texts) == ([], [])
    assert ("text" in first.panels[0].caption, "text" in second.panels[0].caption) == (True, False)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("{", "not a mokuro file"),
        (ocr("9.jpg"), "names none"),
        (ocr(size=(850, 600)), "its OCR is of"),
        (ocr(size=(60, 85)), "no area inside"),
    ],
)
def test_ocr_that_does_not_fit_is_named_and_never_used(here, content, cause):
    save("book/1.png")
    save("book/2.png")
    Path("book.mokuro").write_text(content)
    assert cause in build("book").failures[0]
    assert [row.texts for row in built()] == [[], []]
    assert_adds_up(build("book", ocr=False).account)
    assert [row.origins.texts for row in built()] == [None, None]


def test_each_volume_of_a_series_takes_its_own_ocr_and_never_another_volumes(here):
    for volume in ("v1", "v2", "v3", "v4"):
        save(f"shelf/series/{volume}/1.jpg")
        Path(f"shelf/series/{volume}.mokuro").write_text(ocr(lines=[volume]))
    shutil.make_archive("shelf/series/v3", "zip", "shelf/series/v3")
    for volume in ("v3", "v4"):
        shutil.rmtree(f"shelf/series/{volume}")
    (failure,) = build("shelf").failures
    assert "v4.mokuro: no folder" in failure
    assert [(row.book, row.file, row.texts[0].text) for row in built()] == [
        ("series", "v1/1.jpg", "v1"),
        ("series", "v2/1.jpg", "v2"),
        ("series/v3", "1.jpg", "v3"),
    ]


@pytest.mark.parametrize(
    ("names", "titles"),
    [
        (["C3-bu/1", "Episode 1/1", "Other/1"], ["C3-bu", "Episode 1", "Other"]),
        (["folder", "A/1", "B/1"], ["A", "B"]),
        (["cover", "01/1", "02/1"], ["top"]),
        (["cover", "pages/1"], ["top"]),
        (["1", "extras/1", "sketches/1"], ["top"]),
        (["ch1/1", "extras/1"], ["top"]),
        (["Vol.01 Ch.001/1", "Vol.01 Ch.002/1"], ["top"]),
    ],
)
def test_a_shelf_is_told_from_a_book_despite_one_odd_name(here, names, titles):
    for name in names:
        save(f"top/{name}.jpg")
    assert [book.title for book in build("top").books] == titles


def test_chapters_numbered_in_kanji_come_in_order(here):
    names = [f"第{number}話/1.jpg" for number in ("一", "二", "三", "十", "十一", "二十三", "一〇〇", "百五")]
    for name in names:
        save(f"book/{name}")
    build("book")
    assert [row.file for row in built()] == names


@pytest.mark.parametrize("name", ["1.jpg", "1.png", "1.webp"])
@pytest.mark.parametrize("exif", [b"garbled beyond use", b"II*\0\x08"])
def test_garbled_exif_costs_no_page(here, name, exif):
    save(f"book/{name}", exif=b"Exif\0\0" + exif, dpi=(300, 300))
    assert not build("book").failures
    assert not Image.open(Workspace.open().root / built()[0].image).getexif()


@pytest.mark.parametrize("mode", ["RGB", "L"])
def test_a_jpeg_with_a_hole_is_named_and_one_with_stray_bytes_is_read(here, mode):
    save("book/1.jpg", page().convert(mode))
    whole = Path("book/1.jpg").read_bytes()
    Path("book/1.jpg").write_bytes(whole.replace(b"\xff\xda", b"stray\xff\xda"))
    Path("book/2.jpg").write_bytes(whole[: len(whole) // 3] + whole[len(whole) // 2 :])
    (failure,) = build("book").failures
    assert "2.jpg: the image is damaged" in failure
    assert_panels(*built())


def test_japanese_names_in_a_zip_from_macos_are_those_of_its_folder(here):
    name = unicodedata.normalize("NFD", "第1話/が.jpg").encode()
    save("1.jpg")
    with zipfile.ZipFile("book.zip", "w") as archive:
        archive.write("1.jpg", "x" * len(name))  # An ASCII name leaves the UTF-8 flag off, as macOS does.
    Path("book.zip").write_bytes(Path("book.zip").read_bytes().replace(b"x" * len(name), name))
    build("book.zip")
    assert built()[0].file == "第1話/が.jpg"


def test_a_shelf_may_hold_more_archives_than_a_process_may_open(here):
    pytest.importorskip("resource")
    save("shelf/.page.jpg")
    for number in range(50):
        with zipfile.ZipFile(f"shelf/{number}.cbz", "w") as archive:
            archive.write("shelf/.page.jpg", "1.jpg")
    script = "import resource as r, manga109story as m; r.setrlimit(r.RLIMIT_NOFILE, (40, 40)); m.build('shelf')"
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)
    assert len(built()) == 50


def test_a_folder_of_unread_formats_says_what_to_do(here):
    Path("one.heic").write_text("ftyp")
    with pytest.raises(Manga109StoryError, match=r"one\.heic was not read\. Extract"):
        build(".")

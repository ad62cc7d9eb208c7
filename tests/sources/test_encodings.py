import json

import pytest

from manga109story.sources.discover import discover
from tests.handmade import mark, plain_spread, write_book

JAPANESE = "ぼくの本", "あきら", "どこへ行くの？①"
FRENCH = "Café", "Zoé", "Où est-ce ? “Là-bas…”"
SAVED = [(each, JAPANESE) for each in ("utf-8-sig", "utf-16", "cp932")] + [("cp1252", FRENCH)]


def read(source):
    (book,) = discover(source).books
    return book.title, book.read()


def release(here, title, name, words):
    marks = [mark("text", "t", (300, 20, 340, 80), words), mark("body", "b", (9, 9, 99, 99), character="c")]
    root = write_book(here / "m", title, [[*plain_spread(index), *marks] for index in range(2)], cast={"c": name})
    return root, root / "annotations" / f"{title}.xml"


@pytest.mark.parametrize("declared", ["", '<?xml version="1.0" encoding="UTF-8"?>\r\n'])
@pytest.mark.parametrize(("encoding", "texts"), SAVED)
def test_a_release_reads_the_same_however_an_editor_saved_its_files(here, encoding, texts, declared):
    root, xml = release(here, *texts)
    xml.write_text(declared + xml.read_text("utf-8"), encoding)
    (root / "books.txt").write_text(f"{texts[0]}\r\n", encoding)
    title, contents = read(root)
    marks = contents.scans[0].marks
    assert (title, marks.characters[0].name, marks.texts[0].text, contents.failures) == (*texts, [])


@pytest.mark.parametrize("encoding", ["Shift_JIS", "EUC-JP", "UTF-16"])
def test_xml_in_the_encoding_that_it_declares_is_read(here, encoding):
    root, xml = release(here, "A", "あきら", "どこへ行くの？")
    xml.write_text(f'<?xml version="1.0" encoding="{encoding}"?>' + xml.read_text("utf-8"), encoding)
    assert read(root)[1].scans[0].marks.texts[0].text == "どこへ行くの？"


@pytest.mark.parametrize(("encoding", "damage"), [("utf-16", "&".encode("utf-16-le")), ("utf-8", b"\x81")])
def test_damage_costs_one_page_and_garbles_no_other(here, encoding, damage):
    root, xml = release(here, *JAPANESE)
    end = "</text>".encode(encoding.replace("16", "16-le"))
    xml.write_bytes(xml.read_text("utf-8").encode(encoding).replace(end, damage + end, 1))
    contents = read(root)[1]
    assert [(scan.file, scan.marks.texts[0].text) for scan in contents.scans] == [("001.jpg", JAPANESE[2])]
    assert "page 0" in contents.failures[0]


@pytest.mark.parametrize(("encoding", "texts"), SAVED)
def test_a_mokuro_file_reads_the_same_in_each_encoding(here, encoding, texts):
    (here / "book").mkdir()
    (here / "book" / "1.jpg").touch()
    page = {"img_path": "1.jpg", "img_width": 9, "img_height": 9, "blocks": [{"box": [1, 1, 5, 5], "lines": texts}]}
    (here / "book.mokuro").write_text(json.dumps({"pages": [page]}, ensure_ascii=False), encoding)
    assert read("book")[1].scans[0].marks.texts[0].text == "\n".join(texts)

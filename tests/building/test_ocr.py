"""The built-in OCR as part of a build."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image, ImageDraw, ImageFont

from manga109story import build
from manga109story.annotate.ocr import networks, texts
from manga109story.errors import Manga109StoryError
from tests.handmade import assert_adds_up, built, write_set

SAID = "WHERE HAVE\nYOU BEEN"


@pytest.fixture
def book(draw_book):
    folder = draw_book("Book", pages=1)
    image = Image.open(folder / "1.jpg")
    pen = ImageDraw.Draw(image)
    pen.ellipse((200, 430, 380, 540), "white", "black", 2)
    pen.text((290, 485), SAID, "black", ImageFont.load_default(18), "mm", align="center")
    image.save(folder / "1.jpg", quality=95)
    return folder


def test_own_pages_get_their_dialogue_and_it_is_counted(book):
    account = build(book).account
    (page,) = built()
    assert [(text.text, text.bubble) for text in page.panels[-1].texts] == [(SAID, 0)]
    assert (page.origins.texts, account.read.texts) == ("detected", 1)
    assert_adds_up(account)


def test_no_ocr_is_remembered_until_ocr_is_asked_for(book):
    build(book, ocr=False)
    build()
    assert built()[0].contents()[0] is None
    build(ocr=True)
    assert len(built()[0].texts) == 1


def test_ocr_voids_no_caption_and_flags_none(book):
    build(book, ocr=False)
    write_set("paid")
    for ocr in (True, False):
        build(ocr=ocr)
        assert [(page.story, page.needs_review, len(page.texts)) for page in built("paid")] == [("paid", False, ocr)]


def test_a_page_is_read_once_whatever_its_direction_captions_and_name(book, monkeypatch):
    build(book)
    write_set("paid")
    monkeypatch.setattr(texts, "read_texts", None)
    build(book.rename("Other"), left_to_right=True)
    assert [(page.direction, page.texts[0].text) for page in built()] == [("ltr", SAID)]


@pytest.mark.parametrize(("height", "said"), [(585, "mokuro's"), (300, SAID)])
def test_a_mokuro_file_comes_first_if_it_fits(book, height, said):
    blocks = [{"box": [230, 200, 350, 250], "lines": ["mokuro's"]}]
    page = {"img_path": "1.jpg", "img_width": 414, "img_height": height, "blocks": blocks}
    Path("Book.mokuro").write_text(json.dumps({"pages": [page]}), "utf-8")
    assert_adds_up(build(book).account)
    assert [text.text for text in built()[0].texts] == [said]


def test_a_missing_network_is_named_with_the_way_round(book, monkeypatch):
    monkeypatch.setattr(networks, "FINDER", "gone.onnx")
    with pytest.raises(Manga109StoryError, match=r"(?s)gone\.onnx.*--no-ocr"):
        build(book)


def test_ocr_needs_no_torch_and_leaves_no_telemetry(here):
    script = "import sys, manga109story.annotate.ocr.networks as n; n.alphabet(); assert 'torch' not in sys.modules"
    (here / "home").mkdir()
    home = {"HOME": str(here / "home"), "XDG_CACHE_HOME": str(here / "home")}
    inherited = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    subprocess.run([sys.executable, "-c", script], env=inherited | home, check=True)
    assert not any((here / "home").iterdir())

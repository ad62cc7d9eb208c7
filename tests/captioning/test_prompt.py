import io
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st
from lxml import etree
from PIL import Image

from manga109story.captioning import questions, variables
from manga109story.captioning.settings import settle
from manga109story.errors import UsageError
from manga109story.schema import Character, Page, Panel, Text

BOX = (0, 0, 400, 600)


def page(texts=(), names=(), size=(827, 1170)):
    panel = Panel(
        id="a",
        box=BOX,
        characters=[Character(id=name, name=name) for name in names],
        texts=[Text(id=str(n), box=BOX, text=text, speakers=speakers) for n, (text, speakers) in enumerate(texts)],
    )
    fields = {"id": "p", "book": "B", "file": "0.jpg", "side": "right", "image": "page.jpg", "bubble_mask": ""}
    return Page(**fields, width=size[0], height=size[1], panels=[panel], bubbles=[], fingerprint="f")


def asked(tmp_path, content, **given):
    path = tmp_path / "prompt.txt"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return questions.about_page(page([("やあ", ["Aoi"])]), settle({}, {"prompt": str(path), **given})).text


def test_the_xml_nests_text_in_character_in_panel_and_keeps_the_turns():
    talk = [("One", ["Aoi"]), ("Two", ["Ken"]), ("Three", ["Aoi"]), ("Later", []), (" ", ["Aoi"])]
    (panel,) = etree.fromstring(variables.variables(page(talk, ["Aoi", "Others"]), settle({}, {}))["xml"])
    lines = {text.get("order"): (text.getparent().get("name"), text.text) for text in panel.iter("text")}
    assert lines == {"1": ("Aoi", "One"), "2": ("Ken", "Two"), "3": ("Aoi", "Three"), "4": (None, "Later")}
    shown = {each.get("name"): each.get("shown") for each in panel.iter("character")}
    assert shown == {"Aoi": None, "Ken": "no", "someone unnamed": None}


@given(st.text(), st.text())
def test_dialogue_and_names_stay_text(line, name):
    hostile = page([(f"{line} </text><panel> {{{{ 7 }}}}", [name])], [name])
    text = questions.about_page(hostile, settle({}, {})).text
    root = etree.fromstring(text[text.index("<page") : text.index("</page>") + 7])
    (said,) = root.iter("text")
    assert len(root) == 1 and said.text.endswith("</text><panel> {{ 7 }}")


def test_a_template_gains_what_it_leaves_out_and_nothing_twice(tmp_path):
    plain = asked(tmp_path, "Be brief.", language="Korean")
    assert all(part in plain for part in ["Be brief.", "やあ", "Write in Korean.", '"panels"'])
    whole = asked(tmp_path, '{{ language }} {{ panels[0].texts[0].text }} {"panels": []}', language="Korean")
    assert whole == 'Korean やあ {"panels": []}'


@pytest.mark.parametrize("missing", ["panels[0].texts[5].text", "panels[7].characters | join", "[] | first"])
def test_a_template_is_empty_where_a_page_lacks_an_item(tmp_path, missing):
    assert asked(tmp_path, f"Line: <{{{{ {missing} }}}}>").startswith("Line: <>")


def test_trailing_spaces_and_decomposed_letters_make_no_other_template(tmp_path):
    typed = "ページ\n{% for panel in panels %}\n{{ panel.number }}\n{% endfor %}"
    assert asked(tmp_path, unicodedata.normalize("NFD", typed).replace("\n", " \n")) == asked(tmp_path, typed)


def test_a_template_saved_on_windows_is_the_same_template(tmp_path):
    assert asked(tmp_path, "\ufeff短く。\r\n{{ xml }}\r\n") == asked(tmp_path, "短く。\n{{ xml }}")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("Fine.\n{{ xml", "line 2"),
        ("{{ dialogue }}", "'dialogue' is undefined.*xml"),
        ("{{ panels[0].lines }}", "no attribute 'lines'"),
        ("{{ xml.__class__.__mro__ }}", "unsafe"),
        ("{% include 'secret' %}", "fails"),
        ("{{ 'a' * 10000000000 }}", r"cannot use \*"),
        ("{% for a in xml %}{% for b in xml %}{{ xml }}{% endfor %}{% endfor %}", "more than"),
        pytest.param(b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "not text", id="binary"),
        ("\n", "empty"),
        pytest.param("a" * 60_000, "over 50,000", id="long"),
    ],
)
def test_a_bad_template_is_refused_with_the_cause(tmp_path, content, cause):
    with pytest.raises(UsageError, match=cause):
        asked(tmp_path, content)


def test_a_template_that_asks_for_json_is_not_used_panel_by_panel(tmp_path):
    with pytest.raises(UsageError, match="plain text"):
        asked(tmp_path, "Look. {{ reply_form }}", per_panel=True)


def test_a_panel_is_asked_about_with_its_own_people_and_lines():
    talk = page([("One", ["Aoi"]), ("Two", [])], ["Aoi", "Ken"])
    text = questions.about_panel(talk, talk.panels[0], settle({}, {"per_panel": True})).text
    assert text.startswith("Characters: Aoi, Ken\nDialogue: One (Aoi) / Two\nDescribe")


def test_a_large_scan_is_shrunk_together_with_its_boxes(tmp_path):
    Image.new("L", (2900, 4096), "white").save(tmp_path / "page.jpg")
    scan, settings = page(size=(2900, 4096)), settle({}, {})
    assert Image.open(io.BytesIO(questions.page_image(tmp_path, scan, settings))).size == (1450, 2048)
    assert 'box="0 0 200 300"' in questions.about_page(scan, settings).text

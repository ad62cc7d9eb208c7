"""`--fields` and `--translate`."""

import json
import re

import pytest
from datasets import List, Value, load_dataset

import manga109story
from manga109story.captioning import fields_file
from manga109story.errors import UsageError
from manga109story.schema import Text
from manga109story.shard_format import reader
from manga109story.workspace import rows, translations
from testbed.loopback import captions, completion
from tests import made_up

FIELDS = """\
panel:
  shot: [close-up, long]
  people: {type: integer, description: How many people are drawn.}
  props: list
page:
  indoors: boolean
"""


@pytest.fixture
def fields(here):
    (here / "fields.yaml").write_text(FIELDS)
    return here / "fields.yaml"


def with_fields(**changes):
    def answer(request):
        reply = captions(request) | {"indoors": True}
        for panel in reply["panels"]:
            panel |= {"shot": "Close-up", "people": "2", "props": ["cup"]} | changes
        return completion(reply)

    return answer


def test_fields_are_requested_and_served_as_typed_columns(ask, server, fields, here):
    server.answer = with_fields()
    ask("m", fields=fields, limit=1)
    ask("m")  # The set remembers them.
    schema = server.requests[-1].body["response_format"]["json_schema"]["schema"]
    assert schema["properties"]["panels"]["items"]["properties"]["shot"]["enum"] == ["close-up", "long"]
    assert "indoors" in schema["required"] and "How many people are drawn." in server.requests[-1].text
    manga109story.link()
    manga109story.export(here / "out", captions="m")
    for pages in (load_dataset("manga109story", "m"), manga109story.load("m"), load_dataset(str(here / "out"))):
        row, features = pages["train"][0], pages["train"].features
        assert row["indoors"] is True and features["panels"].feature["props"] == List(Value("string"))
        assert [row["panels"][1][name] for name in ("shot", "people", "props")] == ["close-up", 2, ["cup"]]
    assert manga109story.load("m", unit="panel")["train"][0]["shot"] == "close-up"
    manga109story.export(here / "panels", captions="m", format="imagefolder")
    panel = load_dataset("imagefolder", data_dir=str(here / "panels" / "train"))["train"][0]
    assert (panel["shot"], panel["indoors"]) == ("close-up", True)
    assert "indoors" not in load_dataset("manga109story", "annotations")["train"].features


def test_fields_reach_the_reader_of_shards(ask, server, fields, here):
    server.answer = with_fields()
    ask("m", fields=fields)
    manga109story.shards(here / "shards", captions="m")
    page, _ = next(reader.pages(here / "shards", "train"))
    assert page.indoors is True and page.panels[0].shot == "close-up"


@pytest.mark.parametrize("wrong", [{"shot": "aerial"}, {"people": 1.5}, {"people": True}, {"people": 2**40}])
def test_a_wrong_value_fails_its_page_by_name(ask, server, fields, wrong):
    server.answer = with_fields(**wrong)
    assert repr(next(iter(wrong))) in ask("m", fields=fields, pages=["A-1"]).failures["A-1"]


def test_a_set_keeps_its_fields(ask, server, fields):
    server.answer = with_fields()
    ask("m", fields=fields, limit=1)
    fields.write_text("page: {mood: string}")
    with pytest.raises(UsageError, match="--fields"):
        ask("m", fields=fields)


def test_json_and_windows_files_declare_the_same_fields(fields):
    clean = fields_file.read(fields)
    people = {"type": "int", "description": "How many people are drawn."}
    same = {"panel": {"shot": ["close-up", "long"], "people": people, "props": "list"}, "page": {"indoors": "bool"}}
    for content in (json.dumps(same, indent="\t").encode(), FIELDS.replace("\n", "\r\n").encode("utf-16")):
        fields.write_bytes(content)
        assert fields_file.read(fields) == clean


def test_escapes_in_json_give_the_same_choices(fields):
    fields.write_text(json.dumps({"page": {"mood": ["😀", "怒り", "no"]}}))
    assert fields_file.read(fields)[0].choices == ["😀", "怒り", "no"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "declares no field"),
        ("shot: string", "not `panel` or `page`"),
        ("panel:\n  caption: string", "another name"),
        ("panel:\n  shot type: string", "underscores"),
        ("panel:\n  shot: near, far", "brackets"),
        ("panel:\n  a: string\n  a: integer", "twice"),
        ("panel: {a: string}\npage: {a: string}", "twice"),
        ("panel:\n  a: [x", "line 2"),
        pytest.param("[" * 5000, "YAML|line", id="deep"),
    ],
)
def test_a_bad_fields_file_is_refused_with_the_cause(fields, text, cause):
    fields.write_text(text)
    with pytest.raises(UsageError, match=cause):
        fields_file.read(fields)


def translating(request):
    lines = re.findall(r'<text order="\d+" number="(\d+)">(.*?)<', request.text)
    written = [{"number": int(number), "text": f"English for {words}"} for number, words in reversed(lines)]
    return completion(captions(request) | {"translations": written})


def test_each_text_gets_its_own_translation(ask, japanese, server):
    server.script, server.answer = [lambda request: completion(captions(request))], translating
    assert ask("m", translate=True).captioned == 4
    texts = [text for row in rows.rows(japanese, japanese.books()[0], "m") for text in row.texts]
    assert len(texts) == 8 and all(text.translation == f"English for {text.text}" for text in texts)


def test_a_translation_follows_its_words_through_new_ocr():
    def text(number, words, x):
        return Text(id=str(number), text=words, box=(x, 0, x + 9, 9))

    before = [text(0, "はい", 0), text(1, "はい", 40), text(2, "また明日", 20), text(3, "ケーキ", 30)]
    stored = [
        translations.Translation(**dict(translations.source(each)), text=english)
        for each, english in zip(before, ["Yes.", "Here.", "See you.", "Cake"], strict=True)
    ]
    page = made_up.page("A-1")
    after = [text(0, "ケーブル", 30), text(1, "また\n明日", 21), text(2, "はい", 42), text(3, "はい", 1)]
    page = page.model_copy(update={"panels": [page.panels[0].model_copy(update={"texts": after})]})
    found = [each.translation for each in translations.translated(page, stored).texts]
    assert found == [None, "See you.", "Here.", "Yes."]

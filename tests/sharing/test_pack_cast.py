from pathlib import Path

import pytest

import manga109story
from manga109story.casting import asking
from manga109story.workspace import caption_sets, corrections, rows
from manga109story.workspace.folder import Workspace
from manga109story.workspace.translations import Translation, source
from tests import made_up
from tests.casts import LINE, edit, listed, write_release

FIELDS = [
    {"name": "said", "per": "panel", "type": "list"},
    {"name": "people", "per": "panel", "type": "integer"},
    {"name": "gist", "per": "page"},
    {"name": "funny", "per": "page", "type": "boolean"},
]


@pytest.fixture
def mine(here):
    manga109story.build(write_release(here / "release"))
    space = Workspace.open()
    for page in space.records(space.books()[0]):
        made_up.caption(
            space,
            "m",
            page,
            settings={"fields": FIELDS},
            panel_fields={page.panels[0].id: {"said": [LINE, "hello"], "people": 1}},
            page_fields={"gist": f"Of 「{LINE}」", "funny": True},
            original={"panels": {}, "story": f"Unmended {LINE}"},
        )
    edit(space, '"Meru"\n  look: ""', f'Mel\n  look: "her shirt says {LINE}"')
    edit(space, '"Youko"', "Yoko")
    return space


@pytest.fixture
def theirs(here, mine):
    manga109story.build(write_release(here / "other", "Renamed"), workspace=here / "elsewhere" / "theirs")
    return Workspace.open(here / "elsewhere" / "theirs")


def share(mine, theirs):
    manga109story.pack("m", "m.pack", workspace=mine.root)
    assert not manga109story.unpack("m.pack", workspace=theirs.root).failures
    return Path("m.pack").read_text("utf-8")


def test_the_cast_and_the_fields_travel_without_dialogue(mine, theirs):
    content = share(mine, theirs)
    assert [secret for secret in ("海賊", "ガラス", "Unmended") if secret in content] == []
    assert listed(theirs) == listed(mine)
    row = rows.rows(theirs, theirs.books()[0], "m")[0]
    assert (row.gist, row.panels[0].said) == (f"Of 「{LINE}」", [LINE, "hello"])
    assert row.funny is True and row.panels[0].people == 1


def test_translations_are_not_packed(mine, theirs):
    book = mine.books()[0]
    page = mine.records(book)[0]
    (stored,) = caption_sets.stored(mine, "m", book)[page.id]
    translation = Translation(**dict(source(page.texts[0])), text="It was glass")
    caption_sets.add(mine, "m", book.title, stored.model_copy(update={"translations": [translation]}))
    assert rows.rows(mine, book, "m")[0].texts[0].translation == "It was glass"
    assert "glass" not in share(mine, theirs)


def test_unpacking_keeps_what_a_person_typed(mine, theirs):
    edit(theirs, '"Meru"', "Melody")
    edit(theirs, '"Youko 2"', "Yoko")
    share(mine, theirs)
    assert listed(theirs) == {
        "陽子": ("Yoko 2", ""),
        "洋子": ("Yoko", ""),
        "メル": ("Melody", f"her shirt says {LINE}"),
    }


def test_a_model_adds_the_looks_that_a_pack_lacked_and_keeps_its_names(mine, theirs):
    share(mine, theirs)
    for subject in asking.lacking(theirs, theirs.books()[0]):
        asking.store(theirs, subject, asking.Reply(english="New", look="tall"))
    assert listed(theirs) == listed(mine) | {"陽子": ("Yoko", "tall"), "洋子": ("New", "tall")}


def test_who_is_only_on_excluded_pages_is_not_packed(mine, theirs):
    corrections.add(mine, mine.records(mine.books()[0])[0], corrections.Exclusion(excluded=True))
    content = share(mine, theirs)
    assert "Mel" in content and "陽子" not in content


def test_a_pack_unpacks_on_images_that_differ_only_in_a_comment(mine, here):
    for image in write_release(here / "tagged").glob("images/*/*.jpg"):
        image.write_bytes(b"\xff\xd8\xff\xfe\x00\x04hi" + image.read_bytes()[2:])
    manga109story.build("tagged", workspace=here / "elsewhere" / "theirs")
    theirs = Workspace.open(here / "elsewhere" / "theirs")
    assert mine.records(mine.books()[0])[0].fingerprint not in share(mine, theirs)
    assert rows.rows(theirs, theirs.books()[0], "m")[0].gist == f"Of 「{LINE}」"
    assert listed(theirs) == listed(mine)


def test_a_pack_unpacks_again_after_an_edit_of_the_cast(mine, theirs):
    page = mine.records(mine.books()[0])[0]
    made_up.caption(mine, "m", page, *["Mel waves."] * len(page.panels), names={"メル": "Mel"})
    share(mine, theirs)
    edit(theirs, '"Mel"', "Melody")
    share(mine, theirs)
    assert rows.rows(theirs, theirs.books()[0], "m")[0].panels[0].caption == "Melody waves."


def test_on_a_page_without_texts_a_field_keeps_only_the_japanese_that_was_declared(mine):
    page = mine.records(mine.books()[0])[1]
    assert not page.texts
    fields = [{"name": "said", "per": "page"}, {"name": "mood", "per": "page", "choices": ["喜び"]}]
    made_up.caption(mine, "n", page, settings={"fields": fields}, page_fields={"said": "うちの近所", "mood": "喜び"})
    manga109story.pack("n", "n.pack")
    line = Path("n.pack").read_text("utf-8").splitlines()[1]
    assert "喜び" in line and "近所" not in line

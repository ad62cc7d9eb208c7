"""Everything that users stored must open in every later release. Never write a released format's zip anew.

Each holds one example spread and what was made from it: a workspace with a caption set and corrections, a pack,
shards, a checkpoint and a generated page. scripts/write_stored.py writes the newest.
"""

import shutil
from pathlib import Path

import pytest
from datasets import load_dataset

import manga109story
from manga109story.workspace import approvals, corrections, rows
from manga109story.workspace.folder import Workspace

RIGHT_PANELS = ["00000011", "0000000a", "0000001a", "0000000d", "0000000b"]
LEFT_AS_CORRECTED = ["00000022", "00000026", "0000001e"]
EDIT = "A person wrote this: 「やあ」"


@pytest.fixture(autouse=True, params=[1, 2])
def version(request, here):
    shutil.unpack_archive(Path(__file__).with_name(f"format-{request.param}.zip"), here)
    return request.param


@pytest.mark.parametrize("rebuilt", [False, True])
def test_a_workspace_opens_with_its_captions_and_corrections(rebuilt, version):
    manga109story.build("books", workspace="workspace") if rebuilt else manga109story.link("workspace")
    right, left = load_dataset("manga109story")["train"]
    assert [panel["id"] for panel in right["panels"]] == RIGHT_PANELS
    assert [panel["id"] for panel in left["panels"]] == LEFT_AS_CORRECTED
    assert right["panels"][0]["caption"] == EDIT
    assert left["panels"][0]["caption"].startswith("Panel 3 of")
    assert (left["captioner"], left["image"].size) == ("loopback", (827, 1170))
    if version >= 2:
        assert_cast_matches_and_later_corrections(right, left)


def assert_cast_matches_and_later_corrections(right, left):
    texts = [(text["text"], text["speakers"]) for panel in left["panels"] for text in panel["texts"]]
    looks = {each["english"]: each["look"] for panel in left["panels"] for each in panel["characters"]}
    assert ("Typed", ["新人"]) in texts
    assert looks.pop("Rookie") == "a red scarf" and all(look.startswith("a figure in") for look in looks.values())
    assert (left["flags"], right["flags"]) == (["violence"], [])
    assert left["bubble_mask"].getbbox() == tuple(left["bubbles"][0]["box"]) == (60, 60, 160, 140)
    assert all(0 < abs(panel["match"]) < 1 for panel in right["panels"])
    space = Workspace.open("workspace")
    (book,), page = space.books(), rows.rows(space, space.books()[0], "model")[1]
    past = corrections.history(space.records(book)[1], corrections.stored(space, book))
    assert approvals.approves_layout(page, past)


def test_a_caption_set_goes_on_without_asking_again(version):
    report = manga109story.caption("model", workspace="workspace")
    assert (report.captioned, report.spent.input_tokens) == (0, {1: 3000, 2: 9000}[version])


def test_a_pack_unpacks_on_a_new_build(version):
    manga109story.build("books")
    assert not manga109story.unpack("model.pack").failures
    panels = load_dataset("manga109story", "model")["train"][0]["panels"]
    assert panels[0]["caption"] == EDIT
    assert {bool(each["look"]) for panel in panels for each in panel["characters"]} == {version >= 2}


def test_a_checkpoint_resumes_on_its_shards_and_redraws_its_page(version):
    pytest.importorskip("torch")
    import reference_model

    small = {"depth": 1, "width": 8, "heads": 1, "batch": 2, "sample_steps": 2}
    trained = reference_model.train("tiny-layout", shards="shards", run="run", steps=3, **small)
    assert (trained.resumed, trained.step) == (2, 3)
    reference_model.redraw("run", "page/page.png", panel=2, script="Moss waves.", out="page/new.png")
    record = Path("page/new.json").read_text("utf-8")
    assert "Moss waves." in record and ("a red cat" in record) == (version >= 2)

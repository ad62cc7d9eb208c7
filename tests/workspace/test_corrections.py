import json
import tarfile
from collections import Counter
from random import Random

import pytest
from datasets import load_dataset
from PIL import Image

import manga109story
from manga109story.errors import UsageError
from manga109story.publishing.loader import publish
from manga109story.workspace import caption_sets, corrections, rows
from manga109story.workspace.caption_sets import Caption
from manga109story.workspace.corrections import Approval, Edit, Exclusion, Layout, Place, Undo
from manga109story.workspace.folder import Workspace


def first(workspace, name=None):
    book = workspace.books()[0]
    return (rows.rows(workspace, book, name) if name else rows.pages(workspace, book))[0]


def layout(panels, ordered=True):
    return Layout(panels=[Place(id=panel.id, box=panel.box) for panel in panels], ordered=ordered)


def ids(page):
    return [panel.id for panel in page.panels]


def write_captions(workspace, name):
    if name not in caption_sets.names(workspace):
        caption_sets.create(workspace, name, "model", {})
    page = first(workspace)
    known = {"page": page.id, "fingerprint": page.fingerprint, "view": caption_sets.view(page)}
    panels = {panel: f"{name} {panel}" for panel in ids(page)}
    caption_sets.add(workspace, name, page.book, Caption(**known, captioner="model", panels=panels, story=name))


def test_a_new_order_keeps_each_caption_with_its_panel_until_checked(workspace):
    write_captions(workspace, "a")
    built = first(workspace)
    corrections.add(workspace, built, layout(built.panels[::-1]))
    row = first(workspace, "a")
    assert [panel.caption for panel in row.panels] == [f"a {panel}" for panel in ids(built)[::-1]]
    assert (row.origins.order, row.origins.panels, row.origins.captions) == ("corrected", "annotated", "model")
    assert row.needs_review
    corrections.add(workspace, first(workspace), Approval())
    assert not first(workspace, "a").needs_review
    corrections.add(workspace, first(workspace), layout(built.panels[1:]))
    assert first(workspace, "a").needs_review


def test_an_added_box_finds_its_place_in_the_order_and_takes_its_texts(workspace):
    built = first(workspace)
    replaced = built.panels[1].model_copy(update={"id": "added"})
    corrections.add(workspace, built, layout([built.panels[0], *built.panels[2:], replaced], ordered=False))
    page = first(workspace)
    assert page.panels[1] == replaced
    assert (page.origins.panels, page.origins.order) == ("corrected", "detected")


def test_no_box_change_loses_a_text_or_a_character_and_undo_restores_all(workspace):
    def contents(page):
        return Counter(each.model_dump_json() for panel in page.panels for each in [*panel.texts, *panel.characters])

    built, rng, seen = first(workspace), Random(0), []
    for _ in range(15):
        seen.append(first(workspace))
        corners = [(rng.randrange(700), rng.randrange(1000)) for _ in range(rng.randint(1, 6))]
        places = [Place(id=str(i), box=(x, y, x + 120, y + 160)) for i, (x, y) in enumerate(corners)]
        corrections.add(workspace, seen[-1], Layout(panels=places, ordered=rng.random() < 0.5))
        assert contents(first(workspace)) == contents(built)
    while seen:
        corrections.add(workspace, first(workspace), Undo())
        assert first(workspace) == seen.pop()


def test_an_edit_spares_the_sets_beside_it_and_outlasts_recaptioning(workspace):
    write_captions(workspace, "a")
    write_captions(workspace, "b")
    corrections.add(workspace, first(workspace), Edit(captions="a", panel=None, text=" Mine. "))
    write_captions(workspace, "a")
    write_captions(workspace, "later")
    found = [first(workspace, name) for name in ("a", "b", "later")]
    expected = [("Mine.", "corrected"), ("b", "model"), ("Mine.", "corrected")]
    assert [(row.story, row.origins.captions) for row in found] == expected
    corrections.add(workspace, first(workspace), Edit(captions="later", panel=None, text=""))
    assert [first(workspace, name).story for name in ("a", "later")] == ["Mine.", "later"]
    assert first(workspace, "later").origins.captions == "model"


def test_an_uncaptioned_page_joins_a_set_once_every_panel_is_written(workspace):
    caption_sets.create(workspace, "a", "model", {})
    page, book = first(workspace), workspace.books()[0]
    for panel in ids(page):
        assert rows.rows(workspace, book, "a") == []
        corrections.add(workspace, page, Edit(captions="a", panel=panel, text="Mine."))
    row = first(workspace, "a")
    assert (row.captioner, row.origins.captions, row.panels[0].caption) == (None, "corrected", "Mine.")
    caption_sets.create(workspace, "later", "model", {})
    assert rows.rows(workspace, book, "later") == []


def test_corrections_survive_a_rebuild_and_reach_load_dataset_and_the_shards(workspace, books, here):
    page, excluded = rows.pages(workspace, workspace.books()[0])[:2]
    assert excluded.id in load_dataset("manga109story", split="train")["id"]
    corrections.add(workspace, page, layout(page.panels[::-1]))
    corrections.add(workspace, first(workspace), Edit(captions="annotations", panel=ids(page)[-1], text="Mine."))
    corrections.add(workspace, excluded, Exclusion(excluded=True))
    for refresh in (lambda: publish(workspace), lambda: manga109story.build(books)):
        refresh()
        train = load_dataset("manga109story", split="train")
        assert excluded.id not in train["id"]
        assert (train[0]["panels"][0]["id"], train[0]["panels"][0]["caption"]) == (ids(page)[-1], "Mine.")
    manga109story.shards("shards")
    samples = {}
    for path in here.glob("shards/*.tar"):
        with tarfile.open(path) as tar:
            samples |= {member.name: tar.extractfile(member).read() for member in tar}
    assert f"{excluded.id}.json" not in samples
    assert json.loads(samples[f"{page.id}.json"])["panels"][0]["caption"] == "Mine."


def test_corrections_wait_while_the_source_is_another(release):
    manga109story.build(release)
    workspace = Workspace.open()
    built = first(workspace)
    corrections.add(workspace, built, layout(built.panels[::-1]))
    corrections.add(workspace, built, Edit(captions="annotations", panel=None, text="Mine."))
    path = release / "images" / built.book / built.file
    original = path.read_bytes()
    Image.new("RGB", (1654, 1170), "white").save(path)
    manga109story.build(release)
    assert ids(first(workspace)) == ids(built)
    assert first(workspace, "annotations").story != "Mine."
    corrections.add(workspace, first(workspace), Undo())
    assert corrections.history(first(workspace), corrections.stored(workspace, workspace.books()[0])).stale
    path.write_bytes(original)
    manga109story.build(release)
    assert ids(first(workspace)) == ids(built)[::-1]
    assert first(workspace, "annotations").story == "Mine."


def test_new_annotations_of_the_same_picture_keep_exclusions_and_boxes_drawn_over_detected_ones(workspace):
    built = first(workspace)
    changes = [layout(built.panels[:1]), Exclusion(excluded=True), Edit(captions="annotations", panel=None, text="x")]
    for change in changes:
        corrections.add(workspace, built, change)
    stored = corrections.stored(workspace, workspace.books()[0])
    for origin, expected in (("detected", changes[:2]), ("annotated", changes[1:2])):
        update = {"fingerprint": "new", "origins": built.origins.model_copy(update={"panels": origin})}
        past = corrections.history(built.model_copy(update=update), stored)
        assert [each.change for each in past.corrections] == expected


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (Layout(panels=[], ordered=False), "at least one panel"),
        (Layout(panels=[Place(id="a", box=(0, 0, 9, 9))] * 2, ordered=False), "same id"),
        (Layout(panels=[Place(id="a", box=(9, 0, 9, 9))], ordered=False), "empty or leaves"),
        (Layout(panels=[Place(id="a", box=(0, 0, 9000, 9))], ordered=False), "empty or leaves"),
        (Edit(captions="annotations", panel="nope", text="x"), "no panel"),
        (Edit(captions="nope", panel=None, text="x"), "no caption set"),
    ],
)
def test_an_impossible_change_is_refused_and_not_stored(workspace, change, message):
    with pytest.raises(UsageError, match=message):
        corrections.add(workspace, first(workspace), change)
    assert corrections.stored(workspace, workspace.books()[0]) == {}

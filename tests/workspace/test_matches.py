import pytest

from manga109story import shards
from manga109story.publishing.shards import DOUBTFUL
from manga109story.workspace import corrections, matches, rows
from manga109story.workspace.corrections import Approval, Edit, Layout, Place, Undo
from tests import made_up
from tests.handmade import built

PAGES = [made_up.page(name, panels=3) for name in ("A-1", "A-2", "T-1")]


def score(space, name):
    """Doubt the first two captions of each book's first page."""
    for book in space.books():
        row = rows.rows(space, book, name)[0]
        found = {matches.key(p): matches.Match(match=n / 10, doubted=n < 2) for n, p in enumerate(row.panels)}
        matches.add(
            space, name, book, matches.Checked(page=row.id, fingerprint=row.fingerprint, model="m", panels=found)
        )


def state(name="mine"):
    row = built(name)[0]
    return [panel.match for panel in row.panels], row.doubts


def correct(space, *changes):
    for change in changes:
        corrections.add(space, built()[0], change)


def edit(panel):
    return Edit(captions="mine", panel=panel, text="Typed.")


@pytest.fixture
def space(here):
    space = made_up.built("manga109story-data", PAGES, test_books=["T"])
    for page in PAGES:
        made_up.caption(space, "mine", page)
    score(space, "mine")
    return space


def test_an_edit_voids_its_own_score_and_the_doubt_stays_until_all_doubted_captions_changed(space):
    assert state() == ([0, 0.1, 0.2], ["captions"])
    correct(space, edit("p0"))
    assert state() == ([None, 0.1, 0.2], ["captions"])
    correct(space, edit("p1"))
    assert state() == ([None, None, 0.2], [])
    correct(space, Undo(), Undo())
    assert state() == ([0, 0.1, 0.2], ["captions"])


def test_a_new_caption_voids_the_score(space):
    made_up.caption(space, "mine", PAGES[0], "One.", "Two.", "Three.")
    assert state() == ([None] * 3, [])


def test_a_moved_box_voids_its_score_and_a_new_order_none(space):
    places = [Place(id=panel.id, box=panel.box) for panel in PAGES[0].panels]
    correct(space, Layout(panels=[Place(id="p2", box=(0, 16, 60, 70)), places[1], places[0]], ordered=True))
    assert state() == ([None, 0.1, 0], ["captions"])


def test_an_approval_clears_the_doubt_and_outlasts_another_check_and_the_same_captions_stored_again(space):
    correct(space, edit("p2"), Approval(), edit(None))
    made_up.caption(space, "mine", PAGES[0])
    score(space, "mine")
    assert state() == ([0, 0.1, 0.2], [])


@pytest.mark.parametrize("later", ["set", "caption", "edit"])
def test_an_approval_does_not_cover_what_was_written_after_it(space, later):
    correct(space, Approval())
    name = "newer" if later == "set" else "mine"
    if later == "edit":
        correct(space, edit("p0"))
    else:
        for page in PAGES:
            made_up.caption(space, name, page, "Unseen.")
    score(space, name)
    assert state(name)[1] == ["captions"]


def test_shards_leave_doubtful_pages_out_of_training_alone(space):
    def counts(**options):
        manifest = shards("out", "mine", **options).manifest
        return manifest.pages("train"), manifest.pages("test"), manifest.left_out

    assert counts() == (1, 1, {DOUBTFUL: 1})
    assert counts(keep_doubtful=True) == (2, 1, {})
    correct(space, Approval())
    assert counts() == (2, 1, {})

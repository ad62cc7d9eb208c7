import pytest

from manga109story import build
from manga109story.errors import Manga109StoryError
from manga109story.sources.dialog import read_dialog
from manga109story.sources.tree import on_disk
from tests.handmade import built, mark, plain_spread, write_book, write_dialog, write_xml

LINKS = [[("t1", "b1"), ("t2", "b2"), ("t2", "b1")]]
RIGHT_SPEAKERS = {"one": ["Aki"], "both": ["Ben", "Aki"], "narration": []}


def spread(ids=("t1", "t2", "t3"), nudge=0):
    places = {"one": 340, "both": 280, "narration": 220}
    texts = [
        mark("text", id, (x + nudge, 20, x + 40, 90), words) for id, (words, x) in zip(ids, places.items(), strict=True)
    ]
    bodies = [
        mark("body", "b1", (320, 120, 380, 260), character="c1"),
        mark("body", "b2", (220, 120, 280, 260), character="c2"),
    ]
    return [*plain_spread(0), *texts, *bodies]


def speakers():
    return {text.text: text.speakers for page in built() for text in page.texts}


def test_speakers_are_the_characters_of_the_linked_bodies(here):
    write_dialog(here / "dialog", "A", LINKS)
    build(write_book(here / "m", "A", [spread()]), dialog="dialog")
    assert speakers() == RIGHT_SPEAKERS
    assert built()[0].panels[0].caption == (
        'Aki and Ben are in the panel. Aki says "one". Ben and Aki say "both". The text reads "narration".'
    )


def test_without_dialog_speakers_are_not_annotated_and_the_build_says_where_to_get_it(here):
    report = build(write_book(here / "m", "A", [spread()]))
    assert set(speakers().values()) == {None}
    assert "github.com/manga109/public-annotations" in str(report)


def test_adding_dialog_keeps_the_fingerprint(here):
    build(write_book(here / "m", "A", [spread()]))
    before = [page.fingerprint for page in built()]
    write_dialog(here / "m" / "annotations_Manga109Dialog", "A", LINKS)
    build("m")
    assert speakers() == RIGHT_SPEAKERS
    assert [page.fingerprint for page in built()] == before


@pytest.mark.parametrize("ids", [("n1", "n2", "n3"), ("t2", "t3", "t1")], ids=["new ids", "the same ids, moved"])
def test_renumbered_texts_are_rejoined_through_the_older_annotations(here, ids):
    root = write_book(here / "m", "A", [[*spread(ids, nudge=3), mark("text", "n4", (20, 20, 60, 90), "added")]])
    write_xml(root / "annotations.v2023.12.07" / "A.xml", [spread()])
    write_xml(root / "annotations.v2026.05.21" / "A.xml", [spread(ids)])
    write_dialog(root / "annotations_Manga109Dialog", "A", LINKS)
    assert not build(root).failures
    assert speakers() == RIGHT_SPEAKERS | {"added": None}


def test_a_damaged_older_page_gives_no_speakers_rather_than_wrong_ones(here):
    root = write_book(here / "m", "A", [spread(("t2", "t3", "t1"))])
    write_xml(root / "annotations.v2023.12.07" / "A.xml", [[*spread(), "<frame/>"]])
    write_dialog(root / "annotations_Manga109Dialog", "A", LINKS)
    assert build(root).failures
    assert set(speakers().values()) == {None}


def test_a_2026_release_without_its_older_annotations_is_never_joined_by_id(here):
    write_dialog(here / "dialog", "A", LINKS)
    root = write_book(here / "Manga109_released_2026_05_21", "A", [spread(("t2", "t3", "t1"))])
    assert "other text ids" in build(root, dialog="dialog").failures[0]
    assert set(speakers().values()) == {None}
    write_xml(root / "annotations.v2023.12.07" / "A.xml", [spread()])
    assert not build(root, dialog="dialog").failures
    assert speakers() == RIGHT_SPEAKERS


def test_ids_that_do_not_fit_are_refused_with_the_cause(here):
    write_dialog(here / "dialog", "A", LINKS)
    report = build(write_book(here / "m", "A", [spread(("t0", "t1", "t9"))]), dialog="dialog")
    assert "do not fit" in report.failures[0]
    assert set(speakers().values()) == {None}


def test_other_annotations_in_dialogs_place_do_not_make_every_text_speakerless(here):
    write_xml(here / "COO" / "A.xml", [['<onomatopoeia id="1">ドン</onomatopoeia>']], cast={})
    report = build(write_book(here / "m", "A", [spread()]), dialog="COO")
    assert "no <speaker_to_text>" in report.failures[0]
    assert set(speakers().values()) == {None}


def test_a_dialog_folder_without_dialog_is_an_error(here):
    (here / "empty").mkdir()
    with pytest.raises(Manga109StoryError, match="holds no <Title>"):
        build(write_book(here / "m", "A", [spread()]), dialog="empty")


def test_all_real_dialog_files_parse(shared):
    dialogs = [read_dialog(on_disk(path)) for path in (shared / "Manga109Dialog").glob("*.xml")]
    assert len(dialogs) == 109
    assert not any(dialog.faults for dialog in dialogs)
    assert sum(len(links) for dialog in dialogs for links in dialog.pages.values()) == 132_692


MERGED = mark("text", "t1", (260, 20, 380, 110), "どこへ行くの？\n待ってよ！")
FIRST, SECOND, CORNER = (325, 20, 380, 80), (260, 55, 315, 110), (262, 22, 300, 50)
BODIES = spread()[-2:]


def after_a_split(here, *texts):
    now = [mark("text", id, box, words) for id, box, words in texts]
    root = write_book(here / "m", "A", [[*plain_spread(0), *now, *BODIES]])
    write_xml(root / "annotations.v2023.12.07" / "A.xml", [[*plain_spread(0), MERGED, *BODIES]])
    write_dialog(here / "dialog", "A", [[("t1", "b1")]])
    report = build(root, dialog="dialog")
    assert not report.failures
    found = {text.id: text.speakers for page in built() for text in page.texts}
    return [found[id] for id, _, _ in texts], report.notes


@pytest.mark.parametrize(
    "texts",
    [
        [("n1", FIRST, "どこへ行くの？"), ("n2", SECOND, "待ってよ！")],
        [("n1", FIRST, "どこへ行くの?"), ("n2", SECOND, "待つてよ！")],
        [("t1", (290, 20, 380, 110), "どこへ行くの？"), ("n2", (258, 60, 286, 112), "待ってよ！")],
        [("n1", FIRST, "どこへ"), ("n2", (300, 40, 324, 100), "行くの？"), ("n3", (260, 55, 295, 110), "待ってよ！")],
        [("n1", FIRST, ""), ("n2", SECOND, "")],
    ],
    ids=["new ids", "corrected letters", "the larger half keeps its id", "three parts", "no words"],
)
def test_every_part_of_a_split_text_inherits_its_speaker(here, texts):
    assert after_a_split(here, *texts) == ([["Aki"]] * len(texts), [])


def test_a_new_text_in_the_room_that_a_tighter_box_left_gets_no_speaker(here):
    found, _ = after_a_split(here, ("n1", (296, 20, 380, 110), "どこへ行くの？待ってよ！"), ("n2", CORNER, "！"))
    assert found == [["Aki"], None]


@pytest.mark.parametrize(
    ("box", "words"), [(CORNER, "ドキッ"), (CORNER, "！"), (CORNER, "の"), ((225, 20, 262, 110), "待ってよ！")]
)
@pytest.mark.parametrize("split", [True, False])
def test_a_new_text_in_or_beside_an_old_box_gets_no_speaker_and_is_counted(here, split, box, words):
    halves = [("n1", FIRST, "どこへ行くの？"), ("n2", SECOND, "待ってよ！")]
    texts = halves if split else [("n1", (260, 20, 380, 110), "どこへ行くの？\n待ってよ！")]
    found, notes = after_a_split(here, *texts, ("t1", box, words))
    assert found == [*[["Aki"]] * len(texts), None]
    assert f"A.xml: 1 of {len(texts) + 1} texts have no speaker" in notes[0]

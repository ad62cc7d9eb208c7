import json
import unicodedata
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from manga109story.captioning.settings import settle
from manga109story.cli import main
from manga109story.errors import Manga109StoryError, UsageError
from manga109story.sharing import pack_format
from manga109story.sharing.matching import OWN_PAGE, Dialogue, Line
from manga109story.sharing.packs import SETTINGS, pack, unpack
from manga109story.sharing.references import refer, restore
from manga109story.workspace import caption_sets, changes, corrections, rows
from tests import made_up

LINES = ["海賊の宝は\nガラス玉だった！", "WHERE DID YOU\nHIDE THE LANTERN?", "え", "……!?", "Run!", "ＡＢＣ作戦"]
FIRST = made_up.page("A-1", LINES, ["セバスチャン"])
SECOND = made_up.page("A-2", ["明日は雪が\n降るらしいね", "Nobody remembers the old bridge.", "セバスチャンだ", "ん?"])
OTHER_BOOK = made_up.page("B-1", ["扉の鍵を落としてしまった"])
PAGES = [FIRST, SECOND, OTHER_BOOK]


@pytest.fixture
def mine(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return made_up.built("manga109story-data", PAGES)


@pytest.fixture
def theirs(mine):
    return made_up.built("theirs", PAGES)


@pytest.fixture
def full_pack(mine):
    for page in PAGES:
        made_up.caption(mine, "m", page, f"セバスチャン reads 「{page.texts[0].text}」.", flags=[], input_tokens=7)
    pack("m", "m.pack")
    return Path("m.pack")


def every_row(space, name="m"):
    return [row for book in space.books() for row in rows.rows(space, book, name)]


def plain(text):
    return unicodedata.normalize("NFKC", text).casefold()


@pytest.mark.parametrize(
    ("caption", "secrets"),
    [
        ('He cries "海賊の宝は\nガラス玉だった！".', ["海賊", "宝", "ガラス", "だった"]),
        ("彼は海賊の宝はガラス玉だったと叫ぶ。", ["海賊", "ガラス"]),
        ("He cries 『海賊の宝は ｶﾞﾗｽ玉だった!』", ["海賊", "ガ", "ラス"]),
        (unicodedata.normalize("NFD", "They talk of ガラス玉."), ["ガ", "ラス"]),
        ("The word 宝 is stressed, and so is “lantern”.", ["宝", "lantern"]),
        ("She asks: Where did you hide the lantern?", ["did", "hide", "lantern"]),
        ("'Where Did You ... the ｌａｎｔｅｒｎ'", ["did", "lantern"]),
        ("A gasp, え, then ……!? and a shout to run.", ["え", "......", "run"]),
        ("It is the abc作戦.", ["abc作", "作戦"]),
        ("Next he says 明日は雪が降るらしいね, and nobody remembers the old bridge.", ["明日", "降る", "bridge"]),
        ("Next come 「雪が降る」 and ん?", ["雪が", "ん"]),
        ('["A-1","0000000000000000",0,3,""] {{t0}} \\n \u2028 \x00 Run!', ["run"]),
    ],
)
def test_no_quotation_survives_and_the_round_trip_is_exact(mine, theirs, caption, secrets):
    made_up.caption(mine, "m", FIRST, caption, story=caption)
    pack("m", "m.pack")
    content = Path("m.pack").read_text(encoding="utf-8")
    assert [secret for secret in secrets if plain(secret) in plain(content)] == []
    assert FIRST.fingerprint not in content
    assert not unpack("m.pack", workspace="theirs").failures
    assert every_row(theirs) == every_row(mine)


WORDS = st.text("あかがガｶﾞ゙ー宝aAｂßİé1１ﬁ…!\n 「」\"'", max_size=12)
CHANGES = [str, str.upper, str.title, lambda text: unicodedata.normalize("NFKD", text), lambda text: text[1:-1]]


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.lists(st.tuples(WORDS, WORDS, st.sampled_from(CHANGES)), max_size=4))
def test_any_text_comes_back_exactly(pieces):
    lines = [Line("A-1", "salt", words) for words, _, _ in pieces]
    text = "".join(filler + change(words) for words, filler, change in pieces)
    parts = refer(text, Dialogue(lines, OWN_PAGE).matches(text), "salt", also=lines)
    assert restore(parts, lambda page: lines[::-1], "salt") == text


def test_a_built_book_that_is_quoted_in_full_leaves_no_line_in_the_pack(workspace):
    pages = [page for book in workspace.books() for page in workspace.records(book)]
    for page in pages:
        made_up.caption(workspace, "m", page, story=" / ".join(text.text for text in page.texts))
    pack("m", "m.pack")
    stories = [json.loads(line)["story"] for line in Path("m.pack").read_bytes().splitlines()[1:]]
    assert any(stories)
    assert not any(letter.isalnum() for story in stories for part in story if isinstance(part, str) for letter in part)
    unpack("m.pack", name="again")
    assert every_row(workspace, "again") == every_row(workspace)


def test_renumbered_and_reordered_texts_restore_the_same_lines(mine, full_pack):
    texts = [text.model_copy(update={"id": f"t{n}"}) for n, text in enumerate(reversed(FIRST.texts))]
    panels = [FIRST.panels[1].model_copy(update={"texts": texts}), FIRST.panels[0].model_copy(update={"texts": []})]
    theirs = made_up.built("theirs", [FIRST.model_copy(update={"panels": panels}), SECOND, OTHER_BOOK])
    unpack(full_pack, workspace="theirs")
    row = every_row(theirs)[0]
    assert row.panels[1].caption == f"セバスチャン reads 「{LINES[0]}」."
    assert row.needs_review


def test_pages_of_another_release_are_reported_and_the_rest_restored(mine, full_pack, capsys):
    theirs = made_up.built("theirs", [FIRST, made_up.page("A-2", ["明日は雨が\n降るらしいね"])])
    assert main(["unpack", "m.pack", "--workspace", "theirs"]) == 3
    report = capsys.readouterr().out
    assert "annotations differ (1): A-2" in report
    assert "not in this build (1): B-1" in report
    assert every_row(theirs) == every_row(mine)[:1]


@pytest.mark.parametrize(("line", "restored"), [("明日は雪が\n降るらしいね", 1), ("明日は雨が\n降るらしいね", 0)])
def test_a_quotation_from_a_changed_neighbour_needs_that_very_line(mine, line, restored):
    made_up.caption(mine, "m", FIRST, "Next: 明日は雪が降るらしいね")
    pack("m", "m.pack")
    theirs = made_up.built("theirs", [FIRST, made_up.page("A-2", ["ああ", line])])
    assert unpack("m.pack", workspace="theirs").restored == restored
    assert ("m" in caption_sets.names(theirs)) == bool(restored)


def test_dialogue_in_the_settings_becomes_references_too(mine, theirs):
    given = {"template": "For example: 扉の鍵を落としてしまった", "sampling": {"stop": ["a", None], "top_p": 0.5}}
    made_up.caption(mine, "m", FIRST, settings=given)
    pack("m", "m.pack")
    assert "扉" not in Path("m.pack").read_text(encoding="utf-8")
    unpack("m.pack", workspace="theirs")
    assert caption_sets.model_sets(theirs)[0].settings == given
    made_up.built("fewer", [FIRST])
    result = unpack("m.pack", workspace="fewer")
    assert (result.restored, list(result.failures)) == (1, [SETTINGS])


def test_a_pack_holds_the_text_as_it_was_reviewed(mine, theirs, full_pack):
    corrections.add(mine, FIRST, corrections.Edit(captions="m", panel="p1", text="She finds the ガラス玉."))
    corrections.add(mine, SECOND, corrections.Exclusion(excluded=True))
    pack("m", full_pack)
    assert "ガラス" not in full_pack.read_text(encoding="utf-8")
    unpack(full_pack, workspace="theirs")
    assert [row.panels for row in every_row(theirs)] == [row.panels for row in every_row(mine)]


def test_typed_dialogue_stays_out_of_a_pack_and_corrected_flags_travel(mine, theirs):
    for words in ("海賊の船は\nガラス玉だった！", "THE ANNOTATORS MISSED THIS LINE", "セバスチャン"):
        corrections.add(mine, FIRST, changes.Texts(texts={"t0": changes.Line(box=(0, 0, 5, 9), text=words)}))
    corrections.add(mine, FIRST, changes.Flags(flags=["violence"]))
    made_up.caption(
        mine, "m", FIRST, "セバスチャン says 「海賊の船はガラス玉だった」.", "He adds: the annotators missed this line."
    )
    made_up.caption(mine, "m", SECOND, 'She recalls "the annotators missed this line".')
    assert pack("m", "m.pack").shortened == 2
    assert not any(words in Path("m.pack").read_text("utf-8") for words in ("船", "海賊", "ガラス", "missed"))
    assert not unpack("m.pack", workspace="theirs").failures
    first, second = every_row(theirs)
    assert [panel.caption for panel in first.panels] == [
        "セバスチャン says 「海賊の…はガラス玉だった」.",
        "He adds: ….",
    ]
    assert (first.flags, second.panels[0].caption) == (["violence"], 'She recalls "…".')


def test_a_rerun_adds_only_what_was_missing(mine, full_pack):
    theirs = made_up.built("theirs", [FIRST])
    unpack(full_pack, workspace="theirs")
    made_up.built("theirs", PAGES)
    for _ in range(2):
        assert unpack(full_pack, workspace="theirs").published.default == "m"
    assert every_row(theirs) == every_row(mine)
    assert [len(each) for each in caption_sets.stored(theirs, "m", theirs.books()[0]).values()] == [1, 1]


@pytest.mark.parametrize("page", [FIRST, made_up.page("A-3")])
def test_a_different_set_of_the_same_name_is_left_alone(mine, full_pack, page):
    theirs = made_up.built("theirs", [*PAGES, made_up.page("A-3")])
    made_up.caption(theirs, "m", page, "Their own.")
    before = every_row(theirs)
    with pytest.raises(UsageError, match="--name"):
        unpack(full_pack, workspace="theirs")
    unpack(full_pack, name="shared", workspace="theirs")
    assert (every_row(theirs), every_row(theirs, "shared")) == (before, every_row(mine))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda content: content.replace(b'"format":2', b'"format":3,"new":0'), "pack format 3"),
        (lambda content: content.replace(b'"name":"m"', b'"name":"../m"'), "--name"),
        (lambda content: content.replace(b'"name":"m"', b'"name":"annotations"'), "--name"),
        (lambda content: content.replace(b'"page":"B-1"', b'"page":"\\u001b[2J"'), "line 4"),
        (lambda content: content.replace(b'"page":"B-1"', b'"page":"A-1"'), "repeats"),
        (lambda content: content[:-20], "line 4"),
        (lambda content: b"".join(content.splitlines(keepends=True)[:-1]), "its header says 3"),
        (lambda content: content + b" " * (pack_format.MAX_LINE_BYTES + 1), "over 1 MB"),
        (lambda content: b"", "line 1"),
        (lambda content: b"[" * 100_000, "line 1"),
        (lambda content: b"\xff\xd8", "not UTF-8"),
    ],
)
def test_a_bad_pack_is_refused_before_anything_is_written(theirs, full_pack, damage, message):
    full_pack.write_bytes(damage(full_pack.read_bytes()))
    with pytest.raises(Manga109StoryError, match=message):
        unpack(full_pack, workspace="theirs")
    assert caption_sets.names(theirs) == ["annotations"]


def test_a_pack_saved_on_windows_reads_the_same(mine, theirs, full_pack):
    full_pack.write_bytes(b"\xef\xbb\xbf" + full_pack.read_bytes().replace(b"\n", b"\r\n") + b"\r\n")
    unpack(full_pack, workspace="theirs")
    assert every_row(theirs) == every_row(mine)


def test_pack_replaces_only_an_earlier_pack_of_the_same_set(mine, full_pack):
    before = full_pack.read_bytes()
    assert main(["pack", "m", "m.pack"]) == 0
    made_up.caption(mine, "other", FIRST)
    Path("notes").write_text("mine")
    for file in "m.pack", "notes":
        with pytest.raises(Manga109StoryError, match="is in the way"):
            pack("other", file)
    assert (full_pack.read_bytes(), Path("notes").read_text()) == (before, "mine")


def test_the_built_in_prompt_is_not_taken_for_a_quotation(mine):
    defaults = settle({}, {}).model_dump()
    made_up.built(mine.root, [FIRST, made_up.page("B-1", [defaults["language"], defaults["template"][:40]])])
    made_up.caption(mine, "m", FIRST, settings=defaults)
    pack("m", "m.pack")
    theirs = made_up.built("theirs", [FIRST])
    assert not unpack("m.pack", workspace="theirs").failures
    assert caption_sets.model_sets(theirs)[0].settings == defaults


def test_pack_fills_an_empty_file(full_pack):
    Path("made by mktemp").touch()
    pack("m", "made by mktemp")
    assert Path("made by mktemp").read_bytes() == full_pack.read_bytes()


def test_an_unpack_that_was_cut_off_within_a_book_is_finished_by_the_next(mine, theirs, full_pack):
    unpack(full_pack, workspace="theirs")
    cut = caption_sets.journal_path(theirs, "m", "A")
    cut.write_bytes(cut.read_bytes()[:-30])
    unpack(full_pack, workspace="theirs")
    assert every_row(theirs) == every_row(mine)
    assert [len(each) for each in caption_sets.stored(theirs, "m", theirs.books()[0]).values()] == [1, 1]


@pytest.mark.parametrize(("lines", "origin"), [([], None), ([], "annotated"), (["Run!"], "detected")])
@pytest.mark.parametrize(
    ("caption", "packed"),
    [
        ('She asks "Where is the lantern?" and waits.', 'She asks "…" and waits.'),
        ("He says 「海賊の宝だ」, then ガラス玉.", "He says 「…」, then …."),
        ("少年が『海賊の宝だ』と叫ぶ。", "少年が『…』と叫ぶ。"),
        ("The boy's dog doesn't move.", "The boy's dog doesn't move."),
    ],
)
def test_a_page_whose_dialogue_is_not_known_loses_its_quotations(here, lines, origin, caption, packed):
    page = made_up.page("A-1", lines)
    page = page.model_copy(update={"origins": page.origins.model_copy(update={"texts": origin})})
    space = made_up.built("manga109story-data", [page])
    made_up.caption(space, "m", page, caption, story='She shouts "Run!"' if lines else "A story.")
    assert ("On 1 page(s), quotations" in str(pack("m", "m.pack"))) == (caption != packed)
    unpack("m.pack", name="again")
    (row,), (original,) = every_row(space, "again"), every_row(space)
    assert (row.panels[0].caption, row.story) == (packed, original.story)


def test_a_pack_fits_the_same_pictures_under_other_names(mine):
    made_up.caption(mine, "m", FIRST, "海賊の宝, and next: 明日は雪が降るらしいね")
    pack("m", "m.pack")
    renamed = [page.model_copy(update={"id": f"C-{n}", "book": "C"}) for n, page in enumerate((FIRST, SECOND))]
    theirs = made_up.built("theirs", renamed)
    assert not unpack("m.pack", workspace="theirs").failures
    assert [(row.id, row.panels) for row in every_row(theirs)] == [("C-0", every_row(mine)[0].panels)]


@pytest.mark.parametrize(
    ("ids", "origin", "fits"),
    [
        ("xy", "detected", True),
        ("xyz", "detected", False),
        (["p1", "y"], "detected", False),
        ("xy", "annotated", False),
    ],
)
def test_newly_detected_panels_are_fitted_by_their_order_when_the_count_agrees(mine, ids, origin, fits):
    made_up.caption(mine, "m", FIRST, "One.", "Two.")
    pack("m", "m.pack")
    panels = [FIRST.panels[0].model_copy(update={"id": each}) for each in ids]
    origins = FIRST.origins.model_copy(update={"panels": origin})
    theirs = made_up.built("theirs", [FIRST.model_copy(update={"panels": panels, "origins": origins})])
    assert unpack("m.pack", workspace="theirs").failures == ({} if fits else {"A-1": "the panels differ"})
    if fits:
        (row,) = every_row(theirs)
        assert ([panel.caption for panel in row.panels], row.needs_review) == (["One.", "Two."], True)

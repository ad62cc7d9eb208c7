"""The command around a small random model. test_real_pages.py has what the real one finds."""

import shutil
from collections import Counter

import pytest
from datasets import load_dataset
from PIL import Image

from manga109story import build, check, clean, compare, remove, restore
from manga109story.checking import judge
from manga109story.cli import main
from manga109story.errors import Manga109StoryError
from manga109story.workspace import corrections
from manga109story.workspace.folder import Workspace
from tests import made_up
from tests.casts import edit, write_release
from tests.handmade import built

network = pytest.importorskip("manga109story.checking.network")


def write(space, name, text="A young woman is standing beside window number {}."):
    for page in built():
        made_up.caption(space, name, page, *(text.format(n) for n in range(len(page.panels))))


def scores(name):
    return [[panel.match for panel in row.panels] for row in built(name)]


@pytest.fixture
def space(workspace):
    write(workspace, "mine")
    return workspace


@pytest.fixture
def embedded(monkeypatch):
    """Counts the pictures and texts that reach the model."""
    counts = Counter()
    for kind in ("pictures", "texts"):

        def counted(self, inputs, kind=kind, real=getattr(network.Network, kind)):  # noqa: B008
            counts[kind] += len(inputs)
            return real(self, inputs)

        monkeypatch.setattr(network.Network, kind, counted)
    return counts


def test_scores_and_doubts_reach_load_dataset(space, small_siglip):
    report = check("mine", small_siglip)
    rows = [row for split in load_dataset("manga109story", "mine").values() for row in split]
    found = [panel["match"] for row in rows for panel in row["panels"]]
    assert sum(found) / len(found) == pytest.approx(report.match)
    assert sorted(row["id"] for row in rows if "captions" in row["doubts"]) == sorted(report.doubtful) != []


def test_a_second_set_costs_only_its_text_and_a_rerun_nothing_even_after_clean(space, small_siglip, embedded):
    panels = check("mine", small_siglip).scored
    assert embedded["pictures"] == panels
    embedded.clear()
    write(space, "second", "An old man is sleeping under tree number {}.")
    check("second", small_siglip)
    journals = {path: path.read_bytes() for path in space.root.glob("captions/*/matches/*")}
    clean()
    assert check("mine").model == small_siglip
    assert compare("mine", "second", "annotations").scores["second"].match.pages == len(built())
    assert embedded == {"texts": panels}
    assert all(path.read_bytes() == content for path, content in journals.items())


def test_an_interrupted_run_publishes_its_scores_and_goes_on(space, small_siglip, embedded, monkeypatch):
    with monkeypatch.context() as patch:
        fits = iter([judge.fit] * 3)
        patch.setattr(judge, "PAGES_AT_ONCE", 2)
        patch.setattr(judge, "fit", lambda *arguments: next(fits, interrupt)(*arguments))
        assert main(["check", "mine", "--model", small_siglip]) == 130
    rows = [row for split in load_dataset("manga109story", "mine").values() for row in split]
    assert sum(row["panels"][0]["match"] is not None for row in rows) == 2
    report = check("mine")
    assert (report.unscored, embedded["pictures"]) == (0, report.scored)


def interrupt(*_):
    raise KeyboardInterrupt


def test_an_embedding_that_a_crash_cut_off_is_made_again(space, small_siglip):
    check("mine", small_siglip)
    before = scores("mine")
    for size, path in enumerate(sorted(space.root.glob("embeddings/**/*.npy"))):
        path.write_bytes(path.read_bytes()[: size * 8])
    check("mine")
    assert scores("mine") == [pytest.approx(each, abs=0.02) for each in before]


@pytest.mark.parametrize(
    "text", ["少女が{}番目の窓のそばに立っている。", "Une jeune femme se tient près de la fenêtre {}.", "{}"]
)
def test_captions_in_other_languages_get_no_match_and_no_doubt(space, small_siglip, embedded, text):
    write(space, "other", text)
    report = check("other", small_siglip)
    assert (report.scored, report.doubtful, embedded["pictures"]) == (0, [], 0)
    assert {match for page in scores("other") for match in page} == {None}


def test_derived_captions_need_no_model_but_an_edit_of_one_is_judged(space, small_siglip):
    assert check("annotations", "no/such-model").scored == 0
    page = built()[0]
    edit = corrections.Edit(captions="annotations", panel=page.panels[0].id, text="A woman is standing outside.")
    corrections.add(space, page, edit)
    assert check("annotations", small_siglip).scored == 1


def test_scores_follow_a_renamed_book_and_a_restored_set(books, here, small_siglip, embedded):
    shutil.copytree(next((books / "images").iterdir()), here / "shelf" / "Old")
    build("shelf")
    write(Workspace.open(), "mine")
    check("mine", small_siglip)
    before = scores("mine")
    (here / "shelf" / "Old").rename(here / "shelf" / "New")
    build("shelf")
    remove("mine")
    restore("mine")
    assert {row.book for row in built("mine")} == {"New"}
    assert scores("mine") == before
    assert None not in before[0]


def test_a_model_that_cannot_be_loaded_is_named_and_not_remembered(space, small_siglip, here):
    check("mine", small_siglip)
    (here / "empty").mkdir()
    with pytest.raises(Manga109StoryError, match=r"cannot load .*empty"):
        check("mine", "empty")
    assert check("mine").model == small_siglip


@pytest.mark.parametrize(
    "text",
    ["A boy. A cat. He is {}.", "{} girl, black hair, smile, upper body", "A woman <unk> is standing. " * 900],
    ids=["short words", "tags", "very long"],
)
def test_english_of_any_style_is_judged(space, small_siglip, text):
    write(space, "other", text)
    assert check("other", small_siglip).unscored == 0


@pytest.mark.parametrize("size", [(1, 1), (3000, 1), (40, 900)])
def test_the_fastest_precisions_agree_with_fp32_on_a_panel_of_any_shape(small_siglip, size):
    picture = Image.linear_gradient("L").resize(size).convert("RGB")
    exact = network.Network(small_siglip, "fp32").pictures([picture])[0]
    fastest = network.fastest_precision()
    for precision in {fastest, "int8" if fastest == "bf16" else fastest}:
        assert network.Network(small_siglip, precision).pictures([picture])[0] @ exact > 0.99


def test_a_score_outlasts_an_edit_of_the_cast(here, small_siglip):
    build(write_release(here / "release"))
    space = Workspace.open()
    for page in built():
        made_up.caption(space, "mine", page, *["Meru is at the window."] * len(page.panels), names={"メル": "Meru"})
    check("mine", small_siglip)
    before = scores("mine"), [row.doubts for row in built("mine")]
    edit(space, '"Meru"', "Mel")
    assert built("mine")[0].panels[0].caption == "Mel is at the window." and before[0][0][0] is not None
    assert (scores("mine"), [row.doubts for row in built("mine")]) == before

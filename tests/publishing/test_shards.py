import hashlib
import itertools
import shutil
import subprocess
import threading
from pathlib import Path

import pytest
import webdataset

import manga109story
from manga109story.errors import Manga109StoryError, UsageError
from manga109story.publishing.shards import UNCAPTIONED, shards
from manga109story.schema import Page
from manga109story.shard_format import OtherShards, read_manifest
from manga109story.workspace import corrections
from tests import made_up

PAGES = [made_up.page(f"{book}-{n}", ["こんにちは"]) for book in "ABT" for n in range(12)]


@pytest.fixture
def space(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return made_up.built("manga109story-data", PAGES, test_books=["T"])


def samples(folder, split):
    tars = [str(Path(folder, shard.file)) for shard in read_manifest(folder).splits[split]]
    return list(webdataset.WebDataset(tars, shardshuffle=False))


def keys(folder, split):
    return {sample["__key__"] for sample in samples(folder, split)}


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def assert_true(folder, manifest):
    for shard in itertools.chain(*manifest.splits.values()):
        assert hashlib.sha256(Path(folder, shard.file).read_bytes()).hexdigest() == shard.digest


def test_a_sample_is_the_stored_image_and_the_row(space, tmp_path):
    shards("out")
    stored = {page.id: page for book in space.books() for page in space.records(book)}
    found = samples("out", "train") + samples("out", "test")
    assert sorted(sample["__key__"] for sample in found) == sorted(stored)
    for sample in found:
        row = Page.model_validate_json(sample["json"])
        assert sample["jpg"] == (space.root / stored[row.id].image).read_bytes()
        assert row.panels[0].caption
        assert row.texts[0].text == "こんにちは"
    assert not any(tmp_path.name.encode() in content for content in contents("out").values())


def test_a_sample_carries_the_bubble_mask(workspace):
    shards("out")
    stored = {page.id: page for book in workspace.books() for page in workspace.records(book)}
    found = samples("out", "train")
    assert found
    for sample in found:
        assert Page.model_validate_json(sample["json"]).bubble_mask == f"{sample['__key__']}.mask.png"
        assert sample["mask.png"] == (workspace.root / stored[sample["__key__"]].bubble_mask).read_bytes()


def test_another_workspace_with_the_same_pages_gives_the_same_bytes(space):
    made_up.built("other", PAGES, test_books=["T"])
    shards("one")
    shards("two", workspace="other")
    assert contents("one") == contents("two")


def test_the_digest_follows_the_captions(space):
    made_up.caption(space, "m", PAGES[0], "Before.")
    before = shards("out", "m").manifest.digest
    made_up.caption(space, "m", PAGES[0], "After.")
    assert shards("out", "m").manifest.digest != before


def test_a_small_dataset_gives_several_even_shards_of_mixed_books(space):
    assert [shard.pages for shard in shards("out").manifest.splits["train"]] == [3] * 8
    by_shard = itertools.groupby(samples("out", "train"), key=lambda sample: sample["__url__"])
    assert sum(len({sample["__key__"][0] for sample in group}) == 2 for _, group in by_shard) >= 4


def test_pages_that_the_model_cannot_take_are_counted(space):
    odd = [made_up.page("A-nine", panels=9), made_up.page("T-wide", width=90), made_up.page("A-bare", panels=0)]
    made_up.built(space.root, [*PAGES, *odd, made_up.page("A-eight", panels=8)], test_books=["T"])
    corrections.add(space, PAGES[0], corrections.Exclusion(excluded=True))
    manifest = shards("out").manifest
    assert manifest.left_out == {"excluded in review": 1, "landscape": 1, "more than 8 panels": 1, "without a panel": 1}
    assert "A-eight" in keys("out", "train")
    assert "T-wide" not in manifest.test_pages


def test_flagged_pages_leave_training_only(space):
    for page, flags in (PAGES[0], ["sexual"]), (PAGES[1], []), (PAGES[-1], ["violence"]):
        made_up.caption(space, "m", page, flags=flags)
    assert shards("out", "m").manifest.left_out["flagged"] == 1
    assert (keys("out", "train"), keys("out", "test")) == ({"A-1"}, {"T-11"})
    shards("out", "m", keep_flagged=True)
    assert keys("out", "train") == {"A-0", "A-1"}


def test_test_pages_are_fixed_by_the_build_and_uncaptioned_ones_are_named(space):
    for page in PAGES[:-2]:
        made_up.caption(space, "m", page)
    made_up.caption(space, "m", PAGES[-2], "")
    result = shards("out", "m")
    assert result.manifest.test_pages == shards("plain", "annotations").manifest.test_pages
    assert result.manifest.left_out == {UNCAPTIONED: 2}
    assert result.manifest.captioners == ["m-model"]
    assert "T-10, T-11" in str(result)


def test_annotations_are_never_a_silent_fallback(space):
    manga109story.use("annotations", workspace=made_up.built("chosen", PAGES).root)
    for each in space, made_up.built("chosen", PAGES):
        made_up.caption(each, "m", PAGES[0])
    with pytest.raises(UsageError, match="m has 1"):
        shards("out")
    assert shards("out", "annotations").manifest.captions == "annotations"
    assert shards("out", workspace="chosen").manifest.captions == "annotations"


def test_a_finished_set_is_the_default(space):
    for page in PAGES:
        made_up.caption(space, "m", page)
    assert shards("out").manifest.captions == "m"


def test_a_rerun_keeps_the_earlier_version_and_names_the_excluded_pages_in_it(space):
    first = shards("out").manifest
    before = contents("out")
    assert not shards("out").earlier
    assert contents("out") == before
    corrections.add(space, PAGES[0], corrections.Exclusion(excluded=True))
    second = shards("out")
    assert read_manifest("out") == second.manifest != first
    assert read_manifest("out", first.digest) == first
    assert_true("out", first)
    assert "A-0" not in keys("out", "train")
    assert second.excluded == ["A-0"]
    assert "1 earlier version(s)" in str(second)
    assert "excluded since (A-0)" in str(second)


def test_removing_earlier_versions_removes_nothing_else(space):
    first = shards("out", pages_per_shard=1).manifest
    Path("out/train-999999.tar").write_text("mine")
    shards("out")
    assert "freed" in str(shards("out", remove_earlier=True))
    shards("fresh")
    assert contents("out") == contents("fresh") | {"train-999999.tar": b"mine"}
    with pytest.raises(OtherShards, match=first.digest):
        read_manifest("out", first.digest)


def test_shards_of_format_1_stay_readable_after_a_rerun_until_they_are_removed(space):
    shutil.unpack_archive(Path(__file__).parents[1] / "stored" / "format-1.zip", "old")
    first = read_manifest("old/shards")
    shards("old/shards")
    assert read_manifest("old/shards", first.digest) == first
    assert_true("old/shards", first)
    shards("old/shards", remove_earlier=True)
    assert not Path("old/shards/train-000000.tar").exists()


def test_the_manifest_names_the_books_that_are_trained_on(space):
    for page in PAGES[12:]:
        made_up.caption(space, "m", page)
    assert shards("out", "m").manifest.train_books == ["B"]


def test_a_rerun_repairs_a_damaged_tar(space):
    manifest = shards("out").manifest
    Path("out", manifest.splits["train"][0].file).write_bytes(b"")
    shards("out")
    assert_true("out", manifest)


@pytest.mark.parametrize("name", ["manifest.json", ".gitignore"])
def test_a_foreign_file_in_the_way_is_refused(space, name):
    Path("out").mkdir()
    Path("out", name).write_text("mine")
    with pytest.raises(Manga109StoryError, match="new or empty folder"):
        shards("out")
    assert Path("out", name).read_text() == "mine"


def test_a_failed_run_keeps_the_old_shards(space):
    shards("out")
    before = contents("out")
    shutil.rmtree(space.root / "images")
    with pytest.raises(Manga109StoryError, match="is missing"):
        shards("out")
    assert contents("out") == before


def test_a_kill_at_any_rename_leaves_a_true_manifest_and_a_rerun_mends_it(space, monkeypatch):
    shards("out", pages_per_shard=2)
    made_up.built(space.root, PAGES[:2])
    moments, replace, still = [], Path.replace, threading.Lock()

    def replace_and_snapshot(source, target):
        with still:  # Several threads write tars, and none may rename while the folder is copied.
            replace(source, target)
            moments.append(shutil.copytree("out", f"killed{len(moments)}"))

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", replace_and_snapshot)
        shards("out")
    assert len(moments) > 3
    for folder in moments:
        assert_true(folder, read_manifest(folder))
        shards(folder)
        assert contents(folder) == contents("out")


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_git_ignores_the_shards_but_not_the_users_files(space):
    subprocess.run(["git", "init", "-q"], check=True)
    shards("out")
    Path("out/notes.txt").write_text("mine")
    assert subprocess.check_output(["git", "ls-files", "--others", "--exclude-standard", "out"]) == b"out/notes.txt\n"

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import datasets
import numpy as np
import pytest
from datasets import Features, load_dataset

import manga109story
from manga109story import build, export, link, use
from manga109story.captioning import batch_records
from manga109story.errors import Manga109StoryError, UsageError
from manga109story.publishing.features import arrow_schema, features
from manga109story.publishing.loader import publish
from testbed.schemas import outdated
from tests import made_up
from tests.handmade import built, mark, plain_spread, write_book, write_set

ROOT = Path(manga109story.__file__).parents[1]
ON_LINUX = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")


def column(name, *config, **options):
    return [row[name] for split in load_dataset("manga109story", *config, **options).values() for row in split]


@pytest.mark.parametrize("streaming", [False, True])
def test_rows_load_with_every_field_as_built(workspace, streaming):
    splits = load_dataset("manga109story", streaming=streaming)
    assert list(splits) == ["train", "test"]
    for row, page in zip((row for split in splits.values() for row in split), built(), strict=True):
        assert row.pop("image").size == row["bubble_mask"].size == (page.width, page.height)
        assert np.asarray(row.pop("bubble_mask")).any() == bool(page.bubbles)
        assert row == page.model_dump(mode="json", exclude={"image", "bubble_mask"})


def test_the_features_are_those_that_datasets_derives():
    assert Features.from_dict(features()).arrow_schema.remove_metadata() == arrow_schema().remove_metadata()


def test_the_generated_schemas_have_not_drifted():
    assert not list(outdated(ROOT)), "Run python -m scripts.write_schemas"


def test_a_rebuild_gives_fresh_rows_and_leaves_an_earlier_load_whole(here):
    build(write_book(here / "m", "A", [[*plain_spread(0), mark("text", "t", (300, 20, 340, 80), "old")]]))
    earlier = load_dataset("manga109story")
    build(write_book(here / "m", "A", [[*plain_spread(0), mark("text", "t", (300, 20, 340, 80), "new")]]))
    assert list(earlier) == ["train"]
    assert "new" in column("story")[0]
    assert "old" in earlier["train"][0]["story"]


def test_the_default_is_the_chosen_set_else_the_oldest_full_one_else_annotations(workspace):
    total = len(built())
    assert write_set("trial", 2).default == "annotations"
    assert set(column("captioner")) == {"annotations"}
    assert write_set("zeta").default == "zeta"
    assert write_set("1.5").default == "zeta"
    assert column("story") == ["zeta"] * total
    assert column("story", "1.5") == ["1.5"] * total
    use("trial")
    assert column("story") == ["trial"] * 2
    with pytest.raises(UsageError, match="annotations, trial, zeta"):
        use("nope")


def test_a_set_without_pages_is_no_config_and_breaks_no_other(workspace):
    write_set("empty", 0)
    assert len(column("id")) == len(built())
    with pytest.raises(Manga109StoryError, match="covers no page"):
        use("empty")


def test_every_linked_folder_follows_the_workspace_until_another_takes_it(books, here, monkeypatch):
    first, second = here / "exp [1] 漫画 😀", here / "second"
    for folder in (first, second):
        folder.mkdir()
    monkeypatch.chdir(first)
    build(books)
    monkeypatch.chdir(second)
    link(first / "manga109story-data")
    monkeypatch.chdir(first)
    write_set("mine")
    monkeypatch.chdir(second)
    assert set(column("story")) == set(column("story", streaming=True)) == {"mine"}
    build(write_book(here / "m", "A", [plain_spread(0)]))
    use("annotations", first / "manga109story-data")
    assert set(column("book")) == {"A"}


def test_a_moved_workspace_works_again_after_link(workspace, here):
    moved = workspace.root.rename(here / "moved")
    link(moved)
    assert column("image")[0].height == 1170


def test_in_the_repository_root_package_files_are_never_data(books, here):
    shutil.copytree(ROOT / "manga109story", here / "manga109story", ignore=shutil.ignore_patterns(".*", "__pycache__"))
    (here / "manga109story" / "train.json").write_text('{"a": 1}')
    with pytest.raises(FileNotFoundError, match="run-manga109story-build"):
        load_dataset("manga109story")
    build(books)
    assert column("id") == [page.id for page in built()]


def test_the_link_does_not_shadow_the_package(workspace):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    subprocess.run([sys.executable, "-c", "from manga109story import build"], check=True, env=environment)


@pytest.mark.parametrize("streaming", [False, True])
@pytest.mark.parametrize(("name", "linked"), [("漫画 (1)", "notebooks"), pytest.param("exp [1]", ".", marks=ON_LINUX)])
def test_a_copied_or_moved_project_loads_its_own_rows_and_pictures(books, here, monkeypatch, name, linked, streaming):
    first, copy, moved = here / name, here / "copy", here / "deep" / "moved"
    (first / "notebooks").mkdir(parents=True)
    monkeypatch.chdir(first)
    build(books)
    pages = len(column("id"))
    monkeypatch.chdir(first / linked)
    link()
    shutil.copytree(first, copy)
    monkeypatch.chdir(first)
    write_set("original")
    monkeypatch.chdir(copy)
    assert set(column("captioner", streaming=streaming)) == {"annotations"}
    write_set("copy")
    moved.parent.mkdir()
    first.rename(moved)
    for project, story in (copy, "copy"), (moved, "original"):
        for folder in project, project / linked:
            monkeypatch.chdir(folder)
            assert column("story", streaming=streaming) == [story] * pages
            assert {image.height for image in column("image", streaming=streaming)} == {1170}


def test_a_copy_of_a_project_with_absolute_links_gets_its_own_from_any_change(workspace, here, monkeypatch):
    shutil.copy(workspace.root / "tables" / "card.yaml", "manga109story/.huggingface.yaml")
    (workspace.root / "settings.json").write_text(json.dumps({"links": [str(here)]}))
    monkeypatch.chdir(shutil.copytree(here, here.with_name(f"{here.name}-copy")))
    write_set("copy")
    assert set(column("story")) == {"copy"}
    monkeypatch.chdir(here)
    assert set(column("captioner")) == {"annotations"}


def test_a_copied_project_follows_a_workspace_that_lies_outside_it(books, here, monkeypatch):
    monkeypatch.setenv("MANGA109STORY_WORKSPACE", str(here / "data"))
    (here / "project").mkdir()
    monkeypatch.chdir(here / "project")
    build(books)
    monkeypatch.delenv("MANGA109STORY_WORKSPACE")
    monkeypatch.chdir(shutil.copytree(here / "project", here / "a" / "copy", symlinks=True))
    write_set("mine")
    assert set(column("story")) == {"mine"}
    (here / "data").rename(here / "gone")
    with pytest.raises(FileNotFoundError, match="run-manga109story-link"):
        load_dataset("manga109story")


def test_a_link_follows_also_where_symbolic_links_cannot_be_made(books, here, monkeypatch):
    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(Path, "symlink_to", refuse)
    (here / "project").mkdir()
    monkeypatch.chdir(here / "project")
    build(books, workspace=here / "data")
    write_set("mine")
    assert set(column("story")) == {"mine"}


@pytest.mark.skipif(os.name == "nt", reason="Windows allows no such folder name")
@pytest.mark.parametrize("options", [{}, {"name": "annotations"}, {"streaming": True}])
def test_a_folder_without_a_link_never_gets_cached_rows(workspace, here, monkeypatch, options):
    assert load_dataset("manga109story") and manga109story.load()
    (here / "notebooks").mkdir()
    monkeypatch.chdir(here / "notebooks")
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    with pytest.raises(FileNotFoundError, match="This folder has no link"):
        load_dataset("manga109story", **options)


@pytest.mark.parametrize("options", [{}, {"name": "annotations"}])
def test_nor_does_it_get_the_rows_that_format_1_left_in_the_cache(workspace, here, monkeypatch, options):
    monkeypatch.setenv("HF_DATASETS_CACHE", str(here / "cache"))
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", here / "cache")
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    card = Path("manga109story/.huggingface.yaml")
    card.write_text(re.sub(r',\s*"version": \{[^}]*\}', "", card.read_text("utf-8")), "utf-8")
    load_dataset("manga109story")
    (here / "notebooks").mkdir()
    monkeypatch.chdir(here / "notebooks")
    assert load_dataset("manga109story", **options)
    cached = list(here.glob("cache/**/*.arrow"))
    publish(workspace)
    with pytest.raises(FileNotFoundError, match="This folder has no link"):
        load_dataset("manga109story", **options)
    assert all(path.exists() for path in cached)


def test_removing_a_set_tells_of_its_open_batch(workspace):
    for name in "done", "waiting":
        write_set(name, 1)
    batch_records.save(workspace, "waiting", batch_records.OpenBatch(base_url="", file="f", tickets=[], held=0))
    assert ["open batch" in manga109story.remove(name) for name in ("done", "waiting")] == [False, True]


def test_load_and_the_commands_find_the_workspace_from_any_folder_below(workspace, here, monkeypatch):
    write_set("mine")
    (here / "a" / "b").mkdir(parents=True)
    for folder in workspace.root / "images", here / "a" / "b":
        monkeypatch.chdir(folder)
        assert manga109story.status().workspace == workspace.root
        rows = manga109story.load()["train"]
        assert set(rows["story"]) == {"mine"}
    assert set(manga109story.load("annotations")["test"]["captioner"]) == {"annotations"}
    monkeypatch.chdir(here.parent)
    assert rows[0]["image"].height == 1170
    assert list(manga109story.load(workspace=workspace.root)) == ["train", "test"]
    with pytest.raises(UsageError, match="not a unit"):
        manga109story.load(unit="word")


def test_a_build_from_new_sources_never_replaces_the_dataset_of_a_folder_above(workspace, here, monkeypatch):
    before = workspace.books()
    (here / "trial").mkdir()
    monkeypatch.chdir(here / "trial")
    build(write_book(here / "m", "A", [plain_spread(0)]))
    assert workspace.books() == before


def test_load_has_the_captions_that_a_killed_run_never_published(here):
    pages = [made_up.page("A-1")]
    made_up.caption(made_up.built("manga109story-data", pages), "m", pages[0], story="Paid for.")
    assert manga109story.load()["train"][0]["story"] == "Paid for."


@pytest.mark.parametrize("how", ["complete", "chosen", "format 1"])
def test_a_default_whose_captions_turn_stale_never_becomes_annotations(here, how):
    def rebuilt(*words):
        spreads = [[*plain_spread(n), mark("text", f"t{n}", (300, 20, 340, 80), w)] for n, w in enumerate(words)]
        return str(build(write_book(here / "m", "A", [[s[0], s[2]] for s in spreads])))

    rebuilt("one", "two")
    write_set("mine")
    if how == "chosen":
        use("mine")
    if how == "format 1":
        Path("manga109story-data/settings.json").write_text(json.dumps({"links": [str(here)]}))
    assert '"mine" (1 of 2 pages)' in rebuilt("one", "changed")
    assert column("story") == ["mine"]
    assert "covers no page" in rebuilt("changed", "changed")
    with pytest.raises(FileNotFoundError, match="mine-covers-no-page"):
        load_dataset("manga109story")
    for call in manga109story.load, lambda: export("out"):
        with pytest.raises(Manga109StoryError, match="covers no page"):
            call()
    assert len(column("id", "annotations")) == 2
    assert use("annotations").default == "annotations"


def test_a_removed_set_leaves_the_dataset_and_comes_back_whole(workspace):
    write_set("full")
    write_set("trial", 2)
    use("trial")
    before = built("trial")
    assert "restore trial" in manga109story.remove("trial")
    assert datasets.get_dataset_config_names("manga109story") == ["annotations", "full"]
    assert set(column("story")) == {"full"}
    assert "trial" in str(manga109story.status())
    manga109story.clean()
    assert write_set("trial", 1).default == "full"
    with pytest.raises(UsageError, match="a new set named"):
        manga109story.restore("trial")
    (workspace.root / "captions" / "trial").rename(workspace.root / "captions" / "newer")
    manga109story.restore("trial")
    assert built("trial") == before
    assert column("story") == ["trial"] * 2
    with pytest.raises(UsageError, match="was removed"):
        manga109story.restore("../trial")
    with pytest.raises(UsageError, match="cannot be removed"):
        manga109story.remove("annotations")


def test_a_validation_split_reaches_every_output(here):
    space = made_up.built("manga109story-data", [made_up.page(f"{book}-1") for book in "ATV"], test_books=["T"])
    publish(space, [b.model_copy(update={"split": "validation"}) if b.title == "V" else b for b in space.books()])
    link()
    export("out")
    for splits in load_dataset("manga109story"), manga109story.load(), load_dataset("out"):
        assert {name: rows[0]["id"] for name, rows in splits.items()} == {
            "train": "A-1",
            "validation": "V-1",
            "test": "T-1",
        }
    manifest = manga109story.shards("shards").manifest
    assert (manifest.pages("validation"), manifest.validation_books, manifest.train_books) == (1, ["V"], ["A"])
    assert "validation: 1 pages built from 1 book(s) (V)" in str(manga109story.status())


def test_clean_frees_the_embeddings_of_pages_that_no_build_uses(workspace):
    names = [f"{image}-{'0' * 16}.npy" for image in (Path(built()[0].image).stem, "f" * 32)]
    paths = [workspace.root / "embeddings" / name for name in (*names, f"{'1' * 16}.npy")]
    paths[0].parent.mkdir()
    for path in paths:
        path.touch()
    manga109story.clean()
    assert [path.exists() for path in paths] == [True, False, True]

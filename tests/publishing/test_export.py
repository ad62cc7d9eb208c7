import shutil
from pathlib import Path

import pytest
from datasets import load_dataset
from huggingface_hub import DatasetCard

from manga109story import build, export, shards
from manga109story.errors import Manga109StoryError
from manga109story.publishing.loader import publish
from tests.handmade import built, write_set


def test_an_export_loads_after_it_is_moved_and_the_workspace_is_gone(workspace, here):
    export("out")
    write_set("mine", model="odd: <b>model\n---")
    pages = built("mine")
    export("out")
    shutil.rmtree(workspace.root)
    moved = (here / "out").rename(here / "elsewhere")
    rows = [row for split in load_dataset(str(moved)).values() for row in split]
    assert [(row["id"], row["story"], row["image"].width) for row in rows] == [(p.id, "mine", p.width) for p in pages]
    assert len(list((moved / "data").iterdir())) == 2
    card = DatasetCard.load(moved / "README.md")
    assert card.data.license == "other"
    assert "odd: &lt;b&gt;model" in card.text
    assert f"| test | 1 | {sum(page.book == pages[-1].book for page in pages)} |" in card.text
    assert not any(str(here).encode() in path.read_bytes() for path in moved.rglob("*.*"))


def test_export_never_writes_among_other_files(workspace, here):
    (here / "mine").mkdir()
    (here / "mine" / "README.md").write_text("my notes")
    with pytest.raises(Manga109StoryError, match="holds other files"):
        export("mine")


def test_paths_that_datasets_cannot_open_are_never_promised_to_load(books, workspace):
    assert "move the folder" in export("out [1]")
    with pytest.raises(Manga109StoryError, match="holds '::'"):
        build(books, workspace="a::b")


def test_a_second_export_writes_only_what_is_missing_and_keeps_what_a_person_changed(workspace):
    export("out")
    test, train = sorted(Path("out/data").iterdir())
    before = train.stat().st_ino
    test.unlink()
    Path("out/data/notes.txt").write_text("mine")
    export("out")
    assert test.exists() and train.stat().st_ino == before
    assert Path("out/data/notes.txt").read_text() == "mine"
    Path("out/README.md").write_text("my card")
    with pytest.raises(Manga109StoryError, match=r"README\.md is in the way"):
        export("out")
    assert Path("out/README.md").read_text() == "my card"


def test_an_export_of_format_1_is_replaced(workspace):
    old = Path("out/data", f"train-00000-{'0' * 32}.parquet")
    old.parent.mkdir(parents=True)
    for path, content in (old, "rows"), ("out/README.md", "card"), ("out/.manga109story-export", ""):
        Path(path).write_text(content)
    export("out")
    assert not old.exists()
    assert list(load_dataset("out")) == ["train", "test"]


def test_the_card_gives_the_terms_of_manga109_s(workspace):
    publish(workspace, [book.model_copy(update={"licence": "manga109-s"}) for book in workspace.books()])
    export("out")
    text = Path("out/README.md").read_text("utf-8")
    assert "commercial use" in text and "[Manga109]" not in text


@pytest.mark.parametrize("command", [export, shards])
@pytest.mark.parametrize("kept", [0, 1000])
def test_a_damaged_picture_is_never_passed_on_and_storing_it_again_repairs_it(workspace, command, kept):
    path = workspace.root / built()[0].image
    content = path.read_bytes()
    path.write_bytes(content[:kept])
    with pytest.raises(Manga109StoryError, match=f"{path.name} is damaged"):
        command("out")
    workspace.store("images", content, ".jpg")
    assert path.read_bytes() == content
    command("out")

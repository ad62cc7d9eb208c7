import io
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from datasets import load_dataset
from PIL import Image

import manga109story
from manga109story import export
from manga109story.captioning import questions, reply
from manga109story.captioning.settings import settle
from manga109story.errors import Manga109StoryError, UsageError
from manga109story.llm.chat import Answer
from manga109story.publishing.crop import Crop
from manga109story.schema import Character
from manga109story.workspace import corrections, matches, rows
from tests import made_up
from tests.handmade import built

FOR_TRAINERS = ["imagefolder", "coco", "mangazero", "chat"]


def read_json(path):
    return json.loads(Path(path).read_text("ascii"))


def everything(folder="out"):
    """The names and the text of an export's files, apart from its journal."""
    paths = [path for path in Path(folder).rglob("*.*") if path.is_file() and not path.name.startswith(".")]
    return " ".join([*map(str, paths), *(path.read_text("utf-8") for path in paths if path.suffix != ".jpg")])


def test_diffusers_and_kohya_get_each_panel_with_its_caption(workspace):
    export("out", format="imagefolder")
    panels = manga109story.load(unit="panel")
    # As diffusers' train_text_to_image.py opens --train_data_dir.
    loaded = load_dataset("imagefolder", data_files={"train": "out/train/**"})["train"]
    assert loaded.column_names[:2] == ["image", "text"]
    for row, panel in zip(loaded, panels["train"], strict=True):
        assert (row["id"], row["text"]) == (panel["id"], panel["caption"])
        assert Path("out/train", row["id"] + ".txt").read_text("utf-8") == panel["caption"]
        assert np.abs(np.asarray(row["image"], int) - np.asarray(panel["image"])).mean() < 2
    assert load_dataset("out").num_rows == load_dataset("imagefolder", data_dir="out").num_rows == panels.num_rows


def test_a_changed_caption_is_one_line_and_reaches_datasets_without_a_new_picture(here):
    page = made_up.page("A-0")
    space = made_up.built(here / "manga109story-data", [page])
    made_up.caption(space, "mine", page, "First.")
    export("out", format="imagefolder")
    assert load_dataset("out")["train"][0]["text"] == "First."
    before = Path("out/train/A-0--p0.jpg").stat().st_ino
    made_up.caption(space, "mine", page, 'Two\n"lines" 猫')
    export("out", format="imagefolder")
    assert load_dataset("out")["train"][0]["text"] == 'Two "lines" 猫'
    assert Path("out/train/A-0--p0.txt").read_text("utf-8") == 'Two "lines" 猫'
    assert Path("out/train/A-0--p0.jpg").stat().st_ino == before


def test_pycocotools_finds_every_object_and_the_bubbles_outlines(workspace):
    coco, cocoeval = pytest.importorskip("pycocotools.coco"), pytest.importorskip("pycocotools.cocoeval")
    export("out", format="coco")
    truth, pages = coco.COCO("out/annotations/instances_test.json"), {page.id: page for page in built()}
    assert len(truth.imgs) == manga109story.load()["test"].num_rows
    for number, image in truth.imgs.items():
        page = pages[Path(image["file_name"]).stem]
        assert Image.open(Path("out/test", image["file_name"])).size == (image["width"], image["height"])
        found = {each["name"]: truth.loadAnns(truth.getAnnIds(number, each["id"])) for each in truth.cats.values()}
        figures = page.contents()[1]
        wanted = {
            "body": [each.box for each in figures if each.box],
            "face": [each.face for each in figures if each.face],
        }
        for name, items in ("panel", page.panels), ("text", page.texts), ("bubble", page.bubbles):
            wanted[name] = [item.box for item in items]
        boxes = {name: [each["bbox"] for each in listed] for name, listed in found.items()}
        assert {name: [(x, y, x + w, y + h) for x, y, w, h in listed] for name, listed in boxes.items()} == wanted
        mask = np.asarray(Image.open(workspace.root / page.bubble_mask)) > 0
        assert (mask != sum(map(truth.annToMask, found["bubble"]))).sum() <= 0.05 * mask.sum()
    guesses = [{name: each[name] for name in ("image_id", "category_id", "bbox")} for each in truth.anns.values()]
    scoring = cocoeval.COCOeval(truth, truth.loadRes([each | {"score": 1} for each in guesses]), "bbox")
    scoring.evaluate()
    scoring.accumulate()
    scoring.summarize()
    assert scoring.stats[0] == pytest.approx(1)


def test_coco_says_what_was_not_annotated(here):
    page = made_up.page("A-0", lines=["Hi"])
    unknown = [panel.model_copy(update={"characters": None}) for panel in page.panels]
    made_up.built(here / "manga109story-data", [page.model_copy(update={"panels": unknown})])
    export("out", format="coco")
    document = read_json("out/annotations/instances_train.json")
    names = {each["id"]: each["name"] for each in document["categories"]}
    assert [names[each] for each in document["images"][0]["not_exhaustive_category_ids"]] == ["body", "face"]


def test_diffsensei_gets_boxes_within_their_frames_and_no_catch_all_as_one_person(here):
    page = made_up.page("A-0", lines=["やあ"], people=["Aki", "Others"])
    again = [Character(id=name, name=name, face=(5, 9, 9, 12)) for name in ("Others", "Aki")]
    page = page.model_copy(update={"panels": [page.panels[0], page.panels[1].model_copy(update={"characters": again})]})
    made_up.caption(made_up.built(here / "manga109story-data", [page]), "mine", page, "猫", "Dog")
    export("out", format="mangazero")
    (written,) = read_json("out/train/annotations.json")
    assert Image.open(Path("out/train", written["image_path"])).size == (60, 80)
    assert written["frames"] == [
        {
            "bbox": [0, 0, 60, 7],
            "caption": "猫",
            "characters": [{"id": id, "bbox": [0, 0, 9, 7], "type": 0} for id in (0, 1)],
            "dialogs": [{"bbox": [0, 0, 5, 7]}],
        },
        {
            "bbox": [0, 8, 60, 15],
            "caption": "Dog",
            "characters": [{"id": id, "bbox": [5, 9, 9, 12], "type": 0} for id in (2, 0)],
            "dialogs": [],
        },
    ]


def test_a_chat_asks_what_caption_asks_and_answers_as_it_expects(here):
    page = made_up.page("A-0", lines=["<b>Hello"], people=["Aki"])
    space = made_up.built(here / "manga109story-data", [page])
    captions = ["Aki grüßt am Fenster.", 'Ein leerer "Hof" im Regen.']
    made_up.caption(space, "mine", page, *captions, story="Aki wartet lange.", settings={"language": "German"})
    export("out", format="chat")
    (row,), (page,), settings = load_dataset("out")["train"], built("mine"), settle({}, {"language": "German"})
    (user, assistant), (image,) = row["messages"], row["images"]
    assert (user["role"], assistant["role"], user["content"][0]["type"]) == ("user", "assistant", "image")
    assert user["content"][1]["text"] == questions.about_page(page, settings).text
    assert np.array_equal(image, Image.open(io.BytesIO(questions.page_image(space.root, page, settings))))
    assert reply.read_page(Answer(assistant["content"][0]["text"]), 2)[:3] == (captions, "Aki wartet lange.", [])
    assert Path("out/train", read_json("out/train/metadata.jsonl")["images"][0]).exists()


@pytest.mark.parametrize("format", FOR_TRAINERS)
def test_excluded_pages_stay_out_and_flagged_or_doubted_ones_out_of_training(here, format):
    kinds = ("plain", "sexual", "doubted", "dropped")
    pages = [made_up.page(f"{book}-{kind}") for book in "AB" for kind in kinds]
    space = made_up.built(here / "manga109story-data", pages, test_books=["B"])
    for page in pages:
        made_up.caption(space, "mine", page, flags=["sexual"] if "sexual" in page.id else [])
    export("out", format=format, keep_flagged=True)
    assert all(page.id in everything() for page in pages)
    for book in space.books():
        *_, doubted, dropped = rows.rows(space, book, "mine")
        scores = {matches.key(doubted.panels[0]): matches.Match(match=0, doubted=True)}
        checked = matches.Checked(page=doubted.id, fingerprint=doubted.fingerprint, model="m", panels=scores)
        matches.add(space, "mine", book, checked)
        corrections.add(space, dropped, corrections.Exclusion(excluded=True))
    said = export("out", format=format)
    assert [page.id for page in pages if page.id in everything()] == ["A-plain", "B-plain", "B-sexual", "B-doubted"]
    for text in said, Path("out/README.md").read_text("utf-8"):
        assert "2 excluded in review, 1 flagged, 1 with doubtful captions" in text
    export("out", format=format, keep_doubtful=True)
    assert "A-doubted" in everything() and "A-sexual" not in everything()


def test_parquet_keeps_flagged_rows_and_an_export_of_nothing_is_refused(here):
    page = made_up.page("A-0")
    made_up.caption(made_up.built(here / "manga109story-data", [page]), "mine", page, flags=["violence"])
    export("out")
    assert load_dataset("out")["train"][0]["flags"] == ["violence"]
    with pytest.raises(Manga109StoryError, match=r"no page to export.*1 flagged"):
        export("other", format="chat")


def test_an_interrupted_export_resumes_and_stops_at_an_edited_caption(workspace, monkeypatch):
    made, jpeg = [], Crop.jpeg

    def interrupted_once(crop, space):
        made.append(crop)
        if len(made) == 5:
            raise KeyboardInterrupt
        return jpeg(crop, space)

    monkeypatch.setattr(Crop, "jpeg", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        export("out", format="imagefolder")
    export("out", format="imagefolder")
    assert len(made) - 1 == len(list(Path("out").glob("*/*.jpg"))) == sum(len(page.panels) for page in built())
    edited = next(Path("out/train").glob("*.txt"))
    edited.write_text("mine")
    with pytest.raises(Manga109StoryError, match="is in the way"):
        export("out", format="imagefolder")
    assert "It stays, because it was changed" in export("out", format="mangazero")
    assert edited.read_text() == "mine"
    assert not list(Path("out").glob("*/*.jpg"))


@pytest.mark.parametrize("format", ["imagefolder", "mangazero"])
def test_blanking_redraws_the_pictures(workspace, format):
    def ink():
        return sum((np.asarray(Image.open(path).convert("L")) < 128).sum() for path in Path("out").rglob("*.jpg"))

    export("out", format=format)
    before = ink()
    export("out", format=format, blank_bubbles=True)
    assert 0.5 * before < ink() < before
    with pytest.raises(UsageError, match="--blank-bubbles needs"):
        export("out", format="coco", blank_bubbles=True)


@pytest.mark.parametrize("format", FOR_TRAINERS)
def test_a_damaged_picture_is_never_exported(here, format):
    space = made_up.built(here / "manga109story-data", [made_up.page("A-0")])
    path = space.root / built()[0].image
    path.write_bytes(path.read_bytes() + b"0")
    with pytest.raises(Manga109StoryError, match="is damaged"):
        export("out", format=format)


def test_the_way_to_open_an_export_works_from_a_folder_with_brackets(here, monkeypatch):
    project = here / "漫画 [1]"
    made_up.built(project / "manga109story-data", [made_up.page("A-0")])
    monkeypatch.chdir(project)
    given = re.search("Give (.*) to diffusers", export("lora", format="imagefolder"))[1]
    assert load_dataset("imagefolder", data_files={"train": f"{given}/**"})["train"][1]["image"].size == (60, 7)
    assert "move the folder" in export("chat", format="chat")
    given = re.search(r"load_dataset\('(.*)'\)", export("../chat", format="chat"))[1]
    assert load_dataset(given)["train"][0]["id"] == "A-0"


def test_an_export_says_when_it_is_of_little_use_for_training(here):
    pages = [made_up.page("A-0"), made_up.page("B-0")]
    made_up.caption(made_up.built(here / "manga109story-data", pages, test_books=["B"]), "mine", pages[1])
    derived, tested = (export("out", name, format="imagefolder") for name in ("annotations", "mine"))
    assert "do not describe the pictures" in derived and "no train split" not in derived
    assert "do not describe the pictures" not in tested and "no train split" in tested
    assert "do not describe the pictures" not in export("out", "annotations", format="coco")


def test_coco_tells_a_detectors_guesses_from_annotations(here):
    page = made_up.page("A-0")
    guessed = {"id": "A-1", "origins": page.origins.model_copy(update={"panels": "detected"}), "doubts": ["panels"]}
    made_up.built(here / "manga109story-data", [page, page.model_copy(update=guessed)])
    export("out", format="coco")
    images = read_json("out/annotations/instances_train.json")["images"]
    assert [(each["origins"]["panels"], each["doubts"]) for each in images] == [
        ("annotated", []),
        ("detected", ["panels"]),
    ]


def test_an_export_inside_the_source_is_not_built_as_a_book(books, here):
    source = shutil.copytree(next((books / "images").iterdir()), here / "comics" / "Mine").parent
    manga109story.build(source, ocr=False)
    before = [page.id for page in built()]
    export(source / "lora", format="imagefolder")
    manga109story.build()
    assert [page.id for page in built()] == before != []

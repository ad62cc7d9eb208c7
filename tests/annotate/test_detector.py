import json
import shutil

import pytest
from PIL import Image, ImageDraw, ImageFont

from manga109story import build
from manga109story.annotate.detector import Detector, _characters
from manga109story.errors import Manga109StoryError, UsageError
from tests.handmade import assert_adds_up, built

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

PAGE = Image.new("L", (400, 600), 255)


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    """A real detector whose every query answers class 0, with a box that overhangs the page's right edge."""
    folder = tmp_path_factory.mktemp("detector")
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
    config = transformers.YolosConfig(**sizes, image_size=[32, 32], num_detection_tokens=4, num_labels=3)
    model = transformers.YolosForObjectDetection(config)
    with torch.no_grad():
        for head, answer in (
            (model.class_labels_classifier, torch.tensor([9.0, 0, 0, 0])),
            (model.bbox_predictor, torch.tensor([0.75, 0.25, 0.75, 0.25]).logit()),
        ):
            head.layers[-1].weight.zero_()
            head.layers[-1].bias.copy_(answer)
    model.save_pretrained(folder)
    processor = {"image_processor_type": "YolosImageProcessor", "size": {"height": 32, "width": 32}}
    (folder / "preprocessor_config.json").write_text(json.dumps(processor), encoding="utf-8")
    return folder


@pytest.fixture
def labelled(tiny, tmp_path):
    def copy(*labels, **changes):
        folder = shutil.copytree(tiny, tmp_path / "copy", dirs_exist_ok=True)
        config = json.loads((folder / "config.json").read_text(encoding="utf-8"))
        config |= {"id2label": dict(enumerate(labels)), "label2id": None, **changes}
        (folder / "config.json").write_text(json.dumps(config), encoding="utf-8")
        return str(folder)

    return copy


def test_boxes_are_in_the_pages_pixels_clipped_and_found_once(labelled):
    detector = Detector(labelled("Frame", "speech-balloon", "cat"))
    assert detector.finds == {"panels", "bubbles"}
    assert detector.detect(PAGE) == {"panels": [(150, 75, 400, 225)], "bubbles": []}


def test_the_text_inside_a_bubble_is_not_a_bubble(labelled):
    assert Detector(labelled("text_bubble", "bubble", "text_free")).detect(PAGE) == {
        "bubbles": [],
        "texts": [(150, 75, 400, 225)],
    }


def test_a_checkpoint_with_no_usable_label_is_refused_with_its_labels(labelled):
    with pytest.raises(UsageError, match="cat, solar panel, textile"):
        Detector(labelled("cat", "solar panel", "textile"))


def test_a_checkpoint_that_lacks_weights_is_refused(labelled):
    name = labelled("panel", "a", "b")
    model = transformers.YolosForObjectDetection.from_pretrained(name)
    del model.bbox_predictor
    model.save_pretrained(name)
    with pytest.raises(UsageError, match="has no weights"):
        Detector(name)


def test_damaged_weights_give_a_message(labelled, tmp_path):
    name = labelled("panel", "a", "b")
    (tmp_path / "copy" / "model.safetensors").write_bytes(b"cut short")
    with pytest.raises(Manga109StoryError, match="cannot load the detector"):
        Detector(name)


def test_a_checkpoints_own_code_is_not_run(labelled, tmp_path):
    name = labelled("panel", "a", "b", model_type="own", auto_map={"AutoConfig": "own.Config"})
    (tmp_path / "copy" / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()", encoding="utf-8")
    with pytest.raises(Manga109StoryError, match="cannot load the detector"):
        Detector(name)
    assert not (tmp_path / "ran").exists()


def test_the_identity_changes_only_with_the_checkpoint(labelled):
    name = labelled("panel", "a", "b")
    first = Detector(name).identity
    assert Detector(name).identity == first
    assert Detector(labelled("bubble", "a", "b")).identity != first


@pytest.fixture
def book(here):
    """One panel, with a word inside the detector's box and another outside it."""
    page = PAGE.copy()
    pen = ImageDraw.Draw(page)
    pen.rectangle((15, 15, 385, 585), outline=0, width=3)
    for place, word in (((270, 150), "INSIDE"), ((150, 450), "OUTSIDE")):
        pen.text(place, word, 0, ImageFont.load_default(24), "mm")
    (here / "book").mkdir()
    page.save(here / "book" / "1.png")
    return here / "book"


@pytest.mark.parametrize(("ocr", "words"), [(True, "INSIDE"), (False, "")])
def test_a_text_class_says_where_to_read(labelled, book, ocr, words):
    assert_adds_up(build(book, detector=labelled("text", "a", "b"), ocr=ocr).account)
    assert [(text.box, text.text) for text in built()[0].texts] == [((150, 75, 400, 225), words)]


@pytest.mark.parametrize(("label", "field"), [("face", "face"), ("Body", "box")])
def test_faces_and_bodies_become_unnamed_characters(labelled, book, label, field):
    build(book, detector=labelled(label, "a", "b"))
    (page,) = built()
    (character,) = page.contents()[1]
    assert (getattr(character, field), character.name, character.english) == ((150, 75, 400, 225), "Others", None)
    assert (page.origins.characters, len(page.texts)) == ("detected", 2)


def test_manga109_keeps_its_own_texts_and_characters(labelled, workspace):
    before = [page.contents() for page in built()]
    build(detector=labelled("face", "text", "body"))
    assert [page.contents() for page in built()] == before


def test_a_face_goes_to_the_smallest_free_body_around_it():
    large, small, far = (0, 0, 100, 200), (10, 10, 60, 100), (500, 0, 600, 200)
    faces = [(20, 20, 40, 40), (30, 50, 50, 70), (300, 0, 320, 20)]
    paired = [(one.box, one.face) for one in _characters([large, small, far], faces)]
    assert paired == [(small, faces[0]), (large, faces[1]), (None, faces[2]), (far, None)]

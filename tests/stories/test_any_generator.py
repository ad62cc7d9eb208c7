import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image, ImageChops

from manga109story.geometry import iou
from manga109story.scoring import evaluation, systems
from manga109story.scoring.job import plan
from manga109story.stories import commands, page_files


@pytest.fixture
def grey_boxes(request):
    """The generator that the manual shows."""
    manual = (request.config.rootpath / "docs" / "generating.md").read_text("utf-8")
    names = {}
    exec(manual.partition("## Use another generator")[2].split("```")[1].removeprefix("python"), names)
    return names["GreyBoxes"]


def test_another_generators_story_is_lettered(here, grey_boxes):
    record = page_files.read_record(Path("page.png"))
    assert [len(panel.bubbles) for panel in record.panels] == [0, 1]
    assert Image.open("page.png").crop(record.panels[1].bubbles[0]).convert("L").getextrema() == (0, 255)


def test_a_generator_that_only_draws_can_redraw_one_panel(here, grey_boxes):
    generated = commands.redraw(lambda *_, **__: grey_boxes(), "boxes", "page.png", panel=1, seed=50, out="new.png")
    (record,) = generated.pages.values()
    changed = ImageChops.difference(Image.open("page.png"), Image.open("new.png")).getbbox()
    assert iou(changed, record.panels[0].box) > 0.9


def test_another_generator_is_scored(shards, here, grey_boxes):
    job = plan(shards, Path("boxes"), limit=2)
    result = evaluation.run(job, systems.from_generator(grey_boxes(), job), "absent.pt", clip=".", dino=".", siglip=".")
    assert result.metrics["right"].value == 1 and Path("evaluation/boxes/results.json").exists()


def test_stories_import_neither_torch_nor_the_model(request):
    modules = "manga109story.stories.inputs, manga109story.stories.pages, manga109story.stories.redrawing"
    code = f"import sys, {modules}; assert not {{'torch', 'reference_model'}} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True, cwd=request.config.rootpath)

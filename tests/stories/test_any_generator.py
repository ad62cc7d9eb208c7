import subprocess
import sys
from pathlib import Path

from PIL import Image

from manga109story.scoring import evaluation, systems
from manga109story.scoring.job import plan
from manga109story.stories import layouts
from manga109story.stories.generator import Drawing
from manga109story.stories.pages import draw_story
from manga109story.stories.splitting import split_story


class GreyBoxes:
    """A generator that is no MangaDiffusion."""

    preset, step, trained_on, sample_steps, guidance = "boxes", 0, {"name": "none"}, 1, 1.0
    size, draws_whole_page, draws_in_boxes, draws_figures = (96, 128), False, True, False

    def layout_for(self, panels, seed):
        return layouts.choose([], panels, seed)

    def draw(self, scripts, layout, seed, figures=None):
        boxes = [layouts.to_box(box, self.size) for box in layout or layouts.choose([], len(scripts), seed)]
        page = Image.new("RGB", self.size, "white")
        for box in boxes:
            page.paste("grey", box)
        return Drawing(page, [layouts.on_white(page, box) for box in boxes], boxes, list(scripts))

    def script_notes(self, scripts):
        return []


def test_another_generators_story_is_lettered(here):
    (record,) = draw_story(GreyBoxes(), split_story("Ruby runs.\nBEN: Wait!"), Path("page.png")).pages.values()
    assert [len(panel.bubbles) for panel in record.panels] == [0, 1]
    assert Image.open("page.png").crop(record.panels[1].bubbles[0]).convert("L").getextrema() == (0, 255)


def test_another_generator_is_scored(shards, here):
    job = plan(shards, Path("boxes"), limit=2)
    result = evaluation.run(job, systems.from_generator(GreyBoxes(), job), "absent.pt", clip=".", dino=".", siglip=".")
    assert result.metrics["right"].value == 1 and Path("evaluation/boxes/results.json").exists()


def test_stories_import_neither_torch_nor_the_model(request):
    modules = "manga109story.stories.inputs, manga109story.stories.pages, manga109story.stories.redrawing"
    code = f"import sys, {modules}; assert not {{'torch', 'reference_model'}} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True, cwd=request.config.rootpath)

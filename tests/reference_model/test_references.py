"""Characters from pictures, and the refiner."""

from dataclasses import replace

import pytest
import torch
from PIL import Image

from manga109story.errors import UsageError
from manga109story.shard_format import read_manifest
from manga109story.stories.generator import Figure
from reference_model import MangaDiffusion, data, runs, train
from reference_model.batches import collate
from reference_model.canvas import figure_canvases
from reference_model.config import configure
from reference_model.encoders import Encoders

QUICK = {"depth": 1, "width": 24, "batch": 2, "sample_steps": 2, "warmup": 0, "page_height": 64, "page_width": 48}
LAYOUT = [(0, 0, 1, 0.5), (0, 0.5, 1, 1)]
SCRIPTS = ["Ruby wakes.", "Nobody is there."]


def figure(colour, box=(0.25, 0.125, 0.75, 0.5)):
    return Figure("Ruby", box, picture=colour and Image.new("RGB", (5, 9), colour))


def test_a_figure_canvas_tells_unknown_from_nobody_and_puts_small_figures_in_front():
    small, large = figure("red", (0.25, 0.25, 0.5, 0.5)), figure("blue", (0, 0, 0.75, 0.75))
    unknown, nobody, both, unseen = figure_canvases([None, [], [small, large], [figure(None, small.box)]], (8, 8))
    assert not unknown.any()
    assert nobody[:4, 2, 2].tolist() == both[:4, 7, 7].tolist() == [0, 0, 0, -127]
    assert both[:4, 2, 2].tolist() == [127, -128, -128, 127]
    assert both[:, 0, 5].tolist() == [-128, -128, 127, 127, 127, -127]
    assert unseen[:4, 2, 2].tolist() == [0, 0, 0, 127]


def test_figures_are_shown_on_the_presets_share_of_pages_and_never_without_captions(shards):
    config = configure("tiny-layout", caption_dropout=0.25)
    stream, encoders = data.Stream(shards, read_manifest(shards), config, 0), Encoders(config, torch.device("cpu"))
    page = stream.load(next(stream.train.epoch(0)))
    batches = [collate([page], step, encoders).panels for step in range(80)]
    seen = [(len(panels.captions[0]) > 1, bool(panels.figures.any())) for panels in batches]
    assert set(seen) == {(True, True), (True, False), (False, False)}
    assert 20 <= seen.count((True, True)) <= 40


@pytest.mark.parametrize("preset", ["tiny-layout", "example"])
def test_pictures_and_boxes_steer_drawing_and_redrawing(preset, shards, tmp_path):
    train(preset, shards=shards, run=tmp_path, steps=6, learning_rate=0.02, **QUICK)
    pipeline = MangaDiffusion.from_pretrained(tmp_path)
    asked = [[None, None], [[], []], [[figure("red")], []], [[figure("blue")], []], [[figure("red", LAYOUT[0])], []]]
    drawings = [pipeline.draw(SCRIPTS, layout=LAYOUT, figures=figures) for figures in asked]
    assert len({drawing.page.tobytes() for drawing in drawings}) == len(asked)
    red, blue = drawings[2:4]
    assert pipeline.redraw(red, 0).page != pipeline.redraw(replace(red, figures=blue.figures), 0).page
    with pytest.raises(UsageError, match="one for each script"):
        pipeline.draw(SCRIPTS, layout=LAYOUT, figures=[[]])


def test_the_example_preset_resumes_to_the_same_bits(shards, tmp_path):
    for run, steps in ("whole", 4), ("parts", 2), ("parts", 4):
        train("example", shards=shards, run=tmp_path / run, steps=steps, **QUICK)
    assert (tmp_path / "whole" / runs.TRAINING).read_bytes() == (tmp_path / "parts" / runs.TRAINING).read_bytes()


def test_a_run_without_references_ignores_figures(run):
    pipeline = MangaDiffusion.from_pretrained(run)
    assert pipeline.draw(SCRIPTS, figures=[[figure("red")], []]) == pipeline.draw(SCRIPTS)


@pytest.mark.parametrize("changes", [{"preset": "pixart", "references": 1}, {"preset": "layout", "refiner": 8}])
def test_settings_that_cannot_work_are_refused(changes):
    with pytest.raises(UsageError, match="cannot have this setting"):
        configure(changes["preset"], **changes)

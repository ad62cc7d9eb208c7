"""The example of docs/extending.md, run as if it were added to conditions.py."""

import pytest
import torch
from safetensors.torch import load_file

from manga109story.errors import UsageError
from manga109story.shard_format import read_manifest
from manga109story.shard_format import reader as shard_reader
from reference_model import MangaDiffusion, conditions, data, runs, train
from reference_model.batches import collate
from reference_model.cli import main
from reference_model.config import configure
from reference_model.encoders import Encoders
from testbed.stand_ins import SMALL, save_latte
from tests.documented import example

QUICK = {"depth": 1, "width": 32, "batch": 4, "sample_steps": 2, "warmup": 0, "conditions": ["crowd"]}
SCRIPTS = ["Ruby wakes.", "Everyone waves."]


@pytest.fixture(autouse=True)
def _added(monkeypatch):
    monkeypatch.setattr(conditions, "CONDITIONS", dict(conditions.CONDITIONS))
    exec(example("A conditioning signal"), dict(vars(conditions)))


@pytest.mark.parametrize("preset", ["tiny", "tiny-layout"])
def test_a_new_condition_is_learned_and_steers_drawing_and_redrawing(preset, shards, tmp_path):
    train(preset, shards=shards, run=tmp_path, steps=8, learning_rate=0.02, **QUICK)
    pipeline = MangaDiffusion.from_pretrained(tmp_path)
    plain, one, two = (pipeline.draw(SCRIPTS, conditions={"crowd": [count] * 2}) for count in (None, 1, 2))
    assert one.page != two.page != plain.page
    assert pipeline.draw(SCRIPTS) == plain
    before = pipeline.draw(SCRIPTS, layout=[(0, 0, 1, 0.5), (0, 0.5, 1, 1)])
    assert pipeline.redraw(before, 0, conditions={"crowd": [2, 1]}).page != pipeline.redraw(before, 0).page
    with pytest.raises(UsageError, match="one for each script"):
        pipeline.draw(SCRIPTS, conditions={"crowd": [1]})


def test_each_panel_gets_its_own_value_unless_the_page_is_dropped(shards):
    config = configure("tiny", conditions=["crowd"], caption_dropout=0.25)
    page, _ = next(shard_reader.pages(shards, "train"))
    stream, encoders = data.Stream(shards, read_manifest(shards), config, 0), Encoders(config, torch.device("cpu"))
    batches = [
        collate([stream.load(stream.train.listed(stream.train.shards[0])[0])], step, encoders).panels
        for step in range(60)
    ]
    counts, unknown = tuple(len(panel.characters) for panel in page.panels), (None,) * len(page.panels)
    seen = {(len(panels.captions[0]) > 1, tuple(panels.conditions["crowd"])) for panels in batches}
    assert seen == {(True, counts), (True, unknown), (False, unknown)}


def test_a_run_with_a_condition_resumes_to_the_same_bits(shards, tmp_path):
    for run, steps in ("whole", 4), ("parts", 2), ("parts", 4):
        train("tiny", shards=shards, run=tmp_path / run, steps=steps, **QUICK)
    assert (tmp_path / "whole" / runs.TRAINING).read_bytes() == (tmp_path / "parts" / runs.TRAINING).read_bytes()


def test_a_condition_is_added_to_pretrained_weights_by_a_flag(shards, tmp_path):
    settings = SMALL | save_latte(tmp_path) | {"init": tmp_path / "transformer", "steps": 1, "sample_steps": 1}
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in settings.items()]
    assert main(["train", "layout", f"--shards={shards}", f"--run={tmp_path}", *flags, "--conditions", "crowd"]) == 0
    assert load_file(tmp_path / runs.MODEL)["conditions.crowd.table.weight"].any()


def test_a_condition_that_the_code_or_the_run_lacks_is_refused(shards, run, tmp_path):
    with pytest.raises(UsageError, match="no condition named 'mood'"):
        train("tiny", shards=shards, run=tmp_path, **QUICK | {"conditions": ["mood"]})
    with pytest.raises(UsageError, match="not trained with --conditions crowd"):
        MangaDiffusion.from_pretrained(run).draw(SCRIPTS, conditions={"crowd": [1, 2]})
    with pytest.raises(UsageError, match="one picture"):
        configure("pixart", conditions=["crowd"])

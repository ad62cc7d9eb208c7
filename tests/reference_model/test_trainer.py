"""Validation, numbered checkpoints, fine-tuning, trackers and publishing."""

import json
import shutil
import threading
from pathlib import Path
from types import SimpleNamespace

import accelerate.tracking
import numpy as np
import pytest
import torch
from huggingface_hub import ModelCard, RepoUrl
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from manga109story.errors import Manga109StoryError, UsageError
from manga109story.shard_format import read_manifest
from reference_model import MangaDiffusion, checkpoint, generate, layers, log, publishing, runs, train, training
from reference_model.commands import run_generator
from testbed.stand_ins import SMALL, save_latte

QUICK = {"depth": 1, "width": 32, "batch": 2, "sample_steps": 1, "warmup": 0}
FIGURES = {"loss", "learning_rate", "gradient_norm", "pages_per_second", "memory_gib"}

pytestmark = pytest.mark.usefixtures("here")


def logged(run):
    events = EventAccumulator(f"{run}/logs").Reload()
    return {name: {each.step: each.value for each in events.Scalars(name)} for name in events.Tags()["scalars"]}


def changed_splits(shards, **sources):
    manifest = read_manifest(shutil.copytree(shards, "shards"))
    splits = {split: manifest.splits[source] for split, source in sources.items()}
    changed = manifest.model_copy(update={"splits": splits, "digest": "0" * 32})
    Path("shards/manifest.json").write_text(changed.model_dump_json(), "utf-8")
    return "shards"


def test_the_validation_loss_falls_has_fixed_noise_and_leaves_training_as_it_was(shards):
    validated = changed_splits(shards, train="train", validation="test")
    train("tiny", shards=validated, run="run", steps=8, save_every=4, learning_rate=0.01, **QUICK)
    train("tiny", shards=shards, run="without", steps=8, learning_rate=0.01, **QUICK)
    train("tiny", shards=validated, run="still", steps=2, save_every=1, learning_rate=1e-20, **QUICK)
    losses = logged("run")["validation_loss"]
    assert list(losses) == [4, 8] and losses[8] < losses[4]
    assert len(set(logged("still")["validation_loss"].values())) == 1
    assert logged("run")["loss"] == logged("without")["loss"]
    assert set(logged("without")) == FIGURES
    assert all(value > 0 for values in logged("run").values() for value in values.values())


def test_validation_runs_the_averaged_weights_in_the_memory_of_the_raw_ones(shards, monkeypatch):
    places, seen, update = set(), [], training.update

    def watched(state, config):
        update(state, config)
        places.update(weight.data_ptr() for weight in state.model.parameters())

    def validate(_, model, step):
        assert {weight.data_ptr() for weight in model.parameters()} == places and not model.recompute
        seen.append({name: weight.clone() for name, weight in model.state_dict().items()})

    monkeypatch.setattr(training, "update", watched)
    monkeypatch.setattr(log.Log, "add_validation", validate)
    train("tiny", shards=shards, run="run", steps=3, save_every=2, keep=2, checkpoint_activations=True, **QUICK)
    saved = [load_file(path) for path in sorted(Path("run").glob("model-*"))]
    torch.testing.assert_close(seen, saved, atol=0, rtol=0)


def test_the_last_few_models_are_kept_by_step_and_draw(shards):
    train("tiny", shards=shards, run="run", steps=7, save_every=2, keep=3, **QUICK)
    train("tiny", shards=shards, run="run", steps=8, **QUICK)  # Leaving the flag out deletes nothing.
    kept = sorted(Path("run").glob("model-*"))
    assert [path.name for path in kept] == [f"model-00000{step}.safetensors" for step in (4, 6, 7)]
    generate(kept[0], story="Ruby waves.", out="page.png")
    assert json.loads(Path("page.json").read_text("utf-8"))["step"] == 4


def test_training_goes_on_while_a_checkpoint_is_written_and_does_not_change_it(shards, monkeypatch):
    train("tiny", shards=shards, run="short", steps=3, **QUICK)
    went_on, write, update = threading.Event(), checkpoint.write, training.update

    def counting(state, config):
        update(state, config)
        if state.step == 5:
            went_on.set()

    def slow(*arguments):
        assert went_on.wait(60)
        write(*arguments)

    monkeypatch.setattr(training, "update", counting)
    monkeypatch.setattr(checkpoint, "write", slow)
    train("tiny", shards=shards, run="long", steps=5, save_every=3, keep=2, **QUICK)
    found, expected = load_file("long/model-000003.safetensors"), load_file(f"short/{runs.MODEL}")
    torch.testing.assert_close(found, expected, atol=0, rtol=0)


@pytest.mark.parametrize("name", ["", runs.MODEL, runs.TRAINING])
def test_fine_tuning_starts_from_every_weight_of_a_run_and_remembers_its_books(name, shards, layout_run):
    other = changed_splits(shards, train="test")
    train("tiny-layout", shards=other, run="tuned", init=layout_run / name, steps=0, **QUICK)
    weights = load_file(f"tuned/{runs.MODEL}")
    assert weights["box_embed"].any()
    torch.testing.assert_close(weights, load_file(layout_run / runs.MODEL), atol=0, rtol=0)
    manifest = read_manifest(shards)
    assert MangaDiffusion.from_pretrained("tuned").training_books == sorted(manifest.train_books + manifest.test_books)


def test_parameters_that_a_user_added_start_fresh_and_are_named(shards, run, monkeypatch, capsys):
    build = layers.Attention.__init__

    def with_a_gain(self, width, heads):
        build(self, width, heads)
        self.gain = torch.nn.Parameter(torch.full((1,), 7.0))

    monkeypatch.setattr(layers.Attention, "__init__", with_a_gain)
    train("tiny", shards=shards, run="tuned", init=run, steps=0, **QUICK)
    assert "start fresh: temporal_transformer_blocks.N.attn1.gain, transformer_blocks.N" in capsys.readouterr().err
    assert load_file(f"tuned/{runs.MODEL}")["transformer_blocks.0.attn2.gain"] == 7


def test_a_run_whose_weights_fit_but_mean_something_else_is_refused(shards, run):
    with pytest.raises(UsageError, match="heads 4, not 2"):
        train("tiny", shards=shards, run="tuned", init=run, heads=2, **QUICK)


def test_another_tracker_gets_numbers_and_settings_but_no_page_or_path(shards, run, monkeypatch):
    heard = []

    class Tracker(accelerate.tracking.GeneralTracker):
        name, requires_logging_directory, tracker = "wandb", False, None

        def store_init_configuration(self, values):
            heard.append(values)

        def log(self, values, step):
            heard.append(values)

    with pytest.raises(UsageError, match="no tracker named 'wnadb'"):
        train("tiny", shards=shards, run="run", log_with=["wnadb"], **QUICK)
    monkeypatch.setitem(accelerate.tracking.LOGGER_TYPE_TO_CLASS, "wandb", lambda _: Tracker())
    accelerate.tracking.LOGGER_TYPE_TO_CLASS["wandb"].requires_logging_directory = False
    monkeypatch.setattr(accelerate.tracking, "_available_trackers", [accelerate.tracking.LoggerType.WANDB])
    train("tiny", shards=shards, run="run", steps=2, init=run, log_with=["wandb"], **QUICK)
    settings, *steps = heard
    assert settings["preset"] == "tiny" and str(run) not in str(settings)
    assert [set(each) for each in steps] == [FIGURES] * 2


def test_a_saved_model_holds_no_local_path_and_draws_once_told_where_its_encoders_are(shards, here):
    parts = save_latte(here / "private")
    train("layout", shards=shards, run="run", steps=1, sample_steps=1, init="private/transformer", **SMALL | parts)
    pipeline = MangaDiffusion.from_pretrained("run")
    pipeline.save_pretrained("saved")
    assert {path.name for path in Path("saved").iterdir()} == {runs.MODEL, "README.md"}
    assert not any(b"private" in path.read_bytes() for path in Path("saved").iterdir())
    assert ModelCard.load("saved/README.md").data.pipeline_tag == "text-to-image"

    story = {"story": "Ruby waves.", "lettering": False}
    generate("run", out="before.png", **story)
    with pytest.raises(Manga109StoryError, match="--text-encoder"):
        generate("saved", out="after.png", **story)
    generate("saved", out="after.png", vae=parts["vae"], text_encoder=parts["text_encoder"], **story)
    assert Path("after.png").read_bytes() == Path("before.png").read_bytes()
    with pytest.raises(UsageError, match="is a training run"):
        pipeline.save_pretrained("run")


def test_a_push_is_private_and_never_goes_to_a_public_repository_unasked(run, monkeypatch):
    repositories, sent = {"me/open": False}, []

    def create(_, name, private, exist_ok):
        repositories.setdefault(name, private)
        return RepoUrl(name)

    def upload(_, repo_id, folder_path, ignore_patterns):
        sent.append((repo_id, {path.name for path in Path(folder_path).iterdir()}))

    monkeypatch.setattr(publishing.HfApi, "create_repo", create)
    monkeypatch.setattr(publishing.HfApi, "upload_folder", upload)
    monkeypatch.setattr(
        publishing.HfApi, "model_info", lambda _, name: SimpleNamespace(private=repositories[name], siblings=[])
    )
    pipeline = MangaDiffusion.from_pretrained(run)
    pipeline.push_to_hub("me/new")
    with pytest.raises(UsageError, match="me/open is public"):
        pipeline.push_to_hub("me/open")
    assert repositories["me/new"] and sent == [("me/new", {runs.MODEL, "README.md"})]


def test_pages_that_are_drawn_in_one_pass_equal_those_drawn_alone(layout_run, monkeypatch):
    story, sizes, draw_pages = " ".join(f"Ruby takes step {n}." for n in range(20)), [], MangaDiffusion.draw_pages
    pipeline = MangaDiffusion.from_pretrained(layout_run)
    pages = [["Ruby."], ["Bolt waves.", "Pip.", "Moss is late."]]
    for seed, together in enumerate(pipeline.draw_pages(pages, [0, 1])):
        alone = pipeline.draw(pages[seed], seed=seed)
        assert together.boxes == alone.boxes
        assert np.abs(np.asarray(together.page, float) - np.asarray(alone.page)).mean() < 0.5

    def watched(self, pages, *arguments, **options):
        sizes.append(len(pages))
        return draw_pages(self, pages, *arguments, **options)

    monkeypatch.setattr(MangaDiffusion, "draw_pages", watched)
    monkeypatch.setitem(run_generator.PAGES_A_PASS, "cpu", 2)
    generate(layout_run, story=story, panels=20, out="story.png")
    assert sizes[0] == 2 and sum(sizes) == len(list(Path().glob("story*.json")))

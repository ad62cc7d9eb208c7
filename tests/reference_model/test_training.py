import errno
import json
import shutil
import signal
import socket
import subprocess
import sys

import pytest
import torch
from filelock import FileLock
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.summary.writer.record_writer import RecordWriter

from manga109story.errors import Manga109StoryError, UsageError
from manga109story.shard_format import read_manifest
from reference_model import MangaDiffusion, checkpoint, runs, train, training
from reference_model.cli import main

QUICK = {"depth": 1, "width": 32, "batch": 4, "steps": 5, "sample_steps": 2, "warmup": 0}


def quick(shards, run, preset="tiny", **changes):
    return train(preset, shards=shards, run=run, **QUICK | changes)


def flags(**settings):
    return [part for name, value in settings.items() for part in (f"--{name.replace('_', '-')}", str(value))]


def state(run):
    return load_file(run / runs.TRAINING)


def assert_same_gradients(run, other):
    """`exp_avg` is the gradients' average. The weights would magnify rounding where a gradient is near zero."""
    found, expected = ({key: each for key, each in state(r).items() if key.endswith("exp_avg")} for r in (run, other))
    torch.testing.assert_close(found, expected, atol=1e-6, rtol=1e-3)


@pytest.fixture(scope="module")
def exact(shards, tmp_path_factory):
    run = tmp_path_factory.mktemp("exact")
    quick(shards, run, precision="fp32")
    return run


def test_the_loss_falls_and_is_logged_with_sample_pages(shards, tmp_path):
    quick(shards, tmp_path, steps=40, save_every=20, learning_rate=1e-2)
    log = EventAccumulator(str(tmp_path / "logs")).Reload()
    loss = [event.value for event in log.Scalars("loss")]
    assert len(loss) == 40
    assert loss[-1] < loss[0] / 2
    assert [event.step for event in log.Images("page")] == [20, 40]


@pytest.mark.parametrize("preset", ["tiny", "tiny-layout"])
def test_an_interrupted_run_resumes_to_the_same_bits(preset, shards, tmp_path, monkeypatch):
    quick(shards, tmp_path / "whole", preset)
    update = training.update

    def interrupted(state, config):
        if state.step == 4:
            raise KeyboardInterrupt
        update(state, config)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(training, "update", interrupted)
        quick(shards, tmp_path / "broken", preset, save_every=3)

    assert quick(shards, tmp_path / "broken", preset, workers=3).resumed == 3
    for name in (runs.MODEL, runs.TRAINING):
        assert (tmp_path / "broken" / name).read_bytes() == (tmp_path / "whole" / name).read_bytes()


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_run_that_is_asked_to_stop_keeps_every_step(stop, shards, exact, tmp_path, monkeypatch):
    update, handler = training.update, signal.getsignal(stop)

    def signalled(state, config):
        if state.step == 2:
            signal.raise_signal(stop)
        update(state, config)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(training, "update", signalled)
        quick(shards, tmp_path, precision="fp32")
    assert signal.getsignal(stop) == handler
    assert quick(shards, tmp_path, precision="fp32").resumed == 4
    assert (tmp_path / runs.MODEL).read_bytes() == (exact / runs.MODEL).read_bytes()


def test_a_full_gpu_is_answered_with_the_flags_that_save_memory(shards, tmp_path, monkeypatch):
    def full(*_):
        raise torch.OutOfMemoryError

    monkeypatch.setattr(training, "losses", full)
    with pytest.raises(Manga109StoryError, match="--checkpoint-activations"):
        quick(shards, tmp_path)


def test_an_extended_run_equals_one_that_was_that_long_from_the_start(shards, exact, tmp_path):
    for steps in (0, 2, 5, 5):
        quick(shards, tmp_path, precision="fp32", steps=steps)
    assert (tmp_path / runs.MODEL).read_bytes() == (exact / runs.MODEL).read_bytes()


@pytest.mark.parametrize("option", [{"accumulate": 3}, {"checkpoint_activations": True}, {"gpu_memory": 0.1}])
def test_saving_memory_does_not_change_the_gradients(option, shards, exact, tmp_path):
    quick(shards, tmp_path, precision="fp32", **option)
    assert_same_gradients(tmp_path, exact)


def test_compiled_blocks_give_the_same_gradients(shards, exact, tmp_path):
    with torch.compiler.set_stance(force_backend="aot_eager"):  # The same graphs, with no need of a C++ compiler.
        quick(shards, tmp_path, precision="fp32", compile=True)
    assert_same_gradients(tmp_path, exact)


def test_two_processes_match_one_even_when_a_rank_runs_short(shards, tmp_path):
    settings = QUICK | {"precision": "fp32", "batch": read_manifest(shards).pages("train") - 1}
    train("tiny", shards=shards, run=tmp_path / "one", **settings)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    launch = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    command = ["train", "tiny", *flags(shards=shards, run=tmp_path / "two", accumulate=2, **settings)]

    done = subprocess.run(
        [*launch, f"--master-port={port}", "-m", "--", "reference_model", *command], capture_output=True, timeout=600
    )

    assert done.returncode == 0, done.stderr
    assert done.stdout.count(b"holds the tiny preset at step 5") == 1
    assert_same_gradients(tmp_path / "two", tmp_path / "one")


def test_resuming_with_another_recipe_is_refused_with_the_difference(shards, exact, tmp_path):
    run = shutil.copytree(exact, tmp_path / "run")
    with pytest.raises(UsageError, match=r"batch 4, not 2; precision 'fp32', not 'bf16'; seed 0, not 1"):
        quick(shards, run, batch=2, seed=1)
    assert (run / runs.TRAINING).read_bytes() == (exact / runs.TRAINING).read_bytes()


def test_resuming_on_other_data_is_refused(shards, exact, tmp_path):
    other = shutil.copytree(shards, tmp_path / "shards", ignore=shutil.ignore_patterns("manifest-*"))
    manifest = read_manifest(other).model_copy(update={"captions": "gpt", "digest": "0123"})
    (other / "manifest.json").write_text(manifest.model_dump_json(), encoding="utf-8")
    with pytest.raises(UsageError, match=r"captions 'annotations', not 'gpt'; data '\w+', not '0123'"):
        quick(other, shutil.copytree(exact, tmp_path / "run"), precision="fp32")


def test_a_nan_stops_the_run_and_leaves_the_last_good_checkpoint(shards, tmp_path, monkeypatch):
    monkeypatch.setattr(training, "learning_rate", lambda _, step: 1e-3 if step < 2 else 1e30)
    with pytest.raises(Manga109StoryError, match="NaN or infinite at step 4"):
        quick(shards, tmp_path, save_every=1)
    assert MangaDiffusion.from_pretrained(tmp_path).step == 2
    assert all(each.abs().max() < 100 for each in state(tmp_path).values())


def test_a_save_that_fails_leaves_the_last_checkpoint_and_the_next_one_clears_up(shards, exact, tmp_path, monkeypatch):
    def full_disk(_, path, __):
        path.write_bytes(b"half")
        raise SafetensorError("No space left on device")

    run = shutil.copytree(exact, tmp_path / "run")
    with monkeypatch.context() as patch, pytest.raises(Manga109StoryError, match="No space"):
        patch.setattr(checkpoint, "save_file", full_disk)
        quick(shards, run, precision="fp32", steps=6)
    assert quick(shards, run, precision="fp32", steps=6).resumed == 5
    assert {path.name for path in run.iterdir()} == {path.name for path in exact.iterdir()}


@pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")
def test_a_disk_that_fills_under_the_log_is_named_without_a_traceback(shards, tmp_path, monkeypatch):
    def write(_, record):
        if b"loss" in record:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(RecordWriter, "write", write)
    with pytest.raises(Manga109StoryError, match=f"{tmp_path.name} is full"):
        quick(shards, tmp_path, steps=1000)


def test_a_model_that_cannot_be_resumed_is_not_overwritten(shards, run, tmp_path):
    shutil.copy(run / runs.MODEL, tmp_path)
    with pytest.raises(UsageError, match="Name a new --run"):
        quick(shards, tmp_path)
    assert (tmp_path / runs.MODEL).read_bytes() == (run / runs.MODEL).read_bytes()


def test_two_trainings_cannot_share_a_run(shards, tmp_path):
    with FileLock(tmp_path / ".lock"), pytest.raises(Manga109StoryError, match="Another training"):
        quick(shards, tmp_path)


def test_a_checkpoint_names_its_preset_and_caption_set(shards, run):
    pipeline = MangaDiffusion.from_pretrained(run)
    assert (pipeline.config.preset, pipeline.captions.name) == ("tiny", "annotations")
    assert pipeline.captions.digest == read_manifest(shards).digest


@pytest.mark.parametrize("name", [runs.MODEL, runs.TRAINING])
def test_either_file_of_a_run_draws_alone_under_any_name(run, name, tmp_path):
    alone = shutil.copy(run / name, tmp_path / "published.safetensors")
    assert MangaDiffusion.from_pretrained(alone)("Aki runs.") == MangaDiffusion.from_pretrained(run)("Aki runs.")


def test_a_newer_damaged_or_missing_checkpoint_is_refused_by_name(run, tmp_path):
    path = tmp_path / runs.MODEL
    with pytest.raises(Manga109StoryError, match="does not exist"):
        MangaDiffusion.from_pretrained(tmp_path)
    save_file({}, path, {runs.HEADER: json.dumps({"format": 3})})
    with pytest.raises(Manga109StoryError, match="checkpoint format 3"):
        MangaDiffusion.from_pretrained(tmp_path)
    path.write_bytes((run / runs.MODEL).read_bytes()[:-9])
    with pytest.raises(Manga109StoryError, match="damaged"):
        MangaDiffusion.from_pretrained(tmp_path)


def test_flags_change_the_preset(shards, tmp_path, capsys):
    assert main(["train", "tiny", "--mask-bubbles", *flags(shards=shards, run=tmp_path, **QUICK)]) == 0
    assert "tiny preset at step 5" in capsys.readouterr().out
    config = runs.read_header(tmp_path / runs.MODEL).config
    assert (config.width, config.mask_bubbles, config.patch) == (32, True, 16)


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        ({"steps": -1}, "steps"),
        ({"heads": 5}, "no multiple of the 5 heads"),
        ({"page_width": 50}, "multiples of a token's 16 pixels"),
        ({"learning_rate": "nan"}, "learning_rate"),
        ({"save_every": 0}, "--save-every"),
        ({"text_width": 64}, "Add --text-width 512"),
    ],
)
def test_a_setting_that_cannot_work_is_wrong_usage(wrong, cause, shards, tmp_path, capsys):
    assert main(["train", "tiny", *flags(shards=shards, run=tmp_path, **QUICK | wrong)]) == 2
    assert cause in capsys.readouterr().err
    assert not (tmp_path / runs.MODEL).exists()

"""The full-size presets' path, through small random stand-ins for Latte, the VAE and T5."""

import shlex
import shutil

import pytest
import torch
from safetensors.torch import load_file, save_file

from manga109story.errors import Manga109StoryError, UsageError
from manga109story.shard_format import read_manifest
from manga109story.shard_format import reader as shard_reader
from reference_model import MangaDiffusion, encode, runs, train
from reference_model.cli import main
from reference_model.encoders import Encoders
from testbed.stand_ins import SMALL, save_latte


@pytest.fixture(scope="module")
def encoders(tmp_path_factory):
    return save_latte(tmp_path_factory.mktemp("latte"))


@pytest.fixture(scope="module")
def settings(encoders):
    return SMALL | encoders | {"init": encoders["vae"].with_name("transformer"), "steps": 2, "sample_steps": 2}


@pytest.fixture(scope="module")
def encoded(shards, encoders, tmp_path_factory):
    return encode("paper", shards=shards, out=tmp_path_factory.mktemp("encoded"), **encoders).out


@pytest.mark.parametrize("preset", ["paper", "paper-no-bubbles", "layout"])
def test_encoded_shards_train_to_the_same_bits_with_no_encoder_in_the_loop(
    preset, shards, encoded, settings, tmp_path, monkeypatch
):
    train(preset, shards=shards, run=tmp_path / "plain", **settings)
    monkeypatch.delattr(Encoders, "t5")
    train(preset, shards=encoded, run=tmp_path / "cached", **settings)
    assert (tmp_path / "plain" / runs.MODEL).read_bytes() == (tmp_path / "cached" / runs.MODEL).read_bytes()


@pytest.mark.parametrize(("preset", "panels"), [("paper", 2), ("layout", 2), ("pixart", 1)])
def test_a_latent_preset_draws_a_page(preset, panels, shards, settings, tmp_path):
    train(preset, shards=shards, run=tmp_path, **settings)
    drawing = MangaDiffusion.from_pretrained(tmp_path)("Ruby wakes. Bolt waves.")
    assert (drawing.page.size, len(drawing.panels), len(drawing.boxes)) == ((48, 64), panels, panels)
    assert " ".join(drawing.scripts) == "Ruby wakes. Bolt waves."


def test_a_run_draws_with_encoders_that_have_moved(shards, settings, tmp_path):
    before = shutil.copytree(settings["vae"], tmp_path / "vae")
    train("paper", shards=shards, run=tmp_path, **settings | {"vae": before})
    expected = MangaDiffusion.from_pretrained(tmp_path).draw(["Ruby."])
    assert MangaDiffusion.from_pretrained(tmp_path, vae=before.rename(tmp_path / "moved")).draw(["Ruby."]) == expected


def test_training_starts_from_the_pretrained_weights(encoded, settings, tmp_path):
    train("layout", shards=encoded, run=tmp_path, **settings | {"steps": 0})
    weights = load_file(tmp_path / runs.MODEL)
    assert not weights.pop("box_embed").any()
    assert not weights.pop("figure_embed.weight").any()
    torch.testing.assert_close(weights, load_file(settings["init"] / "diffusion_pytorch_model.safetensors"))


@pytest.mark.parametrize(("change", "cause"), [("deeper", "lacks"), ("empty", "lacks"), ("absent", "not a folder")])
def test_missing_weights_are_an_error_and_never_a_random_start(change, cause, encoded, settings, tmp_path):
    changes = {"deeper": {"depth": 3}, "empty": {"init": tmp_path}, "absent": {"init": tmp_path / "nowhere"}}
    with pytest.raises(Manga109StoryError, match=cause):
        train("paper", shards=encoded, run=tmp_path / "run", **settings | changes[change])
    assert not (tmp_path / "run" / runs.MODEL).exists()


def test_encoding_goes_on_from_the_tars_that_are_finished(shards, encoded, encoders, tmp_path):
    out, manifest = shutil.copytree(encoded, tmp_path / "out"), read_manifest(encoded)
    lost = manifest.splits["train"][-1]
    (out / lost.file).unlink()
    (out / "manifest.json").unlink()
    result = encode("layout", shards=shards, out=out, **encoders)
    assert result.reused == result.pages - lost.pages
    assert read_manifest(out) == manifest


def test_a_tar_that_was_damaged_is_encoded_again_and_never_listed(shards, encoded, encoders, tmp_path):
    out, manifest = shutil.copytree(encoded, tmp_path / "out"), read_manifest(encoded)
    tar = out / manifest.splits["train"][0].file
    tar.write_bytes(tar.read_bytes()[:-20_000])
    encode("paper", shards=shards, out=out, **encoders)
    assert read_manifest(out) == manifest
    assert tar.read_bytes() == (encoded / tar.name).read_bytes()


@pytest.mark.parametrize("part", ["text_encoder", "vae"])
def test_an_encoder_that_lacks_a_weight_is_refused_and_never_partly_random(part, shards, encoders, tmp_path):
    folder = shutil.copytree(encoders["vae"].parent, tmp_path / "latte") / part
    (file,) = folder.glob("*.safetensors")
    weights = {key: each.clone() for key, each in load_file(file).items()}
    del weights[max(key for key in weights if key.startswith("encoder."))]
    save_file(weights, file, {"format": "pt"})
    with pytest.raises(Manga109StoryError, match=f"{part} holds no .* lacks"):
        encode("paper", shards=shards, out=tmp_path / "out", **encoders | {part: folder})


def test_the_next_command_that_encode_suggests_accepts_its_shards(shards, encoded, encoders, here):
    suggested = shlex.split(str(encode("paper", shards=shards, out=encoded, **encoders)).partition("mangadiffusion")[2])
    small = ["--depth=1", "--width=32", "--heads=2", "--init=random", "--steps=0", "--sample-steps=1"]
    assert main([*suggested, *small]) == 0


def test_encoded_shards_keep_the_test_pages(shards, encoded):
    assert (
        [page for page, _ in shard_reader.pages(encoded, "test")]
        == [page for page, _ in shard_reader.pages(shards, "test")]
        != []
    )


def test_encoded_shards_that_do_not_fit_the_preset_are_refused(encoded, settings, tmp_path):
    with pytest.raises(UsageError, match="max_tokens 300, not 20"):
        train("paper", shards=encoded, run=tmp_path, **settings | {"max_tokens": 20})
    with pytest.raises(UsageError, match="whole_page False, not True"):
        train("pixart", shards=encoded, run=tmp_path, **settings)


def test_encoding_never_replaces_other_shards(shards, encoded, encoders):
    for out in (shards, encoded):
        with pytest.raises(UsageError, match="Name a new or empty folder"):
            encode("paper", shards=shards, out=out, max_tokens=20, **encoders)

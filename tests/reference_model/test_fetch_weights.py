import shutil
from pathlib import Path

import pytest

from manga109story.errors import Manga109StoryError
from reference_model.commands.fetch_weights import fetch_weights
from reference_model.config import TINY
from reference_model.encoders import fetch_t5


def test_the_presets_t5_is_left_where_training_looks_for_it(capsys):
    fetch_weights("tiny", metrics=False)
    folder = Path(capsys.readouterr().out.removeprefix("T5: ").strip())
    assert folder == fetch_t5(TINY.text_encoder)[0] and (folder / "model.safetensors").is_file()


@pytest.mark.parametrize("lost", ["text_encoder", "tokenizer", "vae", "init"])
def test_weights_that_cannot_be_had_are_named(lost, tmp_path):
    for name in "text_encoder", "tokenizer", "vae", "init":
        (tmp_path / name).mkdir()
    shutil.rmtree(tmp_path / lost)
    with pytest.raises(Manga109StoryError, match=rf"{lost} \(.*\) is not a folder"):
        fetch_weights("paper", metrics=False, **{name: tmp_path / name for name in ("text_encoder", "vae", "init")})


def test_a_metrics_network_that_cannot_be_had_is_an_error(tmp_path):
    with pytest.raises(Manga109StoryError, match=r"(?s)No inception.*No clip.*No dino.*No siglip"):
        fetch_weights(
            "tiny", inception=tmp_path / "absent.pt", **dict.fromkeys(["clip", "dino", "siglip"], str(tmp_path))
        )

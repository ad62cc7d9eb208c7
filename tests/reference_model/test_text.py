"""What T5 is given, and that runs and encodings keep their treatment of text."""

import json
import shutil
from pathlib import Path

import pytest
import torch

from manga109story.errors import UsageError
from manga109story.shard_format import read_manifest, reader
from manga109story.shard_format.folder import commit, write_tar
from reference_model import MangaDiffusion, encode, runs, train
from reference_model.config import configure
from reference_model.encoders import Encoders
from testbed.stand_ins import SMALL, save_latte

QUICK = {"init": "random", "steps": 1, "batch": 2, "sample_steps": 1}


@pytest.fixture(scope="module")
def encoders(tmp_path_factory):
    return save_latte(tmp_path_factory.mktemp("latte"))


@pytest.fixture(scope="module")
def japanese(shards, tmp_path_factory):
    """One page, whose first caption is Japanese and whose second is too long."""
    folder, manifest = tmp_path_factory.mktemp("japanese"), read_manifest(shards)
    samples = (each for tar in manifest.splits["train"] for each in reader.samples(shards, tar))
    sample = next(each for each in samples if len(json.loads(each["json"])["panels"]) > 1)
    row = json.loads(sample["json"])
    row["panels"] = [row["panels"][0] | {"caption": "陽子 waves."}, row["panels"][1] | {"caption": "Far. " * 400}]
    tar = write_tar(folder, "train", [sample | {"json": json.dumps(row).encode()}])
    commit(folder, manifest.model_copy(update={"splits": {"train": [tar]}}))
    return folder


@pytest.mark.parametrize("names", [("陽子", "洋子"), ("민수", "지우"), ("Юля", "Яша"), ("ケン", "リサ")])
def test_two_names_in_another_script_stay_two(names, run):
    pipeline = MangaDiffusion.from_pretrained(run)
    assert pipeline.draw([f"{names[0]} waves."]).page != pipeline.draw([f"{names[1]} waves."]).page


def test_full_size_presets_lower_the_case_and_the_tiny_ones_keep_it(encoders):
    paper, tiny = (Encoders(each, torch.device("cpu")) for each in (configure("paper", **encoders), configure("tiny")))
    assert paper.caption("Ruby WAVES.").equal(paper.caption("ruby waves."))
    assert tiny.treated("Ruby WAVES.") == "Ruby WAVES."


def test_encode_and_train_say_how_much_was_romanised_or_cut(japanese, encoders, here, capsys):
    reports = [str(encode("paper", shards=japanese, out="encoded", **encoders))]
    for shards in japanese, "encoded":
        train("paper", shards=shards, run=f"run{len(reports)}", **SMALL | encoders | QUICK)
        reports.append(capsys.readouterr().err)
    for report in reports:
        assert report.count("1 of 2 caption(s) are over 300 tokens") == 1
        assert report.count("1 of 2 caption(s) have characters that T5 cannot read, and were romanised") == 1


def test_an_encoding_that_records_no_treatment_keeps_text_as_written(japanese, encoders, here):
    encode("paper", shards=japanese, out="encoded", romanise=False, lowercase=False, **encoders)
    assert not {"romanise", "lowercase"} & set(read_manifest("encoded").encoding)  # As in format 1.
    assert encode("paper", shards=japanese, out="encoded", **encoders).reused == 1
    train("paper", shards="encoded", run="run", **SMALL | encoders | QUICK)
    assert MangaDiffusion.from_pretrained("run").encoders.treated("Aki 陽子") == "Aki 陽子"
    with pytest.raises(UsageError, match="lowercase False, not True"):
        train("paper", shards="encoded", run="other", lowercase=True, **SMALL | encoders | QUICK)


def test_a_checkpoint_of_format_1_keeps_text_as_written_when_it_resumes(here):
    shutil.unpack_archive(Path(__file__).parents[1] / "stored" / "format-1.zip", here)
    train("tiny-layout", shards="shards", run="run", steps=3, depth=1, width=8, heads=1, batch=2, sample_steps=2)
    assert not runs.read_header(Path("run", runs.MODEL)).config.romanise


def test_a_text_encoder_that_is_no_t5_is_refused_by_name(shards, tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "clip_text_model"}')
    with pytest.raises(UsageError, match="is a clip_text_model model, and the text encoder must be a T5"):
        train("tiny", shards=shards, run=tmp_path / "run", text_encoder=tmp_path)

import json
import shutil
from pathlib import Path

import pytest
from safetensors import safe_open
from safetensors.torch import load_file, save_file

import manga109story
from manga109story.errors import Manga109StoryError
from reference_model import evaluate
from reference_model.cli import main

pytestmark = pytest.mark.usefixtures("here")

QUICK = {"limit": 1, "inception": "absent.pt", "clip": ".", "dino": ".", "siglip": "."}


@pytest.fixture
def trained_book(books):
    return (books / "books.txt").read_text(encoding="utf-8").split()[1]


def write_shards(source, test_book, folder="shards"):
    manga109story.build(source, test_books=[test_book])
    manga109story.shards(folder)
    return folder


@pytest.fixture
def run_without_books(run, here):
    """As a checkpoint of format 1, which does not record its training books."""
    with safe_open(run / "model.safetensors", "pt") as file:
        ((key, header),) = file.metadata().items()
    header = {name: value for name, value in json.loads(header).items() if name != "books"} | {"format": 1}
    save_file(load_file(run / "model.safetensors"), "old.safetensors", {key: json.dumps(header)})
    return "old.safetensors"


def test_a_training_book_is_refused_by_name_whatever_the_user_says(books, run, trained_book):
    with pytest.raises(Manga109StoryError, match=f"was trained on {trained_book}"):
        evaluate(run=run, shards=write_shards(books, trained_book), unseen_books=[trained_book], **QUICK)
    assert not Path("evaluation").exists()


def test_a_training_book_is_refused_under_another_title(release, run, trained_book):
    (release / "images" / trained_book).rename(release / "images" / "Renamed")
    for path in [*release.glob(f"*/{trained_book}.xml"), release / "books.txt"]:
        text = path.read_text(encoding="utf-8").replace(trained_book, "Renamed")
        path.rename(path.with_name(path.name.replace(trained_book, "Renamed"))).write_text(text, encoding="utf-8")
    with pytest.raises(Manga109StoryError, match="was trained on Renamed"):
        evaluate(run=run, shards=write_shards(release, "Renamed"), **QUICK)


def test_a_run_with_no_record_is_scored_on_the_test_books_of_its_own_shards(books, shards, run_without_books):
    assert evaluate(run=run_without_books, shards=shards, **QUICK).pages == 1
    shutil.copytree(shards, "shards")
    manga109story.example("more", books=3, spreads=1, seed=0)
    assert evaluate(run=run_without_books, shards=write_shards("more", "CloudPicnic"), **QUICK).pages == 1


def test_a_run_with_no_record_needs_the_users_word_on_other_books(books, run_without_books, trained_book, capsys):
    flags = [f"--{name}={value}" for name, value in QUICK.items()]
    command = ["evaluate", "--run", run_without_books, "--shards", write_shards(books, trained_book), *flags]
    assert main(command) == 1
    assert f"may have been trained on {trained_book}" in capsys.readouterr().err
    assert main([*command, "--unseen-books", trained_book]) == 0

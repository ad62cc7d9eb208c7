"""A run whose shards are written again or lost, and whose books are moved to another split or renamed."""

import json
import shutil
from pathlib import Path

import pytest
from PIL import Image
from safetensors.torch import load_file, save_file

import manga109story
from manga109story.errors import Manga109StoryError, UsageError
from manga109story.shard_format import read_manifest
from manga109story.shard_format import reader as shard_reader
from reference_model import MangaDiffusion, data, encode, evaluate, runs, train, training
from testbed.stand_ins import SMALL, save_latte

QUICK = {"depth": 1, "width": 32, "batch": 2, "sample_steps": 1, "warmup": 0}
NO_NETWORKS = {"limit": 1, "inception": "absent.pt", "clip": ".", "dino": ".", "siglip": "."}


@pytest.fixture
def titles(books, here):
    """The training book and the test book of `shards/`, which this writes."""
    trained, tested = (books / "books.txt").read_text(encoding="utf-8").split()
    manga109story.build(books, test_books=[tested])
    manga109story.shards("shards")
    return trained, tested


def swap_the_splits(books, titles):
    manga109story.build(books, test_books=titles[:1])
    manga109story.shards("shards")


def checkpoint(run):
    return Path(run, runs.TRAINING).read_bytes()


def after_step(monkeypatch, step, action):
    update = training.update

    def update_and_act(state, config):
        update(state, config)
        if state.step == step:
            action()

    monkeypatch.setattr(training, "update", update_and_act)
    monkeypatch.setattr(data, "IN_MEMORY_BYTES", 0)  # Each epoch reads the tars, as at full size.


def test_a_run_finishes_and_resumes_on_the_shards_that_it_began_on(books, titles, monkeypatch, capsys):
    assert not train("tiny", shards="shards", run="whole", steps=9, **QUICK).note
    after_step(monkeypatch, 1, lambda: swap_the_splits(books, titles))
    train("tiny", shards="shards", run="parts", steps=6, **QUICK)

    resumed = train("tiny", shards="shards", run="parts", steps=9, **QUICK)

    assert checkpoint("parts") == checkpoint("whole")
    assert all("newer shards" in text and "new --run" in text for text in (str(resumed), capsys.readouterr().err))
    train("tiny", shards="shards", run="new", steps=0, **QUICK)
    assert [MangaDiffusion.from_pretrained(run).training_books for run in ("parts", "new")] == [[t] for t in titles]


def test_a_run_resumes_after_newer_shards_were_encoded_into_its_folder(books, titles, here):
    encoders = save_latte(here / "latte")
    settings = SMALL | encoders | {"shards": "encoded", "init": "random", "batch": 2, "sample_steps": 1}
    encode("paper", shards="shards", out="encoded", **encoders)
    train("paper", run="whole", steps=4, **settings)
    train("paper", run="parts", steps=2, **settings)
    swap_the_splits(books, titles)

    assert "--remove-earlier" in str(encode("paper", shards="shards", out="encoded", **encoders))
    assert read_manifest("encoded").train_books == [titles[1]]
    assert "newer shards" in train("paper", run="parts", steps=4, **settings).note
    assert checkpoint("parts") == checkpoint("whole")

    encode("paper", shards="shards", out="encoded", remove_earlier=True, **encoders)
    with pytest.raises(UsageError, match="was trained with data"):
        train("paper", run="parts", steps=5, **settings)


def test_encoding_gives_validation_pages_their_tensors(shards, here):
    manifest = read_manifest(shutil.copytree(shards, "shards"))
    splits = {"train": manifest.splits["train"], "validation": manifest.splits["test"]}
    Path("shards/manifest.json").write_text(manifest.model_copy(update={"splits": splits}).model_dump_json(), "utf-8")
    encode("paper", shards="shards", out="encoded", **save_latte(here / "latte"))
    tars = read_manifest("encoded").splits["validation"]
    found = [sample for tar in tars for sample in shard_reader.samples("encoded", tar)]
    assert len(found) == manifest.pages("test")
    assert all("safetensors" in sample for sample in found)


@pytest.mark.parametrize("workers", [0, 2])
def test_a_run_saves_every_step_before_it_dies_of_a_read_error(workers, titles, monkeypatch):
    train("tiny", shards="shards", run="whole", steps=12, **QUICK)
    after_step(monkeypatch, 4, lambda: Path("shards").rename("unmounted"))
    with pytest.raises(Manga109StoryError, match=r"tar cannot be read"):
        train("tiny", shards="shards", run="parts", steps=12, workers=workers, **QUICK)
    Path("unmounted").rename("shards")
    assert train("tiny", shards="shards", run="parts", steps=12, **QUICK).resumed >= 4
    assert checkpoint("parts") == checkpoint("whole")


def pages(shards, split):
    return [page for page, _ in shard_reader.pages(shards, split)]


def test_a_checkpoint_finds_its_training_book_in_another_split(books, titles):
    train("tiny", shards="shards", run="run", steps=1, **QUICK)
    pipeline = MangaDiffusion.from_pretrained("run")
    assert pipeline.trained_on(pages("shards", "test")) == []
    swap_the_splits(books, titles)
    assert pipeline.trained_on(pages("shards", "test")) == pipeline.training_books == [titles[0]]


def test_a_checkpoint_finds_its_training_book_under_another_title(books, titles):
    for number, title in enumerate(titles):
        shutil.copytree(books / "images" / title, f"own/book{number}")
    manga109story.build("own", test_books=["book1"], workspace="before")
    manga109story.shards("own-shards", workspace="before")
    train("tiny", shards="own-shards", run="run", steps=1, **QUICK)
    Path("own/book0").rename("own/renamed")
    manga109story.build("own", test_books=["renamed"], workspace="after")
    manga109story.shards("renamed-shards", workspace="after")

    pipeline = MangaDiffusion.from_pretrained("run")
    assert pipeline.trained_on(pages("renamed-shards", "test") + pages("renamed-shards", "train")) == ["renamed"]


def add_ocr(book):
    size = dict(zip(("img_width", "img_height"), Image.open(min(book.iterdir())).size, strict=True))
    blocks = [{"box": [x, 100, x + 40, 200], "lines": ["はい"]} for x in (100, size["img_width"] - 140)]
    found = [size | {"img_path": path.name, "blocks": blocks} for path in book.iterdir()]
    book.with_suffix(".mokuro").write_text(json.dumps({"version": "0.2.1", "pages": found}), "utf-8")


def add_comments(book):
    for path in book.iterdir():
        content = path.read_bytes()
        path.write_bytes(content[:2] + b"\xff\xfe\x00\x06\xff\xdahi" + content[2:])


@pytest.mark.parametrize("change", [add_ocr, add_comments])
def test_a_renamed_training_book_is_not_scored_when_its_fingerprints_have_changed(change, books, here):
    for number, book in enumerate(sorted((books / "images").iterdir())):
        Path(f"own/book{number}").mkdir(parents=True)
        for path in sorted(book.iterdir())[-2:]:
            with Image.open(path) as spread:  # A single page is stored as it came, tags and all.
                spread.crop((0, 0, spread.width // 2, spread.height)).save(f"own/book{number}/{path.stem}.jpg")
    manga109story.build("own", test_books=["book1"], workspace="before")
    manga109story.shards("shards", workspace="before")
    train("tiny", shards="shards", run="run", steps=1, **QUICK)
    change(Path("own/book0").rename("own/renamed"))
    manga109story.build("own", test_books=["renamed"], workspace="after")
    manga109story.shards("changed", workspace="after")

    before, after = ({page.fingerprint for page in pages(*each)} for each in (("shards", "train"), ("changed", "test")))
    assert before.isdisjoint(after)
    with pytest.raises(Manga109StoryError, match="was trained on renamed"):
        evaluate(run="run", shards="changed", **NO_NETWORKS)


def test_a_run_that_comes_from_one_of_format_1_is_not_scored_on_that_ones_training_book(books, titles):
    seen, short = titles[0], QUICK | {"steps": 0}
    train("tiny", shards="shards", run="run", **short)
    path = Path("run", runs.MODEL)
    header = runs.read_header(path).model_dump(mode="json", exclude={"books", "unlisted"}) | {"format": 1}
    save_file(load_file(path), "old.safetensors", {runs.HEADER: json.dumps(header)})
    manga109story.build(books, test_books=[seen])
    manga109story.shards("swapped")
    train("tiny", shards="swapped", run="tuned", init="old.safetensors", **short)
    train("tiny", shards="swapped", run="again", init="tuned", **short)
    train("tiny", shards="shards", run="same", init="old.safetensors", **short)

    for run in ("tuned", "again"):
        with pytest.raises(Manga109StoryError, match=f"may have been trained on {seen}"):
            evaluate(run=run, shards="swapped", **NO_NETWORKS)
    assert evaluate(run="tuned", shards="swapped", unseen_books=[seen], **NO_NETWORKS).pages == 1
    assert evaluate(run="same", shards="shards", **NO_NETWORKS).pages == 1


def test_a_missing_vae_stops_training_on_encoded_shards_before_its_first_step(shards, here):
    encoders = save_latte(here / "latte")
    encode("paper", shards=shards, out="encoded", **encoders)
    shutil.rmtree(encoders["vae"])
    with pytest.raises(Manga109StoryError, match="the VAE"):
        train("paper", shards="encoded", run="run", steps=1, init="random", **SMALL | encoders)
    assert not Path("run", runs.TRAINING).exists()


def test_a_checkpoint_of_format_1_learns_its_books_from_its_shards_when_it_resumes(here):
    shutil.unpack_archive(Path(__file__).parents[1] / "stored" / "format-1.zip", here)
    assert MangaDiffusion.from_pretrained("run").training_books is None
    train("tiny-layout", shards="shards", run="run", steps=2, depth=1, width=8, heads=1, batch=2, sample_steps=2)
    pipeline, trained = MangaDiffusion.from_pretrained("run"), pages("shards", "train")
    assert pipeline.training_books == [trained[0].book]
    assert pipeline.trained_on([trained[0].model_copy(update={"book": "Renamed"})]) == ["Renamed"]

import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

import manga109story
import reference_model
from manga109story.workspace.folder import Workspace

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.register_profile("long", deadline=None, database=None, max_examples=2000)  # For --hypothesis-profile.
settings.load_profile("seeded")
SLOWEST = ("test_tutorial.py", "test_processes.py", "test_kills_and_full_disks.py", "test_faults.py")


def pytest_collection_modifyitems(items):
    """The slowest files start first, so that no process is left to run one alone at the end."""
    items.sort(key=lambda item: item.path.name not in SLOWEST)


@pytest.fixture(scope="session", autouse=True)
def _private_caches(tmp_path_factory):
    """Keep the tests out of the user's own workspace and `datasets` cache."""
    import datasets

    os.environ.pop("MANGA109STORY_WORKSPACE", None)
    cache = tmp_path_factory.mktemp("datasets")
    os.environ["HF_DATASETS_CACHE"] = str(cache)
    datasets.config.HF_DATASETS_CACHE = cache
    datasets.disable_progress_bars()


@pytest.fixture(scope="session")
def shared():
    """Real data that may not be committed: OpenMantra pages and Manga109Dialog."""
    path = Path(__file__).parents[2] / "shared" / "data"
    if not path.is_dir():
        pytest.skip("needs ../shared/data")
    return path


@pytest.fixture(scope="session")
def books(tmp_path_factory):
    """Two example books. Read-only; `release` is a copy to change."""
    folder = tmp_path_factory.mktemp("example") / "books"
    manga109story.example(folder, books=2, spreads=3, seed=0)
    return folder


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def release(books, here):
    return Path(shutil.copytree(books, here / "release"))


@pytest.fixture
def workspace(books, here):
    manga109story.build(books)
    return Workspace.open()


@pytest.fixture(scope="session")
def shards(books, tmp_path_factory):
    """Shards of the example books: one book to train on, and one to test. Read-only."""
    folder = tmp_path_factory.mktemp("shards")
    test_book = (books / "books.txt").read_text(encoding="utf-8").split()[0]
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        manga109story.build(books, test_books=[test_book], workspace=folder / "workspace")
        manga109story.shards(folder / "shards", workspace=folder / "workspace")
    return folder / "shards"


def _few_steps(preset, shards, tmp_path_factory):
    pytest.importorskip("torch").set_num_threads(1)
    folder = tmp_path_factory.mktemp(preset)
    small = {"depth": 1, "width": 32, "batch": 2, "sample_steps": 3}
    reference_model.train(preset, shards=shards, run=folder, steps=5, warmup=0, learning_rate=0.02, **small)
    return folder


@pytest.fixture(scope="session")
def run(shards, tmp_path_factory):
    """A small `tiny` after a few steps, which draws noise. Read-only."""
    return _few_steps("tiny", shards, tmp_path_factory)


@pytest.fixture(scope="session")
def layout_run(shards, tmp_path_factory):
    """The same for `tiny-layout`."""
    return _few_steps("tiny-layout", shards, tmp_path_factory)

"""Read-only and full disks. They are real mounts, in a namespace that ends with the test's own process."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from datasets import load_dataset

import manga109story
from tests.handmade import write_set

ROOT = Path(manga109story.__file__).parents[1]
PRIVATE = ["unshare", "--map-root-user", "--mount"]


@pytest.fixture
def mounted(here):
    """Run Python after a `mount` with these arguments."""
    trial = [*PRIVATE, "mount", "-t", "tmpfs", "trial", here]
    if not shutil.which("unshare") or subprocess.run(trial, capture_output=True).returncode:
        pytest.skip("needs a mount namespace")

    def run(mount, script):
        start = f"import subprocess\nsubprocess.run({['mount', *map(str, mount)]}, check=True)\n"
        environment = os.environ | {"PYTHONPATH": str(ROOT), "XDG_CACHE_HOME": str(here / "cache")}
        subprocess.run([*PRIVATE, sys.executable, "-c", start + script], check=True, env=environment)

    return run


READ = """
import pytest
from datasets import load_dataset
from manga109story import *
from manga109story.errors import Manga109StoryError

link({0!r})
assert load_dataset("manga109story")["train"][0]["image"].height == load()["train"][0]["image"].height == 1170
assert status().published.pages > shards("shards").manifest.pages("train") > 0
export("out")
with pytest.raises(Manga109StoryError, match="is read-only"):
    clean()
"""


@pytest.mark.parametrize("same_path", [True, False])
def test_a_read_only_workspace_serves_and_its_link_never_gives_a_superseded_build(
    workspace, here, monkeypatch, mounted, same_path
):
    seen, mine = workspace.root if same_path else here / "mount", here.with_name(f"{here.name}-mine")
    seen.mkdir(exist_ok=True)
    mine.mkdir()
    monkeypatch.chdir(mine)
    mounted(["--bind", "-o", "ro", workspace.root, seen], READ.format(str(seen)))
    assert list(load_dataset("out")) == ["train", "test"]
    monkeypatch.chdir(here)
    write_set("mine")
    monkeypatch.chdir(mine)
    if same_path:
        assert set(load_dataset("manga109story")["train"]["story"]) == {"mine"}
        return
    seen.rmdir()
    seen.symlink_to(workspace.root)
    with pytest.raises(FileNotFoundError, match="run-manga109story-link-again"):
        load_dataset("manga109story")


FILL = """
import os, pytest
from datasets import load_dataset
from manga109story import *
from manga109story.workspace.folder import Workspace
from tests import handmade, made_up

os.chdir("small")
build({0!r})
build(handmade.write_book(Workspace.open().root.parents[1] / "m", "A", [handmade.plain_spread(0)]))
for page in handmade.built():
    made_up.caption(Workspace.open(), "paid", page, story="Paid for.")
with pytest.raises(OSError, match="No space"), open("filler", "wb", buffering=0) as file:
    while True:
        file.write(bytes(4096))
assert "no room" not in clean()
row = load_dataset("manga109story")["train"][0]
assert (row["story"], row["image"].height) == ("Paid for.", handmade.HEIGHT)
"""


def test_clean_frees_a_disk_that_captions_filled_and_then_publishes_them(books, here, mounted):
    (here / "small").mkdir()
    mounted(["-t", "tmpfs", "-o", "size=12m", "small", here / "small"], FILL.format(str(books)))

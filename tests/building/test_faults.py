"""Killing the writing commands, filling the disk under them, and running two at once."""

import errno
import itertools
import os
import subprocess
import sys
from pathlib import Path

import pytest
from datasets import load_dataset

import manga109story
from manga109story.cli import main
from manga109story.errors import Manga109StoryError
from tests.handmade import built, mark, plain_spread, write_book, write_set

# Every write ends in a rename, so dying before the n-th one reaches every state that a kill can leave.
DIE_AT_RENAME = """
import itertools, os, sys
from manga109story.cli import main
count, replace = itertools.count(), os.replace
os.replace = lambda *paths: os._exit(9) if next(count) == int(sys.argv[1]) else replace(*paths)
sys.exit(main(sys.argv[2:]))
"""


def version(root, words):
    for title in "AB":
        write_book(root, title, [[*plain_spread(0), mark("text", "t", (300, 20, 340, 80), words)]])
    return str(root)


def stories(dataset="manga109story"):
    return [row["story"] for split in load_dataset(dataset, streaming=True).values() for row in split]


def killed(at, *arguments):
    return subprocess.run([sys.executable, "-c", DIE_AT_RENAME, str(at), *arguments], capture_output=True).returncode


def full_disk(at, *arguments):
    count, replace = itertools.count(), os.replace

    def refuse(*paths):
        if next(count) >= at:
            raise OSError(errno.ENOSPC, "No space left on device")
        replace(*paths)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "replace", refuse)
        return main(list(arguments))


@pytest.mark.parametrize("fault", [killed, full_disk])
def test_a_broken_build_leaves_the_old_dataset_and_a_rerun_gives_the_new(here, fault):
    for at in itertools.count(step=2 if fault is killed else 1):
        manga109story.build(version(here / "m", f"old {at}"))
        old = stories()
        if fault(at, "build", version(here / "m", f"new {at}")) == 0:
            break
        assert stories() == old
        manga109story.build("m")
        assert stories() == [story.replace("old", "new") for story in old]
    assert at > 5


@pytest.mark.parametrize("fault", [killed, full_disk])
def test_a_broken_export_leaves_the_old_one(here, fault):
    manga109story.build(version(here / "m", "words"))
    write_set("mine")
    for at in itertools.count():
        manga109story.export("out", "annotations")
        old = stories("out")
        if fault(at, "export", "out") == 0:
            break
        assert stories("out") == old
    assert (at > 2, set(stories("out"))) == (True, {"mine"})
    assert not list(Path("out").rglob("*.partial"))


@pytest.mark.parametrize(("format", "earlier"), [("parquet", False), ("chat", False), ("chat", True)])
def test_an_export_that_is_half_written_refuses_to_load(here, format, earlier):
    manga109story.build(version(here / "m", "words"))
    if earlier:
        manga109story.export("out", format=format)
    write_set("mine")
    assert full_disk(2 if earlier else 3, "export", "out", "--format", format) == 1
    with pytest.raises(FileNotFoundError, match="unfinished-run-manga109story-export-again"):
        load_dataset("out")
    manga109story.export("out", format=format)
    assert list(load_dataset("out")) == ["train", "test"]


def test_a_full_disk_is_named_by_the_file_that_did_not_fit(workspace, here, capsys):
    assert full_disk(0, "export", "elsewhere") == 1
    assert "The disk that holds elsewhere is full" in capsys.readouterr().err


def test_clean_frees_a_full_disk_and_spares_files_that_it_did_not_make(books, workspace, here):
    old, mine = workspace.root / built()[0].image, workspace.root / "images" / "scan.jpg"
    mine.write_text("mine")
    manga109story.build(version(here / "m", "words"))
    assert full_disk(0, "clean") == 0
    assert (old.exists(), mine.exists(), len(stories())) == (False, True, 4)


def test_damaged_records_are_named_and_the_advice_mends_them(books, workspace):
    before, records = built(), workspace.root / workspace.books()[0].records
    records.write_bytes(records.read_bytes().splitlines()[0])
    with pytest.raises(Manga109StoryError, match="Delete it"):
        built()
    records.unlink()
    manga109story.build(books)
    assert built() == before


def test_two_builds_on_one_workspace_take_turns(books, here):
    command = [sys.executable, "-m", "manga109story", "build", books]
    builds = [subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) for _ in range(2)]
    assert [each.wait() for each in builds] == [0, 0]
    assert stories() == [page.story for page in built()]


def test_a_stream_in_progress_is_not_broken_by_a_rebuild(books, here):
    manga109story.build(books, test_books=[])
    expected = [page.width for page in built()]
    stream = iter(load_dataset("manga109story", streaming=True)["train"])
    first = next(stream)
    manga109story.build(version(here / "m", "other"))
    assert [row["image"].width for row in (first, *stream)] == expected


def test_japanese_paths_and_text_survive_a_locale_that_is_not_utf_8(here, monkeypatch):
    (here / "机 100%25").mkdir()
    monkeypatch.chdir(here / "机 100%25")
    write_book(Path("漫画 [1]"), "ぼく", [[*plain_spread(0), mark("text", "t", (300, 20, 340, 80), "やあ")]])
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    for arguments in (
        ["build", "漫画 [1]", "--test-books", "ぼく"],
        ["status"],
        ["export", "出力"],
        ["shards", "断片"],
    ):
        done = subprocess.run([sys.executable, "-m", "manga109story", *arguments], env=ascii_only, capture_output=True)
        assert done.returncode == 0, done.stderr
    assert load_dataset("manga109story")["test"][0]["panels"][0]["texts"][0]["text"] == "やあ"
    assert stories("出力") == stories()
    assert built()[0].book == "ぼく"
    write_set("mine")
    assert set(stories()) == {"mine"}

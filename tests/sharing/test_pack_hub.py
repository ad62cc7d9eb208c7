"""Pushing and fetching through the real huggingface_hub, against a stand-in for the Hub on loopback."""

import pytest

from manga109story.errors import UsageError
from manga109story.sharing import pack_format
from manga109story.sharing.pack_hub import on_hub
from manga109story.workspace import rows
from testbed.loopback_hub import run, serving
from tests import made_up

PAGE = made_up.page("A-1", ["待ってくれよ"])
PATH = "hf://datasets/me/manga/sets/m.pack"


@pytest.fixture
def hub(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    made_up.caption(made_up.built("manga109story-data", [PAGE]), "m", PAGE, "「待ってくれよ」")
    with serving() as server:
        yield server


def test_a_pack_goes_to_a_private_repository_and_comes_back(hub):
    assert run(hub, "pack", "m", PATH)[0] == 0
    assert (hub.repo, list(hub.files)) == ({"private": True}, ["sets/m.pack"])
    theirs = made_up.built("theirs", [PAGE])
    assert run(hub, "unpack", PATH, "--workspace", "theirs")[0] == 0
    assert rows.rows(theirs, theirs.books()[0], "m")[0].panels[0].caption == "「待ってくれよ」"


def test_a_public_repository_needs_the_flag(hub):
    hub.repo["private"] = False
    status, errors = run(hub, "pack", "m", PATH)
    assert (status, "--public" in errors, hub.files) == (2, True, {})
    assert run(hub, "pack", "m", PATH, "--public")[0] == 0
    assert hub.files


def test_a_missing_or_huge_file_is_a_plain_error(hub):
    status, errors = run(hub, "unpack", PATH)
    assert (status, "me/manga" in errors and "sets/m.pack" in errors, "Traceback" in errors) == (1, True, False)
    hub.files["sets/m.pack"], hub.claimed_size = b"{}", pack_format.MAX_BYTES + 1
    assert "over 512 MB" in run(hub, "unpack", PATH)[1]


@pytest.mark.parametrize("path", ["hf://datasets/me/manga", "hf://me/manga/../m.pack", "made-up://me/m.pack"])
def test_a_path_that_names_no_file_on_the_hub_is_refused(path):
    with pytest.raises(UsageError, match="hf://datasets/USER"):
        on_hub(path)

import os

import pytest

from manga109story.errors import UsageError
from manga109story.storage import files


def test_only_a_home_folder_is_read_from_a_tilde(here, monkeypatch):
    for variable in "HOME", "USERPROFILE":
        monkeypatch.setenv(variable, str(here))
    assert files.named("~/a.png") == here / "a.png"
    assert files.named("~draft.png").name == "~draft.png"


def test_an_output_cannot_be_a_folder_a_link_or_a_device(here):
    (here / "link").symlink_to("elsewhere")
    for path in here, here / "link", os.devnull:
        with pytest.raises(UsageError, match="Name a plain file"):
            files.output(path)

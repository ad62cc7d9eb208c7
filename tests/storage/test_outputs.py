import json
from pathlib import Path

import pytest

from manga109story.errors import Manga109StoryError, UsageError
from manga109story.storage.outputs import claim

pytestmark = pytest.mark.usefixtures("here")


def claim_list(name):
    return claim(name, lambda path: json.loads(path.read_bytes()) == ["ours"], "our list")


@pytest.mark.parametrize("content", [None, b"", b'["ours"]'])
def test_an_absent_empty_or_earlier_file_may_be_written(content):
    if content is not None:
        Path("out").write_bytes(content)
    assert claim_list("out") == Path("out")


@pytest.mark.parametrize("content", [b'["theirs"]', b"no JSON", b"\xff\xfe\xfd"])
def test_any_other_file_is_refused_by_name(content):
    Path("out").write_bytes(content)
    with pytest.raises(Manga109StoryError, match="out is in the way, and is not our list"):
        claim_list("out")


def test_a_link_or_a_folder_is_refused():
    Path("list").write_text('["ours"]')
    Path("link").symlink_to("list")
    for name in "link", ".":
        with pytest.raises(UsageError, match="plain file"):
            claim_list(name)

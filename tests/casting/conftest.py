import pytest

import manga109story
from manga109story.workspace.folder import Workspace
from tests.casts import write_release


@pytest.fixture
def space(here):
    manga109story.build(write_release(here / "release"))
    return Workspace.open()

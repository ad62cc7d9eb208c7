import errno

import pytest

from manga109story.errors import Manga109StoryError
from manga109story.storage import locks


@pytest.mark.parametrize("wait", [False, True])
def test_a_file_system_without_locks_is_an_error_and_not_a_busy_lock(tmp_path, monkeypatch, wait):
    def as_on_nfs(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", as_on_nfs)
    with pytest.raises(Manga109StoryError, match="gives no locks"), locks.held(tmp_path / "lock", "busy", wait=wait):
        pass

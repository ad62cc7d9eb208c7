import errno
import os

import pytest

from manga109story.schema import Text
from manga109story.storage import journal

FIRST, SECOND, THIRD = (Text(id=name, box=(0, 0, 1, 1), text="一行目\n二行目\u2028") for name in "abc")


def test_a_write_that_is_cut_off_at_any_byte_costs_only_its_own_entry(tmp_path):
    path = tmp_path / "book.jsonl"
    journal.append(path, FIRST, SECOND)
    whole = path.read_bytes()
    for size in range(len(whole) // 2, len(whole)):
        path.write_bytes(whole[:size])
        journal.append(path, THIRD)
        assert list(journal.read(path, Text)) == [FIRST, THIRD]


def test_a_full_disk_is_reported_with_the_file(tmp_path, monkeypatch):
    def refuse(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", refuse)
    with pytest.raises(OSError, match=r"No space.*book\.jsonl"):
        journal.append(tmp_path / "book.jsonl", FIRST)

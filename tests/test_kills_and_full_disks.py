"""A few seeded trials of scripts/benchmarks/faults.py."""

import pytest

from testbed.faults import can_mount, tried

QUICK = ["build-add", "cast", "import-captions", "export-chat", "shards-again", "unpack"]


def test_a_killed_command_or_a_full_disk_loses_nothing_and_the_same_command_finishes():
    if not can_mount():
        pytest.skip("needs a mount namespace")
    outcomes = dict(tried(QUICK, trials=2))
    assert {name: outcome.problems for name, outcome in outcomes.items()} == {name: [] for name in QUICK}
    for fault in "kill", "fill":
        assert sum(outcome.stopped[fault] for outcome in outcomes.values()) >= len(QUICK)

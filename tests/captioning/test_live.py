"""Failing servers, interruptions and a full disk."""

import errno
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager

import pytest

from manga109story.captioning import live
from manga109story.captioning.attempts import failed_pages
from manga109story.captioning.cost import spent
from manga109story.cli import main
from manga109story.errors import Manga109StoryError
from manga109story.llm.retry import Throttle
from manga109story.storage import journal
from testbed.caption_kills import caption_with_kills
from testbed.loopback import DEADLINE, DROP, HANG, INPUT_TOKENS, captions, completion, error, good, wait_until

REFUSAL = completion(None, refusal="I can't help with that.")


def one_panel_short(request):
    reply = captions(request)
    return completion({**reply, "panels": reply["panels"][1:]})


def test_a_failed_page_is_listed_with_its_reason_and_alone_asked_again(
    workspace, server, all_pages, trial_rows, capsys
):
    server.script = [good, one_panel_short, one_panel_short, REFUSAL, *[DROP] * 5]
    command = ["caption", "trial", "--model", "seer", "--base-url", server.url, "--concurrency", "1"]
    assert main(command) == 3
    failed, report = failed_pages(workspace, "trial"), capsys.readouterr().out
    assert list(failed) == [page.id for page in all_pages[1:4]]
    for (page, reason), cause in zip(failed.items(), ["missing: 1", "refused", "dropped"], strict=True):
        assert cause in reason and f"{page}: {reason}" in report
    assert not failed.keys() & {row.id for row in trial_rows()}
    server.requests.clear()
    assert main(command) == 0
    assert len(server.requests) == 3
    assert failed_pages(workspace, "trial") == {}
    assert spent(workspace, "trial").input_tokens == (len(all_pages) + 3) * INPUT_TOKENS


def test_an_unusable_reply_is_asked_for_once_more_with_a_reminder(workspace, run, server):
    server.script = [completion('{"panels": [')]
    assert run(limit=1).captioned == 1
    first, second = server.requests
    assert second.text.startswith(first.text) and "exactly once" in second.text
    assert failed_pages(workspace, "trial") == {}


@pytest.mark.parametrize(("max_tokens", "limits"), [(None, [4096, 8192]), (500, [500, 500])])
def test_a_cut_off_reply_gets_more_room_unless_the_user_set_the_limit(run, server, max_tokens, limits):
    server.script = [completion('{"panels": [', finish_reason="length")]
    assert run(limit=1, max_tokens=max_tokens).captioned == 1
    assert [request.body["max_tokens"] for request in server.requests] == limits


def test_a_spent_quota_stops_at_once_and_what_was_stored_is_published(run, server, trial_rows, capsys):
    server.script = [good, good, error(429, "You exceeded your current quota", "insufficient_quota")]
    with pytest.raises(Manga109StoryError, match=r"quota .* is spent"):
        run()
    assert (len(server.requests), len(trial_rows())) == (3, 2)
    assert "covers 2 of" in capsys.readouterr().err


def test_a_stop_waits_for_the_replies_in_flight(run, server, trial_rows, monkeypatch):
    both_sent, stopping, cancel = threading.Barrier(2, timeout=DEADLINE), threading.Event(), Throttle.cancel
    monkeypatch.setattr(Throttle, "cancel", lambda self: (cancel(self), stopping.set()))

    def slow(request):
        both_sent.wait()
        assert stopping.wait(DEADLINE)
        return good(request)

    server.script = [slow, lambda _: (both_sent.wait(), error(401, "Revoked"))[1]]
    with pytest.raises(Manga109StoryError, match="Revoked"):
        run(concurrency=2)
    assert len(trial_rows()) == 1


def test_quick_failures_do_not_stop_a_run_whose_slow_pages_succeed(workspace, run, server, all_pages):
    sent = []

    def answer(request):
        """The first page waits until the five that were sent with it have failed."""
        with server.lock:
            sent.extend({request.page} - set(sent))
        if request.page == sent[0]:
            wait_until(lambda: len(failed_pages(workspace, "trial")) >= live.FIRST_FAILURES)
        return error(400, "Bad image") if request.page in sent[1:6] else good(request)

    server.answer = answer
    report = run(concurrency=6)
    assert (report.captioned, len(report.failures)) == (len(all_pages) - 5, 5)


def test_many_failures_in_a_row_stop_a_run_but_do_not_bar_the_next(run, server, all_pages, monkeypatch):
    monkeypatch.setattr(live, "FAILURES_IN_A_ROW", 3)
    server.script = [good, *[REFUSAL] * 6]
    with pytest.raises(Manga109StoryError, match="last 3 pages all failed"):
        run()
    assert run().captioned == len(all_pages) - 4


def test_a_full_disk_stops_the_spending_and_loses_only_the_reply_in_hand(run, server, all_pages, monkeypatch):
    append = journal.append

    def fill(path, entry):
        append(path, entry)
        if len(server.requests) == 3:
            path.write_bytes(path.read_bytes()[:-20])
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(journal, "append", fill)
    with pytest.raises(OSError, match="No space"):
        run()
    assert len(server.requests) == 3
    assert run().captioned == len(all_pages) - 2


@contextmanager
def start(server, concurrency):
    """The command in a process, which is killed at the deadline so that no read from it waits for ever."""
    command = ["caption", "trial", "--model", "seer", "--base-url", server.url, "--concurrency", str(concurrency)]
    with subprocess.Popen(
        [sys.executable, "-m", "manga109story", *command],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # A background job inherits "ignore".
    ) as client:
        deadline = threading.Timer(DEADLINE, client.kill)
        deadline.start()
        try:
            yield client
            client.wait()
        finally:
            deadline.cancel()
            client.kill()


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_keeps_the_replies_in_flight_and_a_second_one_leaves(workspace, server, trial_rows, stop):
    sent, release = threading.Barrier(3, timeout=DEADLINE), threading.Event()
    server.script = [
        lambda request: (sent.wait(), release.wait(DEADLINE), good(request))[2],
        lambda _: (sent.wait(), HANG)[1],
    ]
    with start(server, concurrency=2) as client:
        sent.wait()
        client.send_signal(stop)
        assert "Stopping" in client.stderr.readline()
        release.set()
        wait_until(trial_rows)
        client.send_signal(stop)
        assert "default caption set" in client.stderr.read()
    assert client.returncode == 130
    assert (len(server.requests), len(trial_rows())) == (2, 1)


def test_kills_at_random_moments_lose_no_stored_reply_and_repeat_none(workspace):
    outcome = caption_with_kills(workspace, kills=3)
    assert outcome.kills and outcome.same
    assert outcome.lost == outcome.repeated == 0

"""Knowing the cost first, and keeping to it."""

import io
import subprocess
import sys

import pytest

import manga109story
from manga109story.captioning.cost import spent
from manga109story.errors import Manga109StoryError, UsageError
from manga109story.llm.address import Address
from manga109story.workspace import caption_sets
from testbed.loopback import DROP, HANG, Response, captions, completion, error, good, wait_until

PRICES = {"input_price": 2.0, "output_price": 10.0}
A_REPLY = 0.005  # 1,500 and 200 tokens at those prices.


@pytest.fixture
def far_away(monkeypatch):
    monkeypatch.setattr(Address, "on_this_machine", False)


@pytest.mark.parametrize(
    ("typed", "raised"), [("n\n", Manga109StoryError), ("\n", Manga109StoryError), ("", UsageError)]
)
def test_nothing_goes_to_another_machine_without_a_yes(
    workspace, run, server, far_away, monkeypatch, capsys, typed, raised
):
    monkeypatch.setattr("sys.stdin", io.StringIO(typed))
    with pytest.raises(raised, match="Nothing was sent"):
        run(limit=4, **PRICES)
    shown = capsys.readouterr().err
    assert all(part in shown for part in [server.url, "4 pages", "tokens", "costing $0.0"])
    assert not server.requests
    assert not caption_sets.folder(workspace, "trial").exists()


def test_a_typed_yes_or_the_option_sends(run, far_away, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("y\n"))
    assert run(limit=1).captioned == run(limit=2, yes=True).captioned == 1
    assert run(limit=2).captioned == 0


@pytest.mark.parametrize("options", [{}, {"per_panel": True}, {"prompt": "paper", "temperature": 0.3}])
def test_a_dry_run_shows_the_request_that_is_then_sent(workspace, run, server, options):
    shown = run(dry_run=True, limit=1, **options)
    assert not server.requests and not caption_sets.folder(workspace, "trial").exists()
    run(limit=1, **options)
    assert shown.request == server.requests[0].body
    assert server.requests[0].text in str(shown) and len(str(shown)) < 20_000


@pytest.mark.parametrize("concurrency", [1, 12])
def test_a_budget_is_used_but_never_exceeded(workspace, run, server, concurrency):
    server.delay = 0.02
    with pytest.raises(Manga109StoryError, match="Raise --budget"):
        run(budget=0.04, max_tokens=400, concurrency=concurrency, **PRICES)
    assert 0.025 <= len(server.requests) * A_REPLY <= 0.04
    assert spent(workspace, "trial").money == pytest.approx(len(server.requests) * A_REPLY)


def test_a_budget_holds_across_runs_until_it_is_lifted(run, server, all_pages):
    with pytest.raises(Manga109StoryError, match="budget"):
        run(budget=0.03, max_tokens=400, **PRICES)
    asked = len(server.requests)
    with pytest.raises(Manga109StoryError, match="budget"):
        manga109story.caption("trial")
    assert len(server.requests) == asked
    assert manga109story.caption("trial", budget=float("inf")).captioned == len(all_pages) - asked


def test_a_model_that_counts_images_dearly_stays_within_the_budget(workspace, run, server):
    server.delay, server.answer = 0.02, lambda request: completion(captions(request), usage=(37_000, 200))
    with pytest.raises(Manga109StoryError, match="budget"):
        run(budget=0.3, max_tokens=400, concurrency=12, **PRICES)
    assert 0 < spent(workspace, "trial").money <= 0.3


@pytest.mark.parametrize("answer", [DROP, lambda request: completion(captions(request), usage=None)])
def test_replies_of_unknown_cost_count_as_the_most_they_may_cost(run, server, answer):
    server.answer = answer
    with pytest.raises(Manga109StoryError, match="budget"):
        run(budget=0.03, max_tokens=400, **PRICES)
    assert 1 <= len(server.requests) <= 3


def test_prices_given_later_apply_to_what_was_spent(workspace, run):
    run(limit=2)
    run(limit=2, **PRICES)
    assert spent(workspace, "trial").money == pytest.approx(2 * A_REPLY)


@pytest.mark.parametrize("per_panel", [False, True])
def test_replies_without_usage_count_in_the_next_run_too(run, server, per_panel):
    server.answer = lambda request: completion("A cat." if per_panel else captions(request), usage=None)
    run(limit=2, max_tokens=400, per_panel=per_panel)
    asked = len(server.requests)
    with pytest.raises(Manga109StoryError, match="budget"):
        run(budget=asked * A_REPLY * 0.8, **PRICES)
    assert len(server.requests) == asked


@pytest.mark.parametrize("usage", [[], "none", {"prompt_tokens": -1, "completion_tokens": 1.5, "total_tokens": "n/a"}])
def test_usage_that_makes_no_sense_is_unknown_and_the_reply_is_kept(workspace, run, server, usage):
    server.answer = lambda request: Response(good(request).body | {"usage": usage})
    assert run(limit=1).captioned == len(server.requests) == 1
    assert spent(workspace, "trial") == (0, 0, None)


@pytest.mark.parametrize(
    "answer",
    [
        HANG,
        DROP,
        error(504, "Gateway timeout"),
        Response('{"choices": [{"mess'),
        completion("Not JSON", usage=None),
        error(400, "Could not finish the message because max_tokens or model output limit was reached."),
    ],
)
def test_requests_that_left_no_usage_are_not_forgotten_by_the_next_run(run, server, answer, capsys):
    server.answer = answer
    options = {"budget": 0.03, "max_tokens": 400, "timeout": 0.2 if answer == HANG else 60, **PRICES}
    sent = []
    for _ in range(2):
        with pytest.raises(Manga109StoryError, match="budget"):
            run(**options)
        sent.append(capsys.readouterr().err.partition("left no usage: ")[2].partition(".")[0])
    assert sent[0] == sent[1] and 1 <= len(server.requests) <= int(sent[0]) <= 3


def test_requests_in_flight_at_a_kill_count_against_a_budget_that_is_given_later(workspace, run, server):
    server.answer = HANG
    command = ["caption", "trial", "--model", "seer", "--base-url", server.url, "--concurrency", "4"]
    with subprocess.Popen([sys.executable, "-m", "manga109story", *command, "--max-tokens", "400"]) as client:
        try:
            wait_until(lambda: len(server.requests) == 4)
        finally:
            client.kill()
    server.answer = good
    with pytest.raises(Manga109StoryError, match="budget"):
        run(budget=0.03, max_tokens=400, **PRICES)
    assert len(server.requests) == 4


def test_requests_that_the_server_turned_away_cost_nothing(run, server):
    server.script = [error(429, "Slow down"), error(503, "Down")] * 3
    report = run(budget=0.03, max_tokens=400, limit=2, **PRICES)
    assert report.captioned == 2 and "no usage" not in str(report)


def test_a_model_that_ollama_runs_in_its_cloud_needs_a_yes(run, server, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("n\n"))
    with pytest.raises(Manga109StoryError, match="Nothing was sent"):
        run(model="qwen3-vl:235b-cloud")
    assert not server.requests

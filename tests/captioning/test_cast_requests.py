"""`cast --model`, and the cast that `caption` asks for first."""

import pytest

import manga109story
from manga109story.errors import Manga109StoryError
from manga109story.workspace import cast
from testbed.loopback import INPUT_TOKENS, completion, described, error
from tests.casts import write_release

PRICES = {"input_price": 1000, "output_price": 0}  # A reply costs 1.5.


def members(space):
    return {each.name: (each.english, each.look) for each in cast.of(space, space.books()[0])}


def test_the_command_stores_names_and_looks_and_asks_once(japanese, server):
    ellie = completion({"english": "Ellie", "look": "a tall girl with braids"})
    server.cast_answer = lambda request: ellie if request.character == "エリー" else described(request)
    for _ in range(2):
        manga109story.cast(model="seer", base_url=server.url)
    assert len(server.cast_requests) == 3 and all(request.jpeg for request in server.cast_requests)
    figure = manga109story.load()["train"][0]["panels"][0]["characters"][0]
    assert (figure["english"], figure["look"]) == ("Ellie", "a tall girl with braids")


def test_without_a_model_the_command_writes_the_dictionarys_names(japanese):
    assert "0 of 3" in str(manga109story.cast())
    assert "Erii" in cast.path(japanese, japanese.books()[0]).read_text("utf-8")


def test_the_commands_budget_counts_earlier_runs(japanese, server):
    for _ in range(2):
        with pytest.raises(Manga109StoryError, match="budget"):
            manga109story.cast(model="seer", base_url=server.url, budget=2, **PRICES)
    assert len(server.cast_requests) == 1


def test_a_limited_run_asks_for_its_own_characters_and_counts_their_cost(ask, japanese, server):
    report = ask("m", pages=["A-1"])
    assert [request.character for request in server.cast_requests] == ["エリー"]
    assert report.spent.input_tokens == 2 * INPUT_TOKENS
    ask("m")
    assert len(server.cast_requests) == 3 and all(look for _, look in members(japanese).values())


def test_the_cast_stays_within_the_sets_budget_and_resumes(ask, server):
    with pytest.raises(Manga109StoryError, match="budget"):
        ask("m", budget=2, **PRICES)
    assert (len(server.cast_requests), len(server.requests)) == (1, 0)
    assert ask("m", budget=1000).captioned == 4 and len(server.cast_requests) == 3


@pytest.mark.parametrize("answer", [completion("A nice picture."), error(500, "Broken"), error(400, "Bad image")])
def test_a_cast_that_fails_stops_nothing(ask, japanese, server, answer):
    server.cast_answer = answer
    report = ask("m")
    assert report.captioned == 4 and not report.failures and "dictionary's names" in str(report)
    assert members(japanese)["エリー"] == ("Erii", "")
    assert "response_format" in server.requests[0].body


def test_a_set_does_not_pay_again_for_a_character_that_its_model_failed_on(ask, server):
    server.cast_answer = completion("A nice picture.")
    ask("m", pages=["A-1"])
    ask("m", pages=["A-2"])
    assert [request.character for request in server.cast_requests] == ["エリー"] * 2 + ["ケイト"] * 2


def test_a_failed_character_is_not_paid_for_again_after_a_rename(here, server):
    server.cast_answer = completion("A nice picture.")
    for title, limit in (("Book", 3), ("Renamed", None)):
        manga109story.build(write_release(here / title, title))
        manga109story.caption("m", model="seer", base_url=server.url, limit=limit)
    assert len(server.cast_requests) == 2 * len({request.character for request in server.cast_requests}) == 6


def test_a_model_that_is_too_weak_for_json_is_not_asked_for_the_cast(ask, server):
    server.answer = completion("A girl waves.")
    assert not ask("m", pages=["A-1"], per_panel=True).failures
    assert server.requests and not server.cast_requests

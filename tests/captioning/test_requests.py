"""What a request says of the cast and the previous page, and what becomes of the names in its reply."""

import json

import pytest

from manga109story.errors import UsageError
from manga109story.language.t5 import readable
from manga109story.workspace import caption_sets, cast, corrections, rows
from manga109story.workspace.corrections import Approval, Exclusion
from testbed.loopback import captions, completion, error, good
from tests import made_up


def rows_of(space, name):
    return rows.rows(space, space.books()[0], name)


def exclude(space, index):
    corrections.add(space, space.records(space.books()[0])[index], Exclusion(excluded=True))


def saying(text):
    def answer(request):
        reply = captions(request)
        reply["panels"][0]["caption"] = text
        return completion(reply)

    return answer


def test_a_request_tells_who_is_where_and_what_was_said_before(ask, server):
    ask("m", pages=["A-2"])
    (request,) = server.requests
    assert '<character name="Erii" mark="A" box="0 0 9 9"/>' in request.text
    assert request.text.count('look="a figure in coat') == 2 and "母" not in request.text
    assert "<line>せりふ1です</line>" in request.text and request.panels == 2


def test_context_adds_the_previous_story_of_another_set(ask, japanese, server):
    for page in japanese.records(japanese.books()[0]):
        made_up.caption(japanese, "first", page, story=f"What happened on {page.id}.")
    ask("m", pages=["A-2"], context="first")
    assert "What happened on A-1." in server.requests[0].text and "on A-2" not in server.requests[0].text
    for name, context in (("other", "absent"), ("first", "first")):
        with pytest.raises(UsageError):
            ask(name, context=context)


def test_nothing_of_an_excluded_page_is_sent(ask, japanese, server):
    exclude(japanese, 2)
    ask("m", context="annotations")
    assert len(server.requests) == 3 and "<previous>" not in server.requests[-1].text
    assert not any("せりふ3" in each.text or "母" in each.text for each in server.requests + server.cast_requests)


def test_a_page_that_is_excluded_during_the_run_is_not_sent(ask, japanese, server):
    server.script = [lambda request: (exclude(japanese, 1), good(request))[1]]
    ask("m")
    assert len(server.requests) == 3 and not any("せりふ2" in each.text for each in server.requests)


@pytest.mark.parametrize("per_panel", [False, True])
def test_a_page_that_is_excluded_between_two_tries_is_not_sent_again(ask, japanese, server, per_panel):
    server.script = [lambda request: (exclude(japanese, 1), good(request) if per_panel else error(500, "Busy"))[1]]
    report = ask("m", pages=["A-2"], per_panel=per_panel)
    assert len(server.requests) == 1 and not report.failures


def test_a_retry_does_not_carry_a_previous_page_that_was_excluded_meanwhile(ask, japanese, server):
    server.script = [lambda _: (exclude(japanese, 0), completion("Not JSON"))[1]]
    assert "excluded" in ask("m", pages=["A-2"]).failures["A-2"]
    assert ask("m", pages=["A-2"]).captioned == 1
    assert ["せりふ1" in each.text for each in server.requests] == [True, False]


def test_a_sheet_is_not_sent_again_once_its_page_is_excluded(ask, japanese, server):
    server.cast_answer = lambda _: (exclude(japanese, 2), error(500, "Busy"))[1]
    ask("m", pages=["A-3"])
    assert (len(server.cast_requests), len(server.requests)) == (1, 0)


def test_the_estimate_counts_the_cast_and_the_other_pages(ask, japanese, server):
    people = [["エリー"], [], ["エリー"], ["母"]]
    made_up.built(japanese.root, [made_up.page(f"A-{n}", ["はい"], each) for n, each in enumerate(people, 1)])
    estimate = ask("m", pages=["A-3"], dry_run=True).estimate
    assert "1 character" in estimate and "2 other pages" in estimate  # A-2's dialogue, and エリー on A-1.
    assert "other page" not in ask("m", dry_run=True).estimate
    assert not server.cast_requests and not (japanese.root / "cast").exists()


def test_a_template_gets_the_book_the_page_and_the_cast(ask, here, server):
    (here / "own.txt").write_text("{{ book }} {{ page_id }} {{ cast[0].original }} {{ cast[0].name }} {{ xml }}")
    ask("m", pages=["A-2"], prompt="own.txt")
    assert server.requests[0].text.startswith("A A-2 エリー Erii <page") and "せりふ1" not in server.requests[0].text


def test_a_reply_is_mended_for_t5_and_follows_the_cast(ask, japanese, server):
    written = "エリー hits Keito and says 「せりふ2です」."
    server.answer = saying(written)
    ask("m", pages=["A-2"])
    book = japanese.books()[0]
    mended = rows_of(japanese, "m")[0].panels[0].caption
    assert mended.startswith("Erii hits Keito") and readable(mended) and "serifu" not in mended.lower()
    assert written in caption_sets.stored(japanese, "m", book)["A-2"][0].original.panels.values()
    file = cast.path(japanese, book)
    file.write_text(file.read_text("utf-8").replace("Erii", "Ellie").replace("Keito", "Erii"), "utf-8")
    assert rows_of(japanese, "m")[0].panels[0].caption.startswith("Ellie hits Erii")
    assert len(server.requests) == 1


def test_a_reply_with_no_english_is_asked_for_again(ask, japanese, server):
    server.script = [saying("少女が走っている。")]
    assert ask("m", pages=["A-1"]).captioned == 1 and len(server.requests) == 2


@pytest.mark.parametrize("options", [{"prompt": "paper"}, {"language": "Japanese"}])
def test_other_prompts_and_languages_keep_the_sources_names(ask, japanese, server, options):
    server.answer = saying("エリー hits ケイト.")
    ask("m", pages=["A-2"], **options)
    assert "Erii" not in server.requests[0].text
    assert rows_of(japanese, "m")[0].panels[0].caption == "エリー hits ケイト."


def test_a_set_of_the_first_edition_goes_on_with_its_own_request(ask, japanese, server):
    first = japanese.records(japanese.books()[0])[0]
    settings = {"prompt": "numbered", "template": "Look.\n{{ xml }}\n{{ reply_form }}"}
    made_up.caption(japanese, "m", first, settings=settings)
    server.answer = saying("エリー hits ケイト.")
    ask("m", pages=["A-2"], model="m-model")
    assert '<character name="エリー"/>' in server.requests[0].text and "せりふ1" not in server.requests[0].text
    assert not server.cast_requests and rows_of(japanese, "m")[1].panels[0].caption == "エリー hits ケイト."
    assert json.loads((caption_sets.folder(japanese, "m") / "set.json").read_bytes())["settings"] == settings


def test_an_approval_does_not_cover_a_later_caption(japanese):
    page = japanese.records(japanese.books()[0])[0]
    made_up.caption(japanese, "m", page)
    corrections.add(japanese, page, Approval())
    made_up.caption(japanese, "m", page.model_copy(update={"panels": page.panels[::-1]}))
    assert rows_of(japanese, "m")[0].needs_review
    corrections.add(japanese, page, Approval())
    assert not rows_of(japanese, "m")[0].needs_review

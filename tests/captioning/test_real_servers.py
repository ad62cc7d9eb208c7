"""What particular servers do, as their documentation and issue trackers describe it."""

import json

import pytest

from manga109story.errors import Manga109StoryError
from manga109story.llm.address import Address
from testbed.loopback import Response, captions, completion, error, good

OUT_OF_TOKENS = error(400, "Could not finish the message because max_tokens or model output limit was reached.")


def limits(server):
    return [request.body.get("max_tokens") for request in server.requests]


def with_message(message, finish_reason):
    return Response(completion("").body | {"choices": [{"message": message, "finish_reason": finish_reason}]})


def from_openrouter(raw):
    body = {"message": "Provider returned error", "code": 400, "metadata": {"raw": json.dumps(raw.body)}}
    return Response({"error": body}, 400)


def from_ollama(request, counted):
    return Response(completion(captions(request), usage=(counted, 200)).body | {"system_fingerprint": "fp_ollama"})


@pytest.mark.parametrize(
    "refusal",
    [
        completion(None, finish_reason="content_filter: PROHIBITED_CONTENT"),
        with_message(None, "SAFETY"),
        Response({"choices": [], "promptFeedback": {"blockReason": "OTHER"}}),
        error(400, "Invalid prompt: we have limited access to this content.", "invalid_prompt"),
        from_openrouter(error(400, "Your prompt was flagged as potentially violating our usage policy.")),
    ],
)
def test_a_services_refusal_is_named_and_paid_for_once(run, server, refusal):
    server.answer = refusal
    (reason,) = run(limit=1).failures.values()
    assert "refused" in reason and len(server.requests) == 1


@pytest.mark.parametrize(
    "message",
    [
        "'max_tokens' or 'max_completion_tokens' is too large: 1000.",
        "This model's maximum context length is 4096 tokens. However, you requested 1000 output tokens",
        "max_tokens: 1000 > 600, which is the maximum allowed number of output tokens",
    ],
)
def test_an_overflow_lowers_the_limit_for_its_own_page_alone(run, server, message):
    server.script = [error(400, message)]
    assert run(limit=3, max_tokens=1000).captioned == 3
    assert limits(server) == [1000, 500, 1000, 1000]
    assert all(request.body["response_format"]["type"] == "json_schema" for request in server.requests)


def test_a_page_that_fits_no_limit_fails_with_the_cause(run, server):
    server.answer = error(400, "The request exceeds the available context size")
    (reason,) = run(limit=1).failures.values()
    assert "longer context" in reason and limits(server) == [4096, 2048, 1024, 512, 256, 128]


def test_a_complete_object_that_runs_on_in_whitespace_is_kept(run, server):
    server.answer = lambda request: completion(json.dumps(captions(request)) + " \n\t" * 4000, finish_reason="length")
    assert run(limit=1).captioned == len(server.requests) == 1


@pytest.mark.parametrize(
    "content",
    [
        "<think>I see a cat.</think>A dog.",
        "I see a cat.</think>A dog.",
        "<thought>I see a cat.</thought>\nA dog.",
        "<|channel>thought\nI see a cat.<channel|>A dog.",
        "[THINK]I see a cat.[/THINK]A dog.",
        [{"type": "reasoning", "text": "I see a cat."}, {"type": "text", "text": "A dog."}],
    ],
)
def test_thinking_is_left_out_of_a_caption(run, server, trial_rows, content):
    server.answer = completion(content)
    run(limit=1, per_panel=True)
    assert {panel.caption for panel in trial_rows()[0].panels} == {"A dog."}


THINKING_TO_THE_END = [
    with_message({"content": "", "reasoning": "I see a cat."}, "length"),
    completion("<thought>I see a cat. It may", finish_reason="length"),
    completion("Okay, let me look at the picture. It may", finish_reason="length"),
    OUT_OF_TOKENS,
]


@pytest.mark.parametrize("thinking", THINKING_TO_THE_END)
def test_a_model_that_thinks_gets_room_for_it_from_then_on(run, server, trial_rows, thinking):
    server.answer = lambda request: thinking if request.body["max_tokens"] < 1000 else completion("A dog.")
    run(limit=1, per_panel=True)
    (row,) = trial_rows()
    assert {panel.caption for panel in row.panels} == {"A dog."}
    assert limits(server) == [64, *[4096] * (len(row.panels) + 1)]


@pytest.mark.parametrize("thinking", THINKING_TO_THE_END)
def test_a_model_that_never_stops_thinking_is_not_sent_to_per_panel(run, server, thinking):
    server.answer = thinking
    with pytest.raises(Manga109StoryError, match=r"still thinking.*--reasoning-effort") as raised:
        run()
    assert "--per-panel" not in str(raised.value)
    assert limits(server) == [4096, 8192] * 5


@pytest.mark.parametrize("wrap", [lambda complaint: complaint, from_openrouter])
def test_anthropic_keeps_the_schema_without_its_array_lengths(run, server, wrap, capsys):
    complaint = error(400, "response_format.json_schema: 'minItems' values other than 0 or 1 are not supported")
    server.answer = lambda request: (
        wrap(complaint) if "Items" in str(request.body["response_format"]) else good(request)
    )
    assert run(limit=2).captioned == 2
    assert [request.body["response_format"]["type"] for request in server.requests] == ["json_schema"] * 3
    assert "Schema" not in capsys.readouterr().err


def test_a_schema_that_must_be_dropped_is_announced_once(run, server, capsys):
    complaint = error(400, "response_format is not supported")
    server.answer = lambda request: complaint if "response_format" in request.body else good(request)
    assert run(limit=4, concurrency=2).captioned == 4
    assert capsys.readouterr().err.count("takes no JSON Schema") == 1


@pytest.mark.parametrize(
    "answer",
    [
        lambda request: from_ollama(request, 2050),
        lambda request: from_ollama(request, 4096),
        lambda request: completion(captions(request), usage=(1024, 200)),
        lambda request: completion(captions(request), usage=(200, 200)),
    ],
)
def test_a_reply_to_input_that_the_server_shortened_is_not_stored(run, server, trial_rows, answer):
    server.answer = answer
    with pytest.raises(Manga109StoryError, match="OLLAMA_CONTEXT_LENGTH"):
        run()
    assert trial_rows() == []


def test_a_count_that_equals_a_context_size_by_chance_passes_at_the_second_try(run, server):
    server.answer = lambda request: from_ollama(request, 2048 + (len(request.text) - len(server.requests[0].text)) // 4)
    assert run(limit=1).captioned == 1


def test_every_server_is_told_not_to_store_the_page(run, server):
    run(limit=1)
    assert server.requests[0].body["store"] is False


@pytest.mark.parametrize(
    "complaint",
    [
        Response([{"error": {"code": 400, "message": 'Unknown name "store": Cannot find field.'}}], 400),
        Response({"detail": [{"type": "extra_forbidden", "loc": ["body", "store"]}]}, 422),
        error(400, "Bad request"),
    ],
)
def test_a_server_that_rejects_store_is_asked_without_it(run, server, complaint, capsys):
    server.answer = lambda request: complaint if "store" in request.body else good(request)
    assert run(limit=2).captioned == 2
    assert len(server.requests) == 3
    assert ("response_format" in server.requests[-1].body) == ("store" in str(complaint.body))
    assert "does not take `store: false`" in capsys.readouterr().err


def test_a_complaint_that_merely_has_the_word_store_changes_nothing(run, server):
    server.script = [good, error(400, "Could not store the image")]
    run(limit=3)
    assert [request.body["store"] for request in server.requests] == [False] * 3


@pytest.mark.parametrize("complaint", ["Bad image", "Unknown parameter: 'store'"])
def test_openai_is_never_asked_without_store(run, server, monkeypatch, complaint):
    monkeypatch.setattr(Address, "is_openai", True)
    monkeypatch.setenv("OPENAI_API_KEY", "sk-made-up")
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    server.script = [error(400, complaint)]
    run(limit=2)
    assert [request.body["store"] for request in server.requests] == [False, False]

"""Every way in which a server fails."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from manga109story.errors import Manga109StoryError
from manga109story.llm import connect
from manga109story.llm.address import locate
from manga109story.llm.chat import Question
from manga109story.llm.faults import Limited, Lost, Rejected, TimedOut
from manga109story.llm.retry import TRIES, Throttle
from testbed.loopback import DROP, HANG, TRICKLE, Loopback, Response, ask_text, completion, error, good

IN_JSON = Question("Hello", 100, schema={"type": "object"})


@pytest.fixture
def model(server):
    with closing(connect("seer", locate(server.url))) as connected:
        yield connected


@pytest.mark.parametrize(
    "fault",
    [
        error(500, "Oops"),
        Response("<html>Bad gateway</html>", 502),
        error(429, "Rate limit reached. Add a payment method at /account/billing."),
        error(429, "You exceeded your current quota, please check your billing details. Please retry in 2s."),
        error(429, "Slow down", retry_after="Wed, 21 Oct 2015 07:28:00 GMT"),
        error(429, "Slow down", retry_after="soon"),
        error(200, "The provider is overloaded", 503),
        Response({"choices": []}),
        Response('{"choices": [{"mess'),
        DROP,
    ],
)
def test_what_can_clear_is_tried_again(server, fault):
    server.script = [fault, fault, completion("<think>Hm.</think> Hello.")]
    assert ask_text("Hello", "seer", base_url=server.url) == "Hello."


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (error(401, "Incorrect API key provided"), "--api-key-env"),
        (error(400, "API key not valid."), "key"),
        (error(404, "The model `seer` does not exist."), "does not know the model"),
        (error(400, "Invalid model: seer"), "does not know the model"),
        (Response("Not Found", 404), "/v1"),
        (error(429, "You exceeded your current quota.", "insufficient_quota"), "quota"),
        (error(400, "Your credit balance is too low."), "quota"),
        (error(200, "No money", 402), "quota"),
        (error(429, "Daily limit", retry_after=7200), "120 minutes"),
    ],
)
def test_what_cannot_clear_stops_at_once_with_the_cause(server, fault, cause):
    server.answer = fault
    with pytest.raises(Manga109StoryError, match=cause) as raised:
        ask_text("Hello", "seer", base_url=server.url)
    assert not isinstance(raised.value, Rejected)
    assert len(server.requests) == 1


@pytest.mark.parametrize(("fault", "cause"), [(error(503, "Down"), "Down"), (error(429, "Busy"), "keeps limiting")])
def test_throttle_has_an_end(server, fault, cause, monkeypatch):
    monkeypatch.setattr("manga109story.llm.retry.LONGEST_WAIT", 0.01)
    server.answer = fault
    with pytest.raises(Manga109StoryError, match=cause):
        ask_text("Hello", "seer", base_url=server.url)
    assert len(server.requests) >= TRIES


def test_a_server_that_is_gone_is_named():
    with Loopback() as gone:
        pass
    with pytest.raises(Manga109StoryError, match=f"Cannot reach {gone.url}"):
        ask_text("Hello", "seer", base_url=gone.url)


@pytest.mark.parametrize("fault", [HANG, TRICKLE])
def test_a_reply_that_never_ends_times_out(server, fault):
    server.answer = fault
    with closing(connect("seer", locate(server.url), timeout=0.2)) as model, pytest.raises(Lost, match="no reply"):
        model.ask(IN_JSON)


def test_nothing_is_sent_before_retry_after_has_passed(server):
    server.script = [error(429, "Slow down", retry_after=0.3)]
    ask_text("Hello", "seer", base_url=server.url)
    assert server.requests[1].time - server.requests[0].time >= 0.3


@pytest.mark.parametrize("fault", [Limited, TimedOut])
def test_a_limit_or_a_timeout_lowers_the_requests_in_flight(fault):
    throttle, together, lock = Throttle(8), threading.Barrier(8), threading.Lock()
    in_flight, seen = set(), []

    def attempt(tried):
        if not tried:
            tried.append(together.wait())
            raise fault("Slow down", 0.2)
        with lock:
            in_flight.add(tried[0])
            seen.append(len(in_flight))
        threading.Event().wait(0.05)
        in_flight.remove(tried[0])

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda tried: throttle.with_retries(lambda: attempt(tried)), [[] for _ in range(8)]))
    assert len(seen) == 8 and max(seen) <= 5


@pytest.mark.parametrize(
    ("parameter", "fault"),
    [
        ("response_format", error(400, "'response_format' is not supported with this model.")),
        ("response_format", error(500, "response_format: validation failed")),
        ("response_format", error(422, "Bad request")),
        ("max_tokens", error(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")),
    ],
)
def test_an_optional_parameter_that_the_server_lacks_is_left_out_from_then_on(server, model, parameter, fault):
    server.answer = lambda request: fault if parameter in request.body else good(request)
    model.ask(IN_JSON)
    server.requests.clear()
    assert model.ask(IN_JSON).text
    (request,) = server.requests
    assert request.body.get("max_tokens", request.body.get("max_completion_tokens")) == 100


def test_a_parameter_that_the_user_chose_is_never_dropped_silently(server, model):
    server.answer = error(400, "Unsupported value: 'temperature' does not support 0.2 with this model.")
    with pytest.raises(Manga109StoryError, match="does not take this --temperature"):
        model.ask(Question("Hello", 100, sampling={"temperature": 0.2}))


def test_one_bad_request_does_not_cost_the_others_their_schema(server, model):
    server.script = [error(400, "Bad image")] * 2
    with pytest.raises(Rejected, match="Bad image"):
        model.ask(IN_JSON)
    model.ask(IN_JSON)
    assert server.requests[-1].body["response_format"]["type"] == "json_schema"


def test_a_refusal_is_no_answer(server):
    server.answer = completion(None, refusal="Not that.")
    with pytest.raises(Manga109StoryError, match="Not that"):
        ask_text("Hello", "seer", base_url=server.url)


def test_an_unsupported_parameter_may_be_named_beside_the_message(server, model):
    server.script = [Response({"error": {"message": "Unsupported parameter", "param": "max_tokens"}}, 400)]
    assert model.ask(IN_JSON).text
    assert {"max_completion_tokens", "response_format"} <= server.requests[1].body.keys()

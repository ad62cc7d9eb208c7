"""The ways in which a request fails. Any other `Manga109StoryError` from a model means that no request can succeed."""

import json
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from typing import Any

from manga109story.errors import Manga109StoryError
from manga109story.llm.address import Address
from manga109story.llm.chat import Answer, Question

SHOWN = 300  # Characters of a server's message: enough for the cause, and not a whole error page.
READ = 4000  # Characters of it that are searched for the cause.

# Rate limits mention billing and quotas too, so these are narrow.
SPENT = re.compile(
    r"insufficient.(quota|balance|credits|funds)|billing_|billing hard limit|credit balance"
    r"|\A(?!.*(retry in|resource_exhausted)).*exceeded your current quota",
    re.DOTALL,
)
BAD_KEY = re.compile(r"(invalid|incorrect).api.key|api.key.(not valid|invalid)|valid api key|authentication_error")
UNKNOWN_MODEL = re.compile(
    r"model_not_found|(unknown|invalid|no such) model|not a valid model|\bmodel\b\W+(\S+ )?(not found|does not exist)"
)
POLICY = re.compile(
    r"content.(policy|filter|management)|moderation|safety system|usage polic|invalid_prompt|prohibited_content"
    r"|block_?reason"
)
NO_ROOM = re.compile(
    r"context.(length|window|size)|(prompt|input) is too long|maximum model length"
    r"|max_(completion_|new_)?tokens.{0,80}(too large|at most|less than|exceed|valid range|[<>]=? ?\d)"
)
GATEWAY_TIMEOUTS = (504, 524)  # The model behind the gateway may have finished the work, and billed it.

# The beginnings of two reasons that are stored, and by which a later run sets its limit.
CUT_OFF = "the reply was cut off at the token limit"
TOO_LONG = "the request is too long for the model"

# Signs that a server shortened its input. It then counts fewer tokens than any tokenizer makes of the text, or as many
# as its context holds, which is a power of two give or take the few tokens that it keeps.
MOST_CHARACTERS_A_TOKEN = 6
FEWEST_REAL_TOKENS = 32  # A gateway that does not count reports a dummy.
CONTEXT_SIZES = {2**power + kept for power in range(9, 18) for kept in range(-1, 4)}
FAR_BELOW_ESTIMATE = 0.8


class Rejected(Manga109StoryError):
    """This request failed, and others may succeed."""

    answer: Answer | None = None
    """The reply that was paid for all the same, or the one that the complaint stands for."""


class Unusable(Rejected):
    """The model answered, but not in a form that can be stored. Asking again may help."""


class Refused(Rejected):
    """The model or its service will not handle this content."""


class TooLong(Rejected):
    """The question and the limit on the reply together are more than the model takes."""


class Transient(Rejected):
    """The same request may succeed later."""

    def __init__(self, message: str, wait: float | None = None) -> None:
        super().__init__(message)
        self.wait = wait


class Limited(Transient):
    """The server asks for fewer requests."""


class Lost(Transient):
    """The request went out and no whole reply came, so it may have been billed."""


class TimedOut(Lost):
    """No reply came in time, perhaps because the server has too many requests queued."""


class Unreachable(Transient):
    """Nothing answers at the address."""


class NotFound(Manga109StoryError):
    """The server has no such path, model or job."""


def check_input(question: Question, answer: Answer) -> None:
    """Raise if the server shortened the question without saying so, as Ollama does.

    A count may equal a context's size by chance. The second try is a little longer, and then passes.
    """
    counted = answer.input_tokens or 0
    fills_context = counted in CONTEXT_SIZES and (
        answer.from_ollama or counted < FAR_BELOW_ESTIMATE * question.input_tokens
    )
    if fills_context or FEWEST_REAL_TOKENS <= counted < len(question.text) / MOST_CHARACTERS_A_TOKEN:
        raise Unusable(
            f"the server read only {counted:,} tokens of the request, and dropped the rest. "
            "Give it a longer context (for Ollama, OLLAMA_CONTEXT_LENGTH=16384)"
        )


def check_answered(answer: Answer) -> None:
    if answer.refusal:
        raise Refused(f"the model refused: {' '.join(answer.refusal.split())[:SHOWN]!r}")
    if answer.only_thought:
        raise Unusable(
            f"{CUT_OFF} while the model was still thinking. Use a model that does not think, "
            "a lower --reasoning-effort, or a larger --max-tokens and context"
        )
    if not answer.text:
        raise Unusable("the reply was empty, or held only the model's thinking")


def fault(address: Address, status: int, body: str, headers: Mapping[str, str]) -> Manga109StoryError:
    """The error for a server's complaint. With status 200, the body alone decides."""
    body = address.hide(body)
    error = _error(body)
    said = " ".join(address.hide(_message(error) or body).split())[:SHOWN] or "no reason given"
    if status == HTTPStatus.OK and re.fullmatch(r"[45]\d\d", str(error.get("code"))):
        status = int(error["code"])
    words = body[:READ].lower()
    reason = f"HTTP {status}: {said}"
    if isinstance(parameter := error.get("param"), str) and parameter not in said:
        reason += f" ({parameter[:SHOWN]})"
    if POLICY.search(words) and status != HTTPStatus.TOO_MANY_REQUESTS:
        return Refused(f"refused ({reason})")
    if fatal := _fatal(address, status, words, reason):
        return fatal
    if "request too large" in words:  # OpenAI sends this as a rate limit, but no wait helps.
        return Rejected(reason)
    if status == HTTPStatus.TOO_MANY_REQUESTS or (status == HTTPStatus.OK and re.search("rate.limit", words)):
        return Limited(reason, _retry_after(headers))
    if "output limit was reached" in words:  # OpenAI's way to say that a model spent its tokens on thinking.
        spent = Rejected(reason)
        spent.answer = Answer("", cut_off=True)
        return spent
    if NO_ROOM.search(said.lower()):
        return TooLong(f"{TOO_LONG} ({reason}). Give the server a longer context")
    if status in GATEWAY_TIMEOUTS or (status == HTTPStatus.OK and "message" not in error):
        return Lost(reason, _retry_after(headers))
    may_clear = status in (HTTPStatus.OK, HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.CONFLICT)
    if status >= HTTPStatus.INTERNAL_SERVER_ERROR or (may_clear and "invalid_request" not in words):
        return Transient(reason, _retry_after(headers))
    return Rejected(reason)


def _fatal(address: Address, status: int, words: str, reason: str) -> Manga109StoryError | None:
    if status == HTTPStatus.PAYMENT_REQUIRED or SPENT.search(words):
        return Manga109StoryError(f"The quota at {address.url} is spent ({reason}). Add credit, then run this again.")
    if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN) or BAD_KEY.search(words):
        if address.authorization:
            return Manga109StoryError(f"{address.url} refused the key ({reason}). Check the key and its rights.")
        return Manga109StoryError(
            f"{address.url} wants a key ({reason}). Put it in an environment variable, and name that with "
            "--api-key-env. OPENAI_API_KEY goes only to OpenAI and to OPENAI_BASE_URL."
        )
    if UNKNOWN_MODEL.search(words):
        return NotFound(f"{address.url} does not know the model ({reason}). Check the model's name.")
    if status in (HTTPStatus.NOT_FOUND, HTTPStatus.METHOD_NOT_ALLOWED):
        return NotFound(f"{address.url} answered {reason}. Check the model's name and the address, which ends in /v1.")
    if HTTPStatus.MULTIPLE_CHOICES <= status < HTTPStatus.BAD_REQUEST:
        return Manga109StoryError(
            f"{address.url} redirects elsewhere (HTTP {status}), which is not followed. Give the final address."
        )
    return None


def _error(body: str) -> dict[str, Any]:
    try:
        found = json.loads(body)
    except (ValueError, RecursionError):
        return {}
    match found:
        case {"error": dict(error)} | [{"error": dict(error)}]:
            return error
        case {"error": str(message)}:
            return {"message": message}
    return found if isinstance(found, dict) else {}


def _message(error: dict[str, Any]) -> str:
    """OpenRouter's own message is only "Provider returned error". The provider's lies below it."""
    match error:
        case {"metadata": {"raw": raw}} if raw:
            body = raw if isinstance(raw, str) else json.dumps(raw)
            return str(_error(body).get("message") or body)
    return str(error.get("message") or "")


def _retry_after(headers: Mapping[str, str]) -> float | None:
    """Seconds to wait. The header holds a number or a date."""
    value = headers.get("retry-after", "").strip()
    if re.fullmatch(r"\d+(\.\d+)?", value):
        return float(value)
    with suppress(ValueError):
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    return None

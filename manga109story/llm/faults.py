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
from manga109story.llm.chat import Answer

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
POLICY = re.compile(r"content.(policy|filter|management)|moderation|safety system")


class Rejected(Manga109StoryError):
    """This request failed, and others may succeed."""

    answer: Answer | None = None
    """The reply that was paid for all the same, if one came."""


class Unusable(Rejected):
    """The model answered, but not in a form that can be stored. Asking again may help."""


class Refused(Rejected):
    """The model or its service will not handle this content."""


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


def fault(address: Address, status: int, body: str, headers: Mapping[str, str]) -> Manga109StoryError:
    """The error that a server's complaint amounts to. With status 200, the body alone tells."""
    body = address.hide(body)
    error = _error(body)
    said = " ".join(address.hide(str(error.get("message") or body)).split())[:SHOWN] or "no reason given"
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


def _retry_after(headers: Mapping[str, str]) -> float | None:
    """Seconds to wait. The header holds a number or a date."""
    value = headers.get("retry-after", "").strip()
    if re.fullmatch(r"\d+(\.\d+)?", value):
        return float(value)
    with suppress(ValueError):
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    return None

"""A model behind an OpenAI-compatible server."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import httpx2
import openai

from manga109story.errors import Manga109StoryError, UsageError
from manga109story.llm.address import Address
from manga109story.llm.chat import Answer, Question
from manga109story.llm.completions import Dialect, read_answer, request_body
from manga109story.llm.faults import Limited, Lost, Refused, Rejected, TimedOut, TooLong, Transient, Unreachable, fault

CONNECT_TIMEOUT = 10.0
FEWEST_TOKENS = 128  # A limit is not lowered below this to fit a short context, since no page's reply would fit.
# The client fills other headers from OPENAI_* variables, which are not another server's business.
PLAIN_HEADERS = {"host", "accept", "accept-encoding", "connection", "content-length", "content-type", "user-agent"}


class Server:
    def __init__(self, model: str, address: Address, timeout: float) -> None:
        if address.is_openai and not address.authorization:
            raise UsageError("OpenAI needs a key. Set the environment variable OPENAI_API_KEY.")
        self.model, self.address, self.timeout = model, address, timeout
        self.dialect = Dialect.of(address)
        self._has_answered = False
        self._lock = threading.Lock()
        self.client = openai.OpenAI(
            base_url=address.url,
            api_key="set by _sign",
            default_query=address.query,
            max_retries=0,
            timeout=httpx2.Timeout(timeout, connect=min(timeout, CONNECT_TIMEOUT)),
            http_client=httpx2.Client(
                follow_redirects=False,
                trust_env=not address.on_this_machine,  # No proxy stands between two programs on one machine.
                limits=httpx2.Limits(max_connections=None, max_keepalive_connections=None),
                event_hooks={"request": [self._sign], "response": [self._set_deadline]},
            ),
        )

    def ask(self, question: Question) -> Answer:
        """One attempt, which leaves out the optional parts of the request that the server complains of."""
        dialect = self.dialect
        while True:
            try:
                answer = self._post(request_body(self.model, question, dialect))
            except (Limited, Refused):
                raise
            except TooLong:  # A lower limit may fit. The next question starts from its own again.
                if question.max_tokens // 2 < FEWEST_TOKENS or not dialect.limit:
                    raise
                question = replace(question, max_tokens=question.max_tokens // 2)
            except Rejected as complaint:
                if complaint.answer:
                    return complaint.answer
                dialect = self._simpler(dialect, question, complaint)
            else:
                self._adopt(dialect)
                return answer

    def close(self) -> None:
        self.client.close()

    @contextmanager
    def translating(self) -> Iterator[None]:
        """Turn the client's errors into those of `faults`."""
        try:
            yield
        except openai.APIStatusError as error:
            raise fault(self.address, error.status_code, error.response.text, error.response.headers) from None
        except openai.APIConnectionError as error:
            cause = self.address.hide(str(error.__cause__ or error)).rstrip(".")
            if isinstance(error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError):
                raise Unreachable(f"Cannot reach {self.address.url} ({cause})") from None
            if isinstance(error, openai.APITimeoutError):
                raise TimedOut(f"no reply within {self.timeout:g} s (see --timeout)") from None
            raise Lost(f"the connection was dropped ({cause})") from None

    def _post(self, body: bytes) -> Answer:
        # `chat.completions.create` would walk and re-encode the whole request, image included.
        with self.translating():
            response = self.client.post(f"{self.address.url}/chat/completions", cast_to=httpx2.Response, content=body)
        return read_answer(self.address, response.text)

    def _simpler(self, dialect: Dialect, question: Question, complaint: Rejected) -> Dialect:
        if simpler := dialect.without(complaint):
            return simpler
        if isinstance(complaint, Transient):
            raise complaint
        for parameter in question.sampling:
            if parameter in str(complaint):  # Dropping it would give replies that the user did not ask for.
                option = parameter.replace("_", "-")
                raise Manga109StoryError(f"{self.model} does not take this --{option} ({complaint}). Leave it out.")
        # Some servers do not say what they lack. OpenAI does, and must always be told not to store.
        plain = dialect.model_copy(update={"form": None if question.schema else dialect.form, "no_store": False})
        if plain != dialect and not self._has_answered and not self.address.is_openai:
            return plain
        raise complaint

    def _adopt(self, dialect: Dialect) -> None:
        with self._lock:
            for note in dialect.lost_since(self.dialect):
                print(note, file=sys.stderr)
            self.dialect, self._has_answered = dialect, True

    def _sign(self, request: httpx2.Request) -> None:
        for name in list(request.headers):
            if name == "authorization" or not (self.address.own_account or name in PLAIN_HEADERS):
                del request.headers[name]
        if self.address.authorization:
            request.headers["Authorization"] = self.address.authorization

    def _set_deadline(self, response: httpx2.Response) -> None:
        assert isinstance(response.stream, httpx2.SyncByteStream)
        response.stream = _Deadline(response.stream, time.monotonic() + self.timeout)


class _Deadline(httpx2.SyncByteStream):
    """A body that must end in time. The client's own timeout starts anew with every byte that trickles in."""

    def __init__(self, stream: httpx2.SyncByteStream, deadline: float) -> None:
        self._stream, self._deadline = stream, deadline

    def __iter__(self) -> Iterator[bytes]:
        for chunk in self._stream:
            yield chunk
            if time.monotonic() > self._deadline:
                raise httpx2.ReadTimeout("the reply never ended")

    def close(self) -> None:
        self._stream.close()

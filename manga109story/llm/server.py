"""A model behind an OpenAI-compatible server."""

import sys
import threading
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import httpx2

from manga109story.errors import Manga109StoryError, UsageError
from manga109story.llm.address import Address
from manga109story.llm.chat import Answer, Question
from manga109story.llm.completions import Dialect, read_answer, request_body
from manga109story.llm.faults import Limited, Lost, Refused, Rejected, TimedOut, TooLong, Transient, Unreachable, fault

if TYPE_CHECKING:
    import openai

CONNECT_TIMEOUT = 10.0
FEWEST_TOKENS = 128  # A limit is not lowered below this to fit a short context, since no page's reply would fit.
# The client fills other headers from OPENAI_* variables, which must not reach another server.
PLAIN_HEADERS = {"host", "accept", "accept-encoding", "connection", "content-length", "content-type", "user-agent"}


class Server:
    def __init__(self, model: str, address: Address, timeout: float) -> None:
        if address.is_openai and not address.authorization:
            raise UsageError("OpenAI needs a key. Set the environment variable OPENAI_API_KEY.")
        self.model, self.address, self.timeout = model, address, timeout
        self.dialect = Dialect.of(address)
        self._has_answered = False
        self._lock = threading.Lock()
        self._http = httpx2.Client(
            timeout=httpx2.Timeout(timeout, connect=min(timeout, CONNECT_TIMEOUT)),
            follow_redirects=False,
            trust_env=not address.on_this_machine,  # No proxy stands between two programs on one machine.
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=None),
            event_hooks={"request": [self._sign], "response": [self._set_deadline]},
        )
        # Questions bypass OpenAI's client, which is slow to import and adds much CPU time to each request.
        self._url = httpx2.URL(f"{address.url}/chat/completions", params=address.query or None)
        self._headers = {"Content-Type": "application/json", "Accept": "application/json"}
        if address.own_account:  # The organisation and project.
            self._headers |= {
                name: value for name, value in self.client.default_headers.items() if isinstance(value, str)
            }

    @cached_property
    def client(self) -> "openai.OpenAI":
        import openai

        return openai.OpenAI(
            base_url=self.address.url,
            api_key="set by _sign",
            default_query=self.address.query,
            max_retries=0,
            timeout=self._http.timeout,
            http_client=self._http,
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
        self._http.close()

    def connection_fault(self, error: BaseException) -> Transient:
        cause = self.address.hide(str(error) or type(error).__name__).rstrip(".")
        if isinstance(error, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError):
            return Unreachable(f"Cannot reach {self.address.url} ({cause})")
        if isinstance(error, httpx2.TimeoutException):
            return TimedOut(f"no reply within {self.timeout:g} s (see --timeout)")
        return Lost(f"the connection was dropped ({cause})")

    def _post(self, body: bytes) -> Answer:
        try:
            response = self._http.post(self._url, content=body, headers=self._headers)
        except (httpx2.RequestError, OSError) as error:
            raise self.connection_fault(error) from None
        if not response.is_success:
            raise fault(self.address, response.status_code, response.text, response.headers)
        return read_answer(self.address, response.text)

    def _simpler(self, dialect: Dialect, question: Question, complaint: Rejected) -> Dialect:
        if simpler := dialect.without(complaint, self.address):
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

"""OpenAI's Batch API: requests go up in a file, and the answers come within a day at half the price."""

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import IO, TYPE_CHECKING, Any, Final, NamedTuple, TypeVar

from pydantic import BaseModel, ValidationError

from manga109story.errors import Manga109StoryError
from manga109story.llm.chat import Answer
from manga109story.llm.completions import read_answer
from manga109story.llm.faults import NotFound, Rejected, fault
from manga109story.llm.retry import Throttle

if TYPE_CHECKING:
    from manga109story.llm.server import Server

MOST_REQUESTS = 50_000
MOST_BYTES = 200_000_000
ENDPOINT: Final = "/v1/chat/completions"
ENDED = ("completed", "expired", "cancelled", "failed")
LISTED = 1000  # The latest jobs, among which one whose id was lost is looked for.

Result = TypeVar("Result")


class Status(NamedTuple):
    state: str
    files: list[str]
    """The ids of the output file and the error file, where they exist."""
    errors: str


class _Response(BaseModel):
    status_code: int = 200
    body: Any = None


class _Line(BaseModel):
    custom_id: str
    response: _Response | None = None
    error: Any = None


def request_line(custom_id: str, body: bytes) -> bytes:
    envelope = json.dumps({"custom_id": custom_id, "method": "POST", "url": ENDPOINT})
    return b"".join([envelope.removesuffix("}").encode(), b', "body": ', body, b"}\n"])


class Batches:
    def __init__(self, server: "Server") -> None:
        self._server, self._client, self._throttle = server, server.client, Throttle(1)

    def upload(self, requests: IO[bytes]) -> str:
        def attempt() -> str:
            requests.seek(0)
            return self._checked(self._client.files.create(file=("requests.jsonl", requests), purpose="batch")).id

        try:
            return self._call(attempt)
        except NotFound:
            raise NotFound(f"{self._server.address.url} has no Batch API. Pass --no-batch.") from None

    def start(self, file: str, maybe_started: bool) -> str:
        """The id of the job for an uploaded file. A request whose answer was lost may have started one already."""

        def attempt() -> str:
            nonlocal maybe_started
            if maybe_started and (found := self._find(file)):
                return found
            maybe_started = True
            job = self._client.batches.create(input_file_id=file, endpoint=ENDPOINT, completion_window="24h")
            return self._checked(job).id

        return self._call(attempt)

    def status(self, batch: str) -> Status:
        job = self._call(lambda: self._checked(self._client.batches.retrieve(batch)))
        errors = job.errors.data[0].message or "" if job.errors and job.errors.data else ""
        files = [file for file in (job.output_file_id, job.error_file_id) if file]
        return Status(job.status, files, self._server.address.hide(errors))

    def results(self, file: str) -> Iterator[tuple[str, Answer | Manga109StoryError]]:
        """The answer or the fault for each request's id, in any order."""
        for text in self._call(lambda: self._client.files.content(file).content).splitlines():
            with suppress(ValidationError):  # The page of a line that cannot be read counts as unanswered.
                line = _Line.model_validate_json(text)
                yield line.custom_id, self._outcome(line)

    def delete(self, file: str) -> bool:
        try:
            self._call(lambda: self._client.files.delete(file))
        except Manga109StoryError as error:
            return isinstance(error, NotFound)
        return True

    def _outcome(self, line: _Line) -> Answer | Manga109StoryError:
        address = self._server.address
        if line.response is None or line.response.body is None:
            said = line.error.get("message") or line.error if isinstance(line.error, dict) else line.error
            return Rejected(address.hide(str(said or "the service gave no reply")))
        body = json.dumps(line.response.body)
        if line.response.status_code != 200:
            error = fault(address, line.response.status_code, body, {})
            return getattr(error, "answer", None) or error
        try:
            return read_answer(address, body)
        except Manga109StoryError as unread:
            return unread

    def _checked(self, made: Result) -> Result:
        """The client hands back whatever came with status 200, errors included."""
        if not isinstance(getattr(made, "id", None), str):
            raise fault(self._server.address, 200, made.model_dump_json() if isinstance(made, BaseModel) else "", {})
        return made

    def _find(self, file: str) -> str | None:
        latest = zip(range(LISTED), self._client.batches.list(limit=100), strict=False)
        return next((job.id for _, job in latest if job.input_file_id == file), None)

    def _call(self, call: Callable[[], Result]) -> Result:
        import openai  # It takes a third of a second, which only a batch should cost.

        def attempt() -> Result:
            try:
                return call()
            except openai.APIStatusError as error:
                response = error.response
                raise fault(self._server.address, error.status_code, response.text, response.headers) from None
            except openai.APIConnectionError as error:
                raise self._server.connection_fault(error.__cause__ or error) from None

        return self._throttle.with_retries(attempt)

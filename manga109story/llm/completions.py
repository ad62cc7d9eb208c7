"""The chat completions format: a question as a request body, and a response body as an answer."""

import base64
import json
import re
from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Field, ValidationError, WrapValidator

from manga109story.llm.address import Address
from manga109story.llm.chat import Answer, Question, TokenCount, without_thinking
from manga109story.llm.faults import Limited, Refused, Rejected, TooLong, fault
from manga109story.schema import Record

IMAGE_URL = "data:image/jpeg;base64,"
SHORTEST_REAL_KEY = 16  # A shorter one is a dummy such as "anything", which a caption may well hold.
# Gemini adds its cause to "content_filter", or gives the cause alone.
FILTERED = re.compile(r"content.filter|safety|recitation|blocklist|prohibited|spii|refusal", re.IGNORECASE)

# As a parameter: quoted, in a path, or beside a word for one. "Could not store the image" is another complaint.
NAMES_STORE = re.compile(
    r"""['"`]store\\?['"`]|(param(eter)?|field|argument|property|key|supplied|body)s?\W{1,4}store\b"""
    r"|\bstore(: | (param|field|is not (supported|allowed|permitted)))"
)


class Dialect(Record):
    """The optional parts of a request, which compatible servers support to different degrees."""

    limit: Literal["max_tokens", "max_completion_tokens"] | None = "max_tokens"
    form: Literal["json_schema", "json_object"] | None = "json_schema"
    array_lengths: bool = True
    """Whether a schema may say how long an array is. Anthropic's may not."""
    no_store: bool = True
    """Whether to send `store: false`, without which OpenAI may keep the request, also behind a gateway."""

    @classmethod
    def of(cls, address: Address) -> Self:
        return cls(limit="max_completion_tokens" if address.is_openai else "max_tokens")

    def without(self, rejection: Rejected, address: Address) -> Self | None:
        """The next dialect to try after a complaint, or None when it names no optional part."""
        if isinstance(rejection, Limited | Refused | TooLong):  # These may name a part that the server does support.
            return None
        complaint = str(rejection)
        if self.no_store and not address.is_openai and NAMES_STORE.search(complaint):
            return self.model_copy(update={"no_store": False})
        if self.array_lengths and self.form == "json_schema" and re.search(r"(min|max).?items", complaint, re.I):
            return self.model_copy(update={"array_lengths": False})
        if self.limit and self.limit in complaint:
            return self.model_copy(update={"limit": "max_completion_tokens" if self.limit == "max_tokens" else None})
        if self.form and re.search(r"response.format|json.(schema|object|mode)|structured.output", complaint, re.I):
            return self.model_copy(update={"form": "json_object" if self.form == "json_schema" else None})
        return None

    def lost_since(self, before: "Dialect") -> list[str]:
        """What the user should know of the parts that were given up."""
        notes = []
        if before.form == "json_schema" and self.form != "json_schema":
            notes.append("The server takes no JSON Schema, so the form of each reply is asked for in words alone.")
        if before.no_store and not self.no_store:
            notes.append("The server does not take `store: false`, so its own settings decide whether it keeps pages.")
        if before.limit and not self.limit:
            notes.append(
                "The server takes no limit on a reply's tokens, so neither --max-tokens nor --budget caps one."
            )
        return notes


def request_body(model: str, question: Question, dialect: Dialect) -> bytes:
    content: str | list[dict[str, Any]] = question.text
    if question.jpeg:
        content = [{"type": "image_url", "image_url": {"url": IMAGE_URL}}, {"type": "text", "text": question.text}]
    body = {"model": model, "messages": [{"role": "user", "content": content}], **question.sampling}
    if dialect.limit:
        body[dialect.limit] = question.max_tokens
    if dialect.no_store:
        body["store"] = False
    if question.schema and dialect.form:
        body["response_format"] = {"type": dialect.form}
        if dialect.form == "json_schema":
            schema = question.schema if dialect.array_lengths else _without_lengths(question.schema)
            body["response_format"]["json_schema"] = {"name": "reply", "strict": True, "schema": schema}
    # Base64 needs no escaping, so the image, which is nearly all of the body, bypasses the JSON encoder.
    head, mark, tail = json.dumps(body, ensure_ascii=False).encode().partition(f'"url": "{IMAGE_URL}'.encode())
    return b"".join([head, mark, base64.b64encode(question.jpeg or b""), tail])


def _without_lengths(schema: Any) -> Any:
    if not isinstance(schema, dict):
        return schema
    return {key: _without_lengths(value) for key, value in schema.items() if key not in ("minItems", "maxItems")}


class _Part(BaseModel):
    type: str = "text"
    text: str = ""


class _Message(BaseModel):
    content: str | list[_Part] | None = None
    refusal: str | None = None


class _Choice(BaseModel):
    message: _Message | None = None
    finish_reason: str | None = None


def _or_unknown(value: Any, validate: Callable[[Any], Any]) -> Any:
    """Usage that makes no sense, such as a count of -1, must not cost the reply that came with it."""
    try:
        return validate(value)
    except ValidationError:
        return None


_Count = Annotated[TokenCount | None, WrapValidator(_or_unknown)]


class _Usage(BaseModel):
    prompt_tokens: _Count = None
    completion_tokens: _Count = None
    total_tokens: _Count = None


class _Completion(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    usage: Annotated[_Usage | None, WrapValidator(_or_unknown)] = None
    system_fingerprint: Any = None


def read_answer(address: Address, body: str) -> Answer:
    """The answer in a response of status 200, which may be an error all the same."""
    try:
        completion = _Completion.model_validate_json(address.hide(body, SHORTEST_REAL_KEY))
    except ValidationError:
        raise fault(address, 200, body, {}) from None
    choice, usage = completion.choices[0], completion.usage or _Usage()
    message, ending = choice.message or _Message(), choice.finish_reason or ""
    content = message.content or ""
    text = (
        content
        if isinstance(content, str)
        else "".join(part.text for part in content if part.type in ("text", "output_text"))
    )
    cut_off = ending.lower() in ("length", "max_tokens", "error")
    output = usage.completion_tokens
    if usage.total_tokens and usage.prompt_tokens:  # Some services bill reasoning, but count it in the total alone.
        output = max(output or 0, usage.total_tokens - usage.prompt_tokens)
    return Answer(
        text=without_thinking(text, cut_off),
        cut_off=cut_off,
        refusal=message.refusal or (ending if FILTERED.search(ending) else None),
        input_tokens=usage.prompt_tokens,
        output_tokens=output,
        from_ollama=completion.system_fingerprint == "fp_ollama",
    )

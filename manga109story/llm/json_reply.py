"""Finding the JSON object in a model's reply, whatever thinking, fences or chatter surround it."""

import json
import re
from itertools import islice
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from manga109story.errors import first_fault
from manga109story.llm.chat import without_thinking

QUOTED = 120  # Characters of a bad reply that its reason shows.
MOST_OBJECTS = 500  # Places where JSON is looked for, which bounds the time that a degenerate reply takes.
OBJECT_START = re.compile(r'\{\s*"')

Form = TypeVar("Form", bound=BaseModel)


def read_json(reply: str, form: type[Form]) -> Form:
    """The one object that has the form's first field. Raises ValueError, in words that suit a user or the model."""
    text, key = without_thinking(reply), next(iter(form.model_fields))
    decoder = json.JSONDecoder(strict=False, object_pairs_hook=_without_repeats)
    found = []
    for start in islice(OBJECT_START.finditer(text), MOST_OBJECTS):
        try:
            candidate = decoder.raw_decode(text, start.start())[0]
        except (ValueError, RecursionError):
            continue
        if key in candidate and candidate not in found:
            found.append(candidate)
        if len(found) > 1:
            raise ValueError("the reply holds several different answers")
    if not found:
        raise ValueError(f"the reply is not the JSON that was asked for: {excerpt(text)}")
    try:
        return form.model_validate(found[0])
    except ValidationError as error:
        raise ValueError(f"the reply has the wrong form ({first_fault(error)})") from None


def excerpt(text: str) -> str:
    return repr(" ".join(text.split())[:QUOTED])


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        raise ValueError("a key is repeated")
    return found

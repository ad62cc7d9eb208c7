"""What a reply holds beside its captions, with `--fields` and `--translate`: asking for it and checking it."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from manga109story.llm.json_reply import excerpt
from manga109story.workspace.extra_fields import ExtraField, Value, Values

KINDS = {
    "string": "a short text",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
    "list": "a list of short texts",
}


def instructions(fields: Sequence[ExtraField], lines_to_translate: int, language: str) -> str:
    """Empty when there is nothing more to ask for."""
    parts = []
    for per, opening in (
        ("panel", 'Add these keys to every entry of "panels":'),
        ("page", 'Add these keys for the whole page, beside "story":'),
    ):
        if listed := [_described(field) for field in fields if field.per == per]:
            parts.append("\n".join([opening, *listed]))
    if lines_to_translate:
        parts.append(
            f'Also translate each <text> of this page into {language}. Beside "story", add '
            '"translations": [{"number": 1, "text": "..."}], with one entry for each `number` of a <text>, '
            f"from 1 to {lines_to_translate}."
        )
    return "\n\n".join(parts)


def properties(fields: Sequence[ExtraField], per: str) -> dict[str, Any]:
    """Their part of the reply's JSON Schema."""
    return {field.name: field.json_schema() for field in fields if field.per == per}


def values(fields: Sequence[ExtraField], per: str, given: Mapping[str, Any], where: str) -> Values:
    """Raises ValueError if one is missing or wrong. An explicit null is accepted."""
    found = {}
    for field in fields:
        if field.per != per:
            continue
        if field.name not in given:
            raise ValueError(f"{where} has no {field.name!r}")
        found[field.name] = _checked(field, given[field.name])
        if found[field.name] is None and given[field.name] is not None:
            shown = excerpt(json.dumps(given[field.name], ensure_ascii=False).strip('"'))
            raise ValueError(f"the {field.name!r} of {where} is {shown}, and must be {_kind(field)}")
    return found


def _checked(field: ExtraField, given: Any) -> Value:
    value = field.typed(given)
    if not field.choices or value is None:
        return value
    spellings = {choice.casefold(): choice for choice in field.choices}
    items = value if isinstance(value, list) else [str(value)]
    chosen = [item if item in field.choices else spellings.get(item.strip().casefold(), "") for item in items]
    return None if "" in chosen else chosen if field.type == "list" else chosen[0]


def _kind(field: ExtraField) -> str:
    if not field.choices:
        return KINDS[field.type]
    return f"{'a list of any' if field.type == 'list' else 'one'} of {json.dumps(field.choices, ensure_ascii=False)}"


def _described(field: ExtraField) -> str:
    return f'- "{field.name}": {_kind(field)}. {" ".join(field.description.split())}'.strip()

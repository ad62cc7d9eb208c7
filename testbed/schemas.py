"""The files that are derived from the pydantic classes: schemas/*.json and docs/fields.md."""

import ast
import inspect
import json
import re
from itertools import pairwise
from pathlib import Path
from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from manga109story.publishing.features import features
from manga109story.schema import Page, Record
from manga109story.shard_format import ShardManifest
from manga109story.workspace.caption_sets import Caption

MODELS = {"page": Page, "caption": Caption, "shard-manifest": ShardManifest}


class Described(GenerateJsonSchema):
    """Gives each field the docstring below it."""

    def model_schema(self, schema: Any) -> dict[str, Any]:
        result, docstrings = super().model_schema(schema), dict[str, str | None]()
        for owner in reversed(schema["cls"].__mro__):
            docstrings |= _docstrings(owner) if issubclass(owner, Record) else {}
        for name, field in result["properties"].items():
            if text := docstrings.get(name):
                field["description"] = text
        return result


def _docstrings(model: type) -> dict[str, str | None]:
    """By the name of each field that the class itself declares."""
    found: dict[str, str | None] = {}
    declared: Any = ast.parse(inspect.getsource(model)).body[0]
    for statement, following in pairwise([*declared.body, None]):
        match statement, following:
            case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text))):
                found[name] = inspect.cleandoc(text)
            case ast.AnnAssign(target=ast.Name(id=name)), _:
                found[name] = None
    return found


def outdated(root: Path) -> dict[Path, str]:
    """The derived files of a checkout that differ from the classes, each with its right text."""
    schemas = {name: model.model_json_schema(schema_generator=Described) for name, model in MODELS.items()}
    schemas["features"] = features()
    wanted = {root / "schemas" / f"{name}.json": json.dumps(each, indent=2) + "\n" for name, each in schemas.items()}
    wanted[root / "docs" / "fields.md"] = _reference()
    return {path: text for path, text in wanted.items() if not path.exists() or path.read_text("utf-8") != text}


def _reference() -> str:
    schema = Page.model_json_schema(schema_generator=Described)
    lines = ["# Fields", "", "Written by `scripts/write_schemas.py` from `manga109story/schema.py`."]
    lines.append('Null means "was not annotated", and an empty list means "has none".')
    names = ["Page"]
    for name in names:  # It grows by the types that each one names.
        model = schema["$defs"].get(name, schema)
        names += [each for each in dict.fromkeys(_named(model)) if each not in names]
        lines += ["", f"## {name}", ""] + ([model["description"], ""] if "description" in model else [])
        if "properties" not in model:
            lines.append(_kind(model))
            continue
        lines += ["| field | type | meaning |", "|---|---|---|"]
        for key, node in model["properties"].items():
            lines.append(f"| `{key}` | {_kind(node)} | {' '.join(node.get('description', '').split())} |")
    return "\n".join(lines) + "\n"


def _named(model: dict[str, Any]) -> list[str]:
    return re.findall(r'"#/\$defs/(\w+)"', json.dumps(model.get("properties", {})))


def _kind(node: dict[str, Any]) -> str:
    if "$ref" in node:
        name = node["$ref"].rpartition("/")[2]
        return f"[{name}](#{name.lower()})"
    if "anyOf" in node:
        return " or ".join(map(_kind, node["anyOf"]))
    if "enum" in node:
        return ", ".join(f"`{value}`" for value in node["enum"])
    if "prefixItems" in node:
        kinds = [_kind(each) for each in node["prefixItems"]]
        return "box" if kinds == ["integer"] * 4 else f"({', '.join(kinds)})"
    if node.get("type") == "array":
        return f"list of {_kind(node.get('items', {}))}"
    if isinstance(values := node.get("additionalProperties"), dict):
        return f"list of `key` (string) and `value` ({_kind(values)})"
    return node.get("format") or node.get("type", "JSON text")

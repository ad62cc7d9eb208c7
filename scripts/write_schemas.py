"""Write schemas/*.json and docs/fields.md from the pydantic classes. With --check, only say whether they drifted."""

import json
import sys
from pathlib import Path
from typing import Any

from manga109story.publishing.features import features
from manga109story.schema import Page
from manga109story.shard_format import ShardManifest
from manga109story.workspace.caption_sets import Caption

ROOT = Path(__file__).parents[1]
MODELS = {"page": Page, "caption": Caption, "shard-manifest": ShardManifest}


def kind(node: dict[str, Any]) -> str:
    if "$ref" in node:
        name = node["$ref"].rpartition("/")[2]
        return f"[{name}](#{name.lower()})"
    if "anyOf" in node:
        return " or ".join(map(kind, node["anyOf"]))
    if "enum" in node:
        return ", ".join(f"`{value}`" for value in node["enum"])
    if node["type"] == "array":
        return "box" if "prefixItems" in node else f"list of {kind(node['items'])}"
    return node.get("format", node["type"])


def reference() -> str:
    schema = Page.model_json_schema()
    lines = ["# Fields", "", "Written by `scripts/write_schemas.py` from `manga109story/schema.py`."]
    lines.append('Null means "was not annotated", and an empty list means "has none".')
    for name in ("Page", "Panel", "Text", "Character", "Bubble", "Origins"):
        model = schema["$defs"].get(name, schema)
        lines += ["", f"## {name}", ""] + ([model["description"], ""] if "description" in model else [])
        lines += ["| field | type | meaning |", "|---|---|---|"]
        lines += [f"| `{key}` | {kind(node)} | {node['description']} |" for key, node in model["properties"].items()]
    return "\n".join(lines) + "\n"


def main() -> int:
    schemas = {name: model.model_json_schema() for name, model in MODELS.items()} | {"features": features()}
    wanted = {f"schemas/{name}.json": json.dumps(schema, indent=2) + "\n" for name, schema in schemas.items()}
    wanted["docs/fields.md"] = reference()
    drifted = [
        name for name, text in wanted.items() if not (ROOT / name).exists() or (ROOT / name).read_text("utf-8") != text
    ]
    if "--check" in sys.argv and drifted:
        print(f"Out of date: {', '.join(drifted)}. Run scripts/write_schemas.py.")
        return 1
    for name in drifted:
        (ROOT / name).write_text(wanted[name], "utf-8", newline="\n")
    return 0


if __name__ == "__main__":
    raise SystemExit(main())

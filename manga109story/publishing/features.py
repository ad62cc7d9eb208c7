"""The `datasets` features and the Arrow schema of a row, derived from `Page`.

They are written in the form that `datasets` stores in Parquet, since importing it takes longer than a small build.
"""

import json
from collections.abc import Callable, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

from manga109story.schema import Page
from manga109story.workspace.extra_fields import ExtraField

if TYPE_CHECKING:
    import pyarrow as pa

DTYPES = {"string": "string", "integer": "int32", "number": "float64", "boolean": "bool"}
Node = dict[str, Any]  # A part of a JSON Schema.


class Column(NamedTuple):
    """How the values of one type are stored."""

    feature: dict[str, Any]
    convert: Callable[[Any], Any] | None = None
    """From a value as JSON holds it to the stored one, where the two differ."""

    def stored(self, value: Any) -> Any:
        return self.convert(value) if self.convert and value is not None else value


def _value(dtype: str) -> dict[str, Any]:
    return {"_type": "Value", "dtype": dtype}


JSON_TEXT = Column(_value("string"), lambda value: json.dumps(value, ensure_ascii=False))


def column(node: Node, definitions: dict[str, Node]) -> Column:
    """A dict is stored as a list of keys and values. What has no one Arrow type, such as `int | str`, is JSON text."""
    if "$ref" in node:
        name = node["$ref"].rpartition("/")[2]
        others = {key: each for key, each in definitions.items() if key != name}  # A type that holds itself ends here.
        return column(definitions.get(name, {}), others)
    if "anyOf" in node:  # Every Arrow type admits null.
        return _common([each for each in node["anyOf"] if each.get("type") != "null"], definitions)
    if node.get("format") == "image":
        return Column({"_type": "Image"}, lambda path: {"bytes": None, "path": path})
    if node.get("properties"):
        return _record({name: column(each, definitions) for name, each in node["properties"].items()})
    if isinstance(values := node.get("additionalProperties"), dict):
        entries = _list(_record({"key": Column(_value("string")), "value": column(values, definitions)}))
        return Column(entries.feature, lambda value: entries.stored([{"key": k, "value": v} for k, v in value.items()]))
    if node.get("type") == "array":
        return _list(_common(node.get("prefixItems") or [node.get("items", {})], definitions))
    return Column(_value(DTYPES[node["type"]])) if node.get("type") in DTYPES else JSON_TEXT


def _common(nodes: list[Node], definitions: dict[str, Node]) -> Column:
    """The column that holds a value of any of these types."""
    if {node.get("type") for node in nodes} == {"integer", "number"}:
        return Column(_value(DTYPES["number"]))
    first, *others = (column(node, definitions) for node in nodes)
    return first if all(other.feature == first.feature for other in others) else JSON_TEXT


def _list(item: Column) -> Column:
    feature = {"_type": "List", "feature": item.feature}
    return Column(feature, (lambda values: [item.stored(each) for each in values]) if item.convert else None)


def _record(fields: dict[str, Column]) -> Column:
    feature = {name: each.feature for name, each in fields.items()}
    if not (converted := {name: each for name, each in fields.items() if each.convert}):
        return Column(feature)
    return Column(feature, lambda value: value | {name: each.stored(value[name]) for name, each in converted.items()})


@cache
def _page() -> Column:
    schema = Page.model_json_schema()
    return column(schema, schema["$defs"])


def features(extra: Sequence[ExtraField] = ()) -> dict[str, Any]:
    """What `datasets.Features.from_dict` takes, for a set with these extra fields."""

    def added(per: str) -> dict[str, Any]:
        return {field.name: column(field.json_schema(), {}).feature for field in extra if field.per == per}

    page = _page().feature
    panels = page["panels"] | {"feature": page["panels"]["feature"] | added("panel")}
    return page | {"panels": panels} | added("page")


def stored_row(page: Page) -> dict[str, Any]:
    """A page in the shape of `arrow_schema`. Its pictures are paths within the workspace."""
    return _page().stored(page.model_dump(mode="json"))


@cache
def picture_fields() -> list[str]:
    return [name for name, feature in features().items() if feature.get("_type") == "Image"]


def arrow_type(feature: dict[str, Any]) -> "pa.DataType":
    import pyarrow as pa

    match feature.get("_type"):
        case "Image":
            return pa.struct({"bytes": pa.binary(), "path": pa.string()})
        case "List":
            return pa.list_(arrow_type(feature["feature"]))
        case "Value":
            return pa.type_for_alias(feature["dtype"])
    return pa.struct({name: arrow_type(each) for name, each in feature.items()})


def arrow_schema(extra: Sequence[ExtraField] = ()) -> "pa.Schema":
    return schema_of(features(extra))


def schema_of(described: dict[str, Any]) -> "pa.Schema":
    """The Arrow schema from which `datasets` reads these features."""
    import pyarrow as pa

    return pa.schema(arrow_type(described), metadata={"huggingface": json.dumps({"info": {"features": described}})})

import datetime
import enum
from typing import Any, Literal

import pyarrow as pa
import pytest
from datasets import Features
from pydantic import create_model

from manga109story.publishing.features import arrow_type, column
from manga109story.schema import Record


class Mood(enum.Enum):
    CALM = "calm"


class Score(Record):
    value: float | None = None
    parts: dict[str, float] = {}


class Tree(Record):
    children: list["Tree"] = []


@pytest.mark.parametrize(
    ("kind", "value", "stored"),
    [
        (float, 0.1, 0.1),
        (None | float, None, None),
        (int | float, 1, 1.0),
        (int | str, 1, "1"),
        (Mood, Mood.CALM, "calm"),
        (Literal[1, 2], 2, 2),
        (datetime.date, datetime.date(2024, 12, 1), "2024-12-01"),
        (set[str], {"a"}, ["a"]),
        (list[tuple[int, float]], [(1, 0.5)], [[1.0, 0.5]]),
        (tuple[str, int], ("a", 1), ['"a"', "1"]),
        (dict[int, list[str]], {1: ["a"]}, [{"key": "1", "value": ["a"]}]),
        (dict[str, Any], {"猫": [1]}, '{"猫": [1]}'),
        (
            list[Score | None],
            [Score(parts={"a": 0.5}), None],
            [{"value": None, "parts": [{"key": "a", "value": 0.5}]}, None],
        ),
        (Tree, Tree(children=[Tree()]), {"children": ['{"children": []}']}),
    ],
)
def test_a_field_of_any_ordinary_type_has_a_column(kind, value, stored):
    model = create_model("Row", field=(kind, ...))
    schema = model.model_json_schema()
    found = column(schema, schema.get("$defs", {}))
    arrow = pa.schema(arrow_type(found.feature))
    assert Features.from_dict(found.feature).arrow_schema.remove_metadata() == arrow
    row = found.stored(model(field=value).model_dump(mode="json"))
    assert pa.Table.from_pylist([row], arrow).to_pylist() == [{"field": stored}]

import pytest
from pydantic import BaseModel

from manga109story.llm.json_reply import read_json


class Plan(BaseModel):
    panels: list[str]


@pytest.mark.parametrize(
    "reply",
    [
        '{"panels": ["a"]}\nUse {braces} like {"these": 1} freely.',
        '<think>Perhaps {"panels": ["b"]}?</think>```json\n{"panels": ["a"]}\n```',
        '{"plan": {"panels": ["a"]}}',
    ],
)
def test_the_object_is_found_amid_chatter_with_braces(reply):
    assert read_json(reply, Plan).panels == ["a"]


@pytest.mark.parametrize(("reply", "cause"), [("No.", "not the JSON"), ('{"panels": 3}', "wrong form .panels")])
def test_a_reply_without_it_is_refused_with_the_cause(reply, cause):
    with pytest.raises(ValueError, match=cause):
        read_json(reply, Plan)

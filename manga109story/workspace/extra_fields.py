"""The fields that a caption set declares with `--fields`, and the rows that carry them."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import Field, FiniteFloat, TypeAdapter, ValidationError, model_validator

from manga109story.errors import Manga109StoryError, first_fault
from manga109story.schema import Character, Page, Panel, Record

MOST_FIELDS = 50
MOST_CHOICES = 500
LONGEST_VALUE = 10_000  # Characters.
# The keys of a reply, and the columns that a panel's or a character's row adds.
RESERVED = {
    "page",
    "panel",
    "translations",
    "split",
    "label",
    "file_name",
    "crop",
    "index",
    "previous",
    "next",
    "page_box",
}

Value = str | bool | int | float | list[str] | None
Values = dict[str, Value]
TYPES: dict[str, TypeAdapter[Any]] = {
    "string": TypeAdapter(Annotated[str, Field(max_length=LONGEST_VALUE)]),
    "integer": TypeAdapter(Annotated[int, Field(gt=-(2**31), lt=2**31)]),
    "number": TypeAdapter(FiniteFloat),
    "boolean": TypeAdapter(bool),
    "list": TypeAdapter(list[Annotated[str, Field(max_length=LONGEST_VALUE)]]),
}


class ExtraField(Record):
    name: str = Field(pattern=r"^[A-Za-z][A-Za-z0-9_]{0,63}$")
    per: Literal["panel", "page"]
    type: Literal["string", "integer", "number", "boolean", "list"] = "string"
    """A list holds strings."""
    choices: list[Annotated[str, Field(min_length=1)]] = Field(default=[], max_length=MOST_CHOICES)
    """What a string, or each item of a list, may be. With none, anything."""
    description: str = ""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.name in {*Page.model_fields, *Panel.model_fields, *Character.model_fields, *RESERVED} or hasattr(
            Page, self.name
        ):
            raise ValueError(f"rows have a {self.name!r} already, so choose another name")
        if self.choices and self.type not in ("string", "list"):
            raise ValueError("only a string or a list has choices")
        return self

    def json_schema(self) -> dict[str, Any]:
        text = {"type": "string"} | ({"enum": self.choices} if self.choices else {})
        if self.type == "list":
            return {"type": "array", "items": text}
        return text if self.type == "string" else {"type": self.type}

    def typed(self, value: Any) -> Value:
        """The value in the field's type, such as 3 for "3", or None if it has no such form."""
        if isinstance(value, bool) and self.type != "boolean":
            return None
        if isinstance(value, int) and self.type == "string":
            return str(value)
        try:
            return TYPES[self.type].validate_python(value)
        except ValidationError:
            return None


FIELDS = TypeAdapter(Annotated[list[ExtraField], Field(max_length=MOST_FIELDS)])


def declared(settings: Mapping[str, Any]) -> list[ExtraField]:
    """The fields in a set's stored settings."""
    try:
        return FIELDS.validate_python(settings.get("fields", []))
    except ValidationError as error:
        raise Manga109StoryError(f"The set's extra fields are damaged ({first_fault(error)}).") from None


def added(page: Page, fields: Sequence[ExtraField], of_page: Values, of_panels: Mapping[str, Values]) -> Page:
    """A row that has every field as an attribute of itself or of its panels. What has no value is None."""

    def columns(per: str, values: Values) -> Values:
        return {field.name: field.typed(values.get(field.name)) for field in fields if field.per == per}

    panels = [panel.model_copy(update=columns("panel", of_panels.get(panel.id, {}))) for panel in page.panels]
    return page.model_copy(update=columns("page", of_page) | {"panels": panels})

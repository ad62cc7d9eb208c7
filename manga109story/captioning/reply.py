"""Reading a captioner's reply. Text around its JSON is ignored, but each panel must have exactly one caption."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Annotated, Any, NamedTuple, get_args

from pydantic import AfterValidator, BaseModel, ConfigDict, TypeAdapter, ValidationError

from manga109story.captioning import extras, junk
from manga109story.captioning.prompt import REPLY_FORM, built_in
from manga109story.errors import first_fault
from manga109story.llm.chat import Answer
from manga109story.llm.faults import CUT_OFF, Refused, Unusable, check_answered
from manga109story.llm.json_reply import QUOTED, excerpt, read_json
from manga109story.schema import Flag
from manga109story.workspace.extra_fields import ExtraField, Values

WHOLE_SENTENCES = re.compile(r""".*(?:[^\d\W][.!?]+["'”」]?(?=\s|\Z)|[。！？][」』]?)""", re.DOTALL)
# Servers that enforce no schema let a model name the flags in its own words.
FLAG_WORDS: dict[Flag, str] = {
    "sexual": "sex|nud|naked|erotic|nsfw|explicit(?!.violen)|adult|porn|性的|裸|ヌード",
    "violence": "violen|gore|gory|blood|暴力|流血",
}
NO_FLAG = re.compile(r"(no|not|none|false|safe|n/a)(\b|_)|なし|\Z")
NEGATED = re.compile(r"non.?(sex|violen)\w*")


class Malformed(Unusable):
    """The model wrote an answer, and a stronger one would have written it better."""


class Reply(NamedTuple):
    captions: list[str]
    story: str
    flags: list[Flag] | None
    panel_fields: Sequence[Values] = ()
    page_fields: Values | None = None
    translations: Sequence[str] = ()


def _words(text: str) -> str:
    if not any(character.isalpha() for character in text):
        raise ValueError("holds no words")
    return _storable(text)


def _storable(text: str) -> str:
    whole = text.encode(errors="replace").decode()  # JSON can spell half a surrogate pair, and UTF-8 cannot.
    return unicodedata.normalize("NFC", whole).strip()


Words = Annotated[str, AfterValidator(_words)]


class _Panel(BaseModel):
    model_config = ConfigDict(extra="allow")

    number: int
    caption: Words


class _Translation(BaseModel):
    number: int
    text: Annotated[str, AfterValidator(_storable)]


TRANSLATIONS = TypeAdapter(list[_Translation])


class _Form(BaseModel):
    model_config = ConfigDict(extra="allow")

    panels: list[_Panel]
    story: Words
    flags: Any = None


def schema(count: int, fields: Sequence[ExtraField] = (), lines: int = 0) -> dict[str, Any]:
    def record(**properties: Any) -> dict[str, Any]:
        return {"type": "object", "properties": properties, "required": [*properties], "additionalProperties": False}

    def numbered(count: int, /, **properties: Any) -> dict[str, Any]:
        entry = record(number={"type": "integer"}, **properties)
        return {"type": "array", "items": entry, "minItems": count, "maxItems": count}

    return record(
        panels=numbered(count, caption={"type": "string"}, **extras.properties(fields, "panel")),
        story={"type": "string"},
        flags={"type": "array", "items": {"type": "string", "enum": list(get_args(Flag))}},
        **extras.properties(fields, "page"),
        **({"translations": numbered(lines, text={"type": "string"})} if lines else {}),
    )


def read_page(
    answer: Answer, count: int, template: str | None = None, fields: Sequence[ExtraField] = (), lines: int = 0
) -> Reply:
    """A reply in JSON for a page of `count` panels and so many `lines` to translate.

    `template` is the prompt, if it was not the default one.
    """
    check_answered(answer)
    if '"panels"' not in answer.text:
        _check_not_refused([answer.text])
    # Constrained output can run on in whitespace to the limit, after a complete object.
    if answer.cut_off and not answer.text.rstrip("` \t\r\n").endswith("}"):
        raise Malformed(CUT_OFF)
    try:
        form = read_json(answer.text, _Form)
    except ValueError as error:
        raise Malformed(CUT_OFF if answer.cut_off else str(error)) from None
    panels = sorted(form.panels, key=lambda panel: panel.number)
    captions, prompt = [panel.caption for panel in panels], (template or built_in("numbered")) + REPLY_FORM
    _check_not_refused([*captions, form.story])
    _check_numbers([panel.number for panel in panels], count, "panels")
    _check_not_copied(captions, prompt)
    _check_not_copied([form.story], prompt)
    try:
        of_panels = [extras.values(fields, "panel", each.model_extra or {}, f"panel {each.number}") for each in panels]
        of_page = extras.values(fields, "page", form.model_extra or {}, "the page")
    except ValueError as error:
        raise Malformed(str(error)) from None
    return Reply(captions, form.story, _flags(form.flags), of_panels, of_page, _translations(form, lines))


def _translations(form: _Form, lines: int) -> list[str]:
    if not lines:
        return []
    try:
        given = TRANSLATIONS.validate_python((form.model_extra or {}).get("translations", []))
    except ValidationError as error:
        raise Malformed(f"the reply's translations have the wrong form ({first_fault(error)})") from None
    given.sort(key=lambda each: each.number)
    _check_numbers([each.number for each in given], lines, "translations")
    return [each.text for each in given]


def read_sentences(answer: Answer, template: str | None = None) -> str:
    """A reply in plain text. Weak models run on, so of one that was cut off the whole sentences are kept."""
    check_answered(answer)
    text = answer.text
    _check_not_refused([text])
    if junk.is_thinking(text):
        raise Malformed(f"the reply is the model's thinking, and no caption: {excerpt(text)}")
    if answer.cut_off:
        whole = WHOLE_SENTENCES.match(text)
        if not whole:
            raise Malformed(CUT_OFF)
        text = whole[0]
    try:
        text = " ".join(_words(text).split())
    except ValueError:
        raise Malformed("the reply holds no words") from None
    _check_not_copied([text], template or built_in("panel"))
    return text


def _check_not_refused(texts: list[str]) -> None:
    if refusal := next(filter(junk.is_refusal, texts), None):
        raise Refused(f"the model refused: {excerpt(refusal)}")


def _check_not_copied(texts: list[str], template: str) -> None:
    if copy := junk.copied(texts, template):
        raise Malformed(f"the reply repeats the prompt instead of describing the picture: {excerpt(copy)}")


def _check_numbers(numbers: list[int], count: int, what: str) -> None:
    wanted = range(1, count + 1)
    if numbers == list(wanted):
        return
    faults = {
        "missing": [number for number in wanted if number not in numbers],
        "repeated": [number for number in wanted if numbers.count(number) > 1],
        "extra": sorted({number for number in numbers if number not in wanted}),
    }
    listed = "; ".join(f"{kind}: {', '.join(map(str, found))}" for kind, found in faults.items() if found)
    raise Malformed(f"the reply does not have {what} 1 to {count} once each ({listed[:QUOTED]})")


def _flags(given: Any) -> list[Flag] | None:
    """The flags raised, or None when the reply gives no verdict that can be read."""
    if given is None:
        return None
    raised = " ".join(word for item in (given if isinstance(given, list) else [given]) for word in _raised(item))
    return [flag for flag, words in FLAG_WORDS.items() if re.search(words, raised)] or (None if raised else [])


def _raised(item: Any) -> list[str]:
    """What one entry of the flags says yes to. It is a name, or like {"sexual": true} or {"type": "sexual"}."""
    if isinstance(item, dict):
        return [f"{name.lower()} {word}" for name, value in item.items() for word in _raised(str(value or ""))]
    phrase = NEGATED.sub("", str(item or "").lower()).strip()
    return [] if NO_FLAG.match(phrase) else [phrase]
